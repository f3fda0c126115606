import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

from isodask_stages.errors import InputError

BODY = "1.5,-2.25,30\n4.125,5,6.5\n7,0.5,9\n2,8.5,1\n"
CLEAN = "x,y,z\n" + BODY
VALUES = [[1.5, -2.25, 30], [4.125, 5, 6.5], [7, 0.5, 9], [2, 8.5, 1]]
PROPERTY = settings(
    max_examples=60,
    deadline=None,
    derandomize=True,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)

VARIANTS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "runs of blanks": "  " + CLEAN.replace(",", "   \t ").replace("\n", " \n  "),
    "uneven tabs": CLEAN.replace(",", "\t").replace("\t5", "\t\t5"),
    "blanks after commas": CLEAN.replace(",", ", "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and blanks": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": '"'
    + CLEAN.replace(",", '","').replace(".", ",").replace("\n", '"\n"')[:-1],
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Measurements, 2024\n\n" + CLEAN,
    "padded title": "Measurements,,\nRun 7,,\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n7", "\n\n,,\n   \n7") + "\n\n",
    "comments": "# made, by, a script\n" + CLEAN + "# the end\n",
    "savetxt header": "# x,y,z\n" + BODY,
    "savetxt header and blanks": "# x y z\n" + BODY.replace(",", " "),
    "separator at line ends": CLEAN.replace("\n", ",\n"),
    "separator at row ends only": "x,y,z\n" + BODY.replace("\n", ",\n"),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "typographic minus": CLEAN.replace("-", "−"),
    "totals row": CLEAN + "Total,11.75,46.5\n",
    "pandas index": pd.DataFrame(VALUES, [9, 2, 40, 7], list("xyz")).to_csv(),
    "R row names": '"x" "y" "z"\n"a b" 1.5 -2.25 30\n"c" 4.125 5 6.5\n"d" 7 .5 9\n"e" 2 8.5 1\n',
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, variant):
    table = read(VARIANTS[variant])
    assert_array_equal(table.features[:], VALUES)
    assert table.columns.names == ("x", "y", "z")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
def test_excels_encodings_keep_the_names(read, encoding):
    table = read(("Größe,µm,€\n" + BODY).encode(encoding))
    assert table.columns.names == ("Größe", "µm", "€")


def test_a_wrong_encoding_names_the_option(read):
    with pytest.raises(InputError, match="--encoding"):
        read(("é,y,z\n" + BODY).encode("cp1252"), encoding="utf-8")


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("table.csv", data)
        archive.writestr("__MACOSX/._table.csv", b"\0")
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("GZ", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)],
)
def test_compressed_text_is_read_and_a_truncated_archive_is_refused(read, suffix, pack):
    packed = pack(CLEAN.encode())
    assert_array_equal(read(packed, f"table.CSV.{suffix}").features[:], VALUES)
    with pytest.raises(InputError, match="cut short"):
        read(packed[:-20], f"table.csv.{suffix}")


def test_a_decompression_bomb_is_refused(read, monkeypatch):
    monkeypatch.setattr("isodask.readers.base.limits.FREE_EXPANSION_BYTES", 10**6)
    with pytest.raises(InputError, match="expands"):
        read(bz2.compress(b"0" * 2 * 10**6), "bomb.csv.bz2")


