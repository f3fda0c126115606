"""Headers of several rows, lists in cells, and columns that only count."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from isodask_stages.errors import InputError

RANDOM = np.random.default_rng(0)
VALUES = RANDOM.normal(size=(30, 4)).round(4)
BODY = "".join(f"s{at},{','.join(map(str, row))}\n" for at, row in enumerate(VALUES))


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("name,a,b,c,d\n,mm,kg,%,-\n", ("a", "b", "c", "d")),
        ("name,a,b,c,d\n#q2:types,numeric,numeric,numeric,numeric\n", ("a", "b", "c", "d")),
        ("name,a,b,c,d\n,,mm,,\nstr,f64,f64,f64,f64\n", ("a", "b", "c", "d")),
        ("by,net,net,net,net\npart,n,n,p,p\naxis,x,y,x,y\n", ("n x", "n y", "p x", "p y")),
        ("part,n,,p,\naxis,x,y,x,y\n", ("n x", "n y", "p x", "p y")),
    ],
)
def test_rows_without_numbers_are_a_part_of_the_header(read, header, names):
    table = read(header + BODY)
    assert_array_equal(table.features[:], VALUES)
    assert table.columns.names == names
    assert f"{header.count(chr(10))} rows as the header" in table.notes[0]


@pytest.mark.parametrize("row", ["<0.1,<0.1,<0.1,<0.1", "n.d.,n.d.,n.d.,2"])
def test_a_first_row_with_a_value_is_no_header(read, row):
    with pytest.raises(InputError, match="line 2") as refusal:
        read(f"name,a,b,c,d\ns,{row}\n{BODY}")
    assert "--drop" not in str(refusal.value)


def test_the_index_above_text_alone_is_no_feature(read):
    with pytest.raises(InputError, match="No column is left"):
        read(",colour\n0,red\n1,blue\n2,red\n")


LONG = RANDOM.normal(size=(14, 700)).round(5)
WRITTEN = {
    "python": lambda row: str(row.tolist()),
    "numpy, wrapped": str,
    "numpy's scalars": lambda row: repr(list(row)),
    "tuple": lambda row: str(tuple(row.tolist())),
    "sql": lambda row: "{" + ",".join(map(str, row)) + "}",
    "bare": lambda row: " ".join(map(str, row)),
}


@pytest.mark.parametrize("style", WRITTEN)
@pytest.mark.parametrize("separator", ",\t;")
@pytest.mark.parametrize("width", [9, 700])
def test_a_list_in_each_cell_is_the_features(read, style, separator, width):
    lists = list(map(WRITTEN[style], LONG[:, :width]))
    frame = pd.DataFrame({"text": list("abcdefghijklmn"), "vector": lists, "stars": [1, 5] * 7})
    table = read(frame.to_csv(sep=separator), label="stars")
    assert_allclose(table.features[:], LONG[:, :width], rtol=1e-4)
    assert table.carried["text"][2] == "c"
    assert table.labels[1] == "5"


def test_lists_without_a_header_keep_their_first_row(read):
    text = "".join(f"w{at}\t{row.tolist()}\n" for at, row in enumerate(VALUES))
    assert_array_equal(read(text).features[:], VALUES)
    labelled = read(text, label="1")
    assert_array_equal(labelled.features[:], VALUES)
    assert labelled.labels[3] == "w3"


def test_numbers_above_lists_are_names(read):
    text = pd.DataFrame({0: "word", 1: VALUES.tolist()}).to_csv()
    assert_array_equal(read(text).features[:], VALUES)


def test_a_short_list_beside_measurements_is_carried_until_it_is_named(read):
    text = pd.DataFrame(VALUES).add_prefix("x").assign(box=VALUES[:, :2].tolist()).to_csv()
    assert_array_equal(read(text).features[:], VALUES)
    named = read(text, features="box")
    assert_array_equal(named.features[:], VALUES[:, :2])
    assert_array_equal(read(text, expected=named.columns).features[:], VALUES[:, :2])


def test_a_list_that_is_cut_short_is_refused_and_an_empty_cell_is_missing(read):
    assert np.isnan(read('n,v\na,"[1, 2]"\nb,\nc,"[3, 4]"\n').features[:][1]).all()
    with pytest.raises(InputError, match="line 3 of 'v' has 3 values, and the first has 2"):
        read('n,v\na,"[1, 2]"\nb,"[1, 2, 3]"\n')
    with pytest.raises(InputError, match=r"'\.\.\.' among its numbers"):
        read(pd.DataFrame({"v": list(RANDOM.random((3, 2000)))}).to_csv())


@pytest.mark.parametrize("name", ["x.jsonl", "x.NDJSON", "x"])
def test_json_lines_read_as_a_table(read, name):
    records = [
        {"id": f"r{at}", "about": {"kind": at % 2}, "v": row}
        for at, row in enumerate(VALUES.tolist())
    ]
    table = read("\n".join(map(json.dumps, records)), name, label="about.kind")
    assert_array_equal(table.features[:], VALUES)
    assert table.labels[:2].tolist() == ["0", "1"]
    flat = pd.DataFrame(VALUES).add_prefix("x").to_json(orient="records", lines=True)
    assert_array_equal(read(flat, name).features[:], VALUES)
    with pytest.raises(InputError, match="Line 31 is no JSON object"):
        read(flat + "{", name)


SIZES = [7, 11, 4, 8]
WITHIN = np.concatenate([np.arange(size) + 1 for size in SIZES])
GROUP = np.repeat([1, 2, 3, 4], SIZES)


def with_columns(read, **columns):
    return read(pd.DataFrame(VALUES).add_prefix("x").assign(**columns).to_csv(index=False))


@pytest.mark.parametrize(
    "columns",
    [
        {"ImageNumber": RANDOM.permutation(GROUP), "ObjectNumber": RANDOM.permutation(WITHIN)},
        {"well": GROUP, "nucleus": WITHIN},
        {"frame": np.arange(30) // 10, "spot_index": np.arange(30) % 10},
        {"Time (s)": (np.arange(30) / 30).round(3)},
        {"step": np.arange(30) * 500},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_counters_and_clocks_are_set_aside(read, columns):
    table = with_columns(read, **columns)
    assert_array_equal(table.features[:], VALUES)
    assert table.set_aside.keys() == columns.keys()


@pytest.mark.parametrize(
    ("columns", "is_noted"),
    [
        ({"u": np.arange(30) % 6, "v": np.arange(30) // 6}, True),
        ({"height": np.linspace(0, 1, 30)}, True),
        ({"time": np.sort(RANDOM.random(30))}, True),
        ({"time": RANDOM.random(30), "atom number": RANDOM.integers(1, 4, 30)}, False),
    ],
    ids=["a lattice", "a helix", "a sorted measurement", "no order"],
)
def test_what_may_be_a_measurement_stays_and_is_named_if_it_follows_the_order(
    read, columns, is_noted
):
    table = with_columns(read, **columns)
    assert not table.set_aside
    assert len(table.notes) == is_noted
    assert all(f"--drop {next(iter(columns))!r}" in note for note in table.notes)


def test_a_simulations_table_has_names_and_its_time_is_no_feature(read):
    rows = [f"{at * 0.2:8.3f} {' '.join(map(str, row))}\n" for at, row in enumerate(VALUES)]
    legends = "".join(f'@ s{at} legend "{name}"\n' for at, name in enumerate("abcd"))
    gromacs = f'# Made by gmx\n@    title "Rg"\n@    xaxis  label "Time (ps)"\n@TYPE xy\n{legends}'
    plumed = "#! FIELDS time a b c d\n#! SET min_a -pi\n"
    restarted = plumed + "".join(rows[:9]) + plumed + "".join(rows[9:])
    for text in gromacs + "".join(rows), restarted:
        table = read(text, "run")
        assert_array_equal(table.features[:], VALUES)
        assert table.columns.names == tuple("abcd")