@PROPERTY
@given(
    arrays(
        float, st.tuples(st.integers(1, 2), st.integers(2, 5)), elements=st.floats(allow_nan=False)
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", ","), (" ", "."), ("|", ".")]),
)
def test_numbers_parse_to_the_exact_float(read, values, dialect):
    delimiter, decimal = dialect
    rows = [[f"{value:.17e}".replace(".", decimal) for value in row] for row in values]
    text = "\n".join(map(delimiter.join, rows))
    assert_array_equal(read(text).features[:], values)


@PROPERTY
@given(st.text('0123456789,;. \t\n"#a-', max_size=40))
def test_any_text_gives_a_table_or_a_deliberate_message(read, text):
    try:
        table = read(text)
    except InputError as error:
        assert error.__cause__ is None
    else:
        assert table.features[:].shape == (len(table.lines), table.columns.count)


def test_lines_count_titles_empty_rows_and_breaks_inside_cells(read):
    table = read('Title\n\nx,y,note\n1.5,2,"two\nlines"\n\n3,4,b\n  \n5,7,c\n')
    assert table.lines.tolist() == [4, 7, 9]
    assert table.carried["note"][0] == "two\nlines"


def test_missing_values_are_nan(read):
    table = read("x,y\n1.5,NA\n?,2\nnull,N/A\n,NaN\n3,inf\n")
    assert np.isnan(table.features[:]).sum() == 6
    assert table.features[:][-1, 1] == np.inf


def test_thousands_follow_the_decimal_mark(read):
    assert read("x;y\n1.234,5;2.000\n3,5;7\n").features[:].tolist() == [[1234.5, 2000], [3.5, 7]]
    assert read('x,y\n"1,234",2.5\n3,7\n').features[:].tolist() == [[1234, 2.5], [3, 7]]
    assert read("x;y\n1,234;2\n3;7\n", decimal=",").features[:][0, 0] == 1.234


@pytest.mark.parametrize(
    "header", ["0,1,2", "400,nm,other"], ids=["pandas default", "mostly words"]
)
def test_numbers_that_are_clearly_names_are_no_data_row(read, header):
    assert_array_equal(read(f"{header}\n{BODY}").features[:], VALUES)


def test_header_option_settles_the_first_row(read):
    text = "0,1,2\n5,3,8\n9,9,4\n"
    assert read(text, header="yes").features.shape == (2, 3)
    assert read(text, header="no").features.shape == (3, 3)


def test_a_headerless_table_keeps_its_first_row(read):
    assert read("a,1.5,?\nb,2,3\na,7,5\n").features.shape == (3, 2)


@pytest.mark.parametrize("names", [list("abcd"), [10, 30, 20, 70]])
@pytest.mark.parametrize("corner", [None, "city"])
def test_a_distance_matrix_with_names_reads_as_its_numbers(read, names, corner):
    distances = abs(np.subtract.outer(range(4), range(4)))
    text = pd.DataFrame(distances, names, names).to_csv(index_label=corner)
    assert_array_equal(read(text).features[:], distances)


def test_transpose_makes_the_first_column_the_names(read):
    table = read("gene,s1,s2,s3\nx,1.5,2,7\ny,4,5.5,6\n", transpose=True)
    assert table.features[:].tolist() == [[1.5, 4], [2, 5.5], [7, 6]]
    assert table.columns.names == ("x", "y")
    assert table.carried["gene"].tolist() == ["s1", "s2", "s3"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("\n \n", "no rows"),
        ("x,y,z\n", "no rows of data"),
        (CLEAN + "1,2\n", "Line 6 has 2 cells"),
        (CLEAN + "1,2,3,4\n", "Line 6 has 4 cells"),
        ("1,2\n" + BODY, "Line 1 has 2 cells"),
        ("a,b,c,d\n" + BODY, "Line 1 has 4 cells"),
        (CLEAN.replace("0.5", "oops"), "'y' has 'oops' in line 4.*--drop"),
        ("x,y\n1,n.d.\n2.5,n.d.\n5,n.d.\n7,2\n8,4\n", "'n.d.' in line 2"),
        ("x,y\n1,12%\n2.5,15%\n", "'12%' in line 2"),
        ("x;y\n1,5;2.5\n2,5;3.75\n7,5;1\n", "'2.5' in line 2.*--decimal"),
        ("x;y\n1,234;2\n3;7\n", "'1,234'.*--decimal"),
        ("x;y\n1.234;2\n567;7\n", "'1.234'.*--decimal"),
        ("0,1,2\n5,3,8\n9,9,4\n", "--header"),
        ("1,2\n0.5,3.1\n9.5,9.2\n4.1,0.7\n", "--header"),
        ("land,2019,2020\nfr,15,7\nde,3,1\n", "--header"),
        ("x\n1,5\n2,25\n7,5\n", "decimal commas"),
        ("1.5,oops,3\n" + BODY, "'oops'.*--header"),
        ("land,2019,2020,2021,2022\nfr,1.5,7,2,4\nde,3,1,8,2\n", "--header"),
        ('x,y,note\n1,2,"open\n3,4,b\n5,7,c\n', "line 2 is never closed"),
        ("a,b\nc,d\ne,f\n", "No column is left"),
        (bytes(range(256)) * 4, "not text"),
    ],
)
def test_bad_text_names_its_cause(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [("cp1251", ("длина", "ширина", "высота")), ("shift_jis", ("長さ", "幅", "高さ"))],
)
def test_other_legacy_encodings_keep_the_names(read, encoding, names):
    assert read((",".join(names) + "\n" + BODY * 50).encode(encoding)).columns.names == names


@pytest.mark.parametrize("delimiter", [",", "\t", " "])
@pytest.mark.parametrize("text", ["gi|12|x", "k__A;p__B"])
def test_a_mark_inside_every_rows_text_is_not_the_delimiter(read, delimiter, text):
    rows = "".join(f"{text},{line}\n" for line in BODY.split())
    assert_array_equal(read(rows.replace(",", delimiter)).features[:], VALUES)
