"""Files as the tools of spectroscopy, ecology, genomics and language write them."""

import gzip
import io
import struct
import uuid
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import sparse
from scipy.spatial.distance import cdist

from isodask_stages.arrays import dense
from isodask_stages.errors import InputError
from support import write_10x


def lines(rows, separator=" "):
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def values(table):
    return dense(table.features[:])


@pytest.mark.parametrize("name", ["m.mtx", "m.MTX.gz", "m.txt"])
@pytest.mark.parametrize(
    "form", [np.asarray, sparse.coo_array, lambda m: sparse.coo_array(m.T @ m)]
)
def test_matrix_market_is_the_matrix(read, points, name, form):
    scipy.io.mmwrite(written := io.BytesIO(), matrix := form(points * (points > 0)))
    content = gzip.compress(written.getvalue()) if "gz" in name else written.getvalue()
    assert_allclose(values(read(content, name)), dense(matrix))
    assert_allclose(values(read(content, name, transpose=True)), dense(matrix).T)


@pytest.mark.parametrize(
    ("end", "value"),
    [("7 ", 7), ("7\r", 7), ("1e5\n", 1e5), ("2.5\n% end", 2.5), ("7,5\n", None), ("7\0\n", None)],
)
def test_a_matrix_market_value_is_never_cut_short(read, end, value):
    text = f"%%MatrixMarket matrix coordinate integer general\n% é, x\n3 2 2\n1 1 4\n3 2 {end}"
    if value:
        assert values(read(text, "m.mtx")).tolist() == [[4, 0], [0, 0], [0, value]]
    else:
        with pytest.raises(InputError, match="among its numbers"):
            read(text, "m.mtx")


@pytest.mark.parametrize(("prefix", "suffix"), [("", ""), ("GSM1_a_", ".gz")])
def test_a_10x_folder_gives_cells_by_genes(read, prefix, suffix):
    counts = np.random.default_rng(0).poisson(1, (9, 6))
    kinds = ["Gene Expression"] * 5 + ["Antibody Capture"]
    folder = write_10x("run", counts, list("ABCBDE"), kinds, prefix, suffix)
    table = read(folder, color="c")
    assert_array_equal(values(table), counts[:, :5])
    assert table.columns.names == ("A", "B", "C", "B_2", "D") and "Antibody" in table.notes[0]
    assert table.carried[table.names_column][2] == "cell2"
    assert_array_equal(table.colors, counts[:, 2] * 1.0, strict=True)
    alone = read(folder / f"{prefix}matrix.mtx{suffix}")
    assert alone.features.shape == (5, 9) and "give its folder" in alone.notes[-1]
    write_10x("other", counts[:4], list("ABCBDE"), kinds, prefix, suffix)
    name = f"{prefix}barcodes.tsv{suffix}"
    Path("other", name).replace(folder / name)
    with pytest.raises(InputError, match=r"has 4 lines.*needs 9"):
        read(folder)


@pytest.mark.parametrize("counted", [False, True])
@pytest.mark.parametrize("first", [0, 5, 150])
def test_word_vectors_keep_every_word(read, counted, first):
    vectors, words = np.random.default_rng(0).normal(size=(170, 4)), [f"w{i}" for i in range(170)]
    words[first + 1 : first + 9] = '"we', "#", 'it"', '"', "1984", "#2", '"so"', "a\u00a0b"
    text = "170 4\n" * counted + lines(
        [word, *row, ""] for word, row in zip(words, vectors, strict=True)
    )
    table = read(text, "words.vec")
    assert_array_equal(values(table), vectors)
    assert table.carried["column1"].tolist() == words
    if counted:
        with pytest.raises(InputError, match="announces 170 vectors, and 169 follow"):
            read(text.rsplit("\n", 2)[0], "words.vec")


@pytest.mark.parametrize("separator", [",", "\t"])
def test_two_stray_quotes_swallow_no_rows(read, points, separator):
    names = ["a", "b", '"c', "d", 'e"', *"fghijkl"]
    with pytest.raises(InputError, match=r"line 3 runs on to line 5"):
        read(lines(([name, *row] for name, row in zip(names, points, strict=True)), separator))


def test_a_ragged_row_is_no_comment_and_a_quoted_cell_keeps_its_text(read):
    table = read('n,x,y\n"a, ", 1.5, 2\n#note, see 3\n# 1,2\n "b, ""c""",3,4\n#2,5,7\n')
    assert table.carried["n"].tolist() == ["a, ", 'b, "c"', "#2"]
    for ragged in ("#2,1.5", "#2"):
        with pytest.raises(InputError, match="Line 3 has"):
            read(f"n,x,y\na,1.5,2\n{ragged}\nb,3,4\nc,5,7\n")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind\na\n\na\na\n", ["a", "", "a", "a"]),
        ("kind\na\n\nb\na\n", None),
        ("kind\na\nb\n\nb\na\n\n", ["a", "b", "b", "a"]),
        ("type 1\r\ntype 2\r\n\r\ntype 1\r\ntype 2\r\n", ["type 1", "type 2"] * 2),
        ('"";"x"\n"1";"a"\n"2";"b"\n"3";"a"\n"4";"b"\n', list("abab")),
        ("kind\na\na\na\n", None),
        ("y\n1\n2\n1\n", None),
    ],
)
def test_a_label_file_never_shifts_its_labels(read, text, expected):
    Path("y.txt").write_text(text)
    table = "x,z\n1.5,2\n3,5\n7,1\n9,9\n"
    if expected:
        assert read(table, labels="y.txt").labels.tolist() == expected
    else:
        with pytest.raises(InputError, match=r"below its header.*has 3 values|one line more"):
            read(table, labels="y.txt")


@pytest.mark.parametrize("above", ["w", "ww", "nw"])
@pytest.mark.parametrize("transpose", [False, True])
def test_wavelengths_are_no_samples(read, above, transpose):
    spectra = np.random.default_rng(0).random((15, 30)).cumsum(axis=1) / 30  # They rise too.
    waves = np.linspace(400.5, 900, 30).round(1)
    axes = [[f"band{i}" for i in range(30)] if above[0] == "n" else waves, 1e7 / waves]
    rows = [["nm", *axis] for axis in axes[: len(above)]]
    rows += [[f"s{i}", *row] for i, row in enumerate(spectra)]
    text = lines(zip(*rows, strict=True) if transpose else rows, ";")
    table = read(text, transpose=transpose)
    assert_array_equal(values(table), spectra)
    assert "--header no" in table.notes[-1]
    if above == "w":
        assert read(text, transpose=transpose, header="no").features.shape == (16, 30)
        pd.DataFrame(np.c_[waves, spectra.T]).rename(columns=str).to_parquet("s.parquet")
        assert_array_equal(values(read(Path("s.parquet"), transpose=True)), spectra)


def test_the_row_that_holds_the_labels_name_is_the_header(read, points):
    rows = [["Kind", 5, 3, 8, 1, 9], *(["ab"[i % 2], *row] for i, row in enumerate(points))]
    assert_array_equal(values(read(lines(rows, ","), label="kind")), points)


@pytest.mark.parametrize("name", ["id", "ID", "sample_id", "SampleID", "Patient Id", "subject#"])
def test_whole_numbers_named_as_identifiers_are_set_aside(read, name):
    text = f"{name},lipid,ID2,grid\n18,3,0,7\n15,9,4,7\n24,1,4,2\n27,5,1,0\n"
    assert read(text).set_aside == {name: "an identifier"}
    assert read(text, features=[name, "lipid"]).columns.names == (name, "lipid")
    assert not read(text.replace("18", "1.5")).set_aside


def test_true_and_false_are_features_and_stay_words_as_labels(read):
    text = "a,b,c\nTrue,FALSE,true\nFalse,,false\nTrue,TRUE,false\n"
    assert_array_equal(values(read(text)), [[1, 0, 1], [0, np.nan, 0], [1, 1, 0]])
    assert read(text, label="a").labels.tolist() == ["True", "False", "True"]
    assert read(text.partition("\n")[2]).features.shape == (3, 3)


@pytest.mark.parametrize(
    "cells", [("39.1 mm", "4 mm", ""), ("12kg", "7kg", "9kg"), ("1.5 m/s", "2 km/h", "3 °C")]
)
def test_measurements_with_units_are_an_error_and_codes_are_not(read, cells):
    with pytest.raises(InputError, match=f"'size' has '{cells[0]}' in line 2.*--drop"):
        read(lines([["x", "size"], *zip((1.5, 7, 2), cells, strict=True)], ","))
    assert read("x,well\n1.5,1A\n7,2B\n2,12C\n").set_aside == {"well": "text"}


SPANS = {
    "square": lambda i: slice(None),
    "lower": lambda i: slice(i),
    "lower with diagonal": lambda i: slice(i + 1),
    "upper": lambda i: slice(i + 1, None),
}


@pytest.mark.parametrize("layout", SPANS)
@pytest.mark.parametrize("style", ["mothur", "phylip", "csv"])
def test_distances_are_read_in_every_layout(read, points, layout, style):
    distances, names = cdist(points, points), ["18", "Homo sapiens", *(f"s{i}" for i in range(10))]
    text = "," + ",".join(names) + "\n" if style == "csv" else f"   {len(names)}\n"
    for i, (name, row) in enumerate(zip(names, distances, strict=True)):
        own, cells = row[SPANS[layout](i)], np.full(12, "", object)
        cells[SPANS[layout](i)] = own
        if style == "phylip":
            text += f"{name:<13}" + " ".join(map(str, own[:7])) + "\n" + f"  {lines([own[7:]])}"
        else:
            text += lines([[name, *cells]], ",") if style == "csv" else lines([[name, *own]], "\t")
    table = read(text, "d.dist")
    assert_array_equal(values(table), distances)
    assert table.carried[table.names_column].tolist() == names


def test_partitions_categories_and_truths_of_parquet(read, points):
    frame = pd.DataFrame(points[:, :2], columns=["x", "y"]).assign(flag=points[:, 2] > 0)
    frame = frame.assign(dose=pd.Categorical([1, 5, 9] * 4), site=np.repeat(["a b", "c=d"], 6))
    frame.assign(year=2024).to_parquet("parts", partition_cols=["site", "year"])
    table = read(Path("parts"), label="site")
    assert_array_equal(values(table), np.c_[points[:, :2], points[:, 2] > 0])
    assert table.labels.tolist() == frame["site"].tolist()
    assert table.set_aside.keys() == {"dose", "site", "year"}
    next(Path("parts").glob("*/*/*.parquet")).rename("parts/top.parquet")
    assert read(Path("parts")).features.shape == (12, 3)


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="pyarrow has no UUID type before 18")
def test_tensors_and_uuids_of_parquet(read):
    images, names = (
        np.random.default_rng(0).random((5, 4, 6)),
        [uuid.UUID(int=i << 120) for i in range(5)],
    )
    columns = {"image": pa.FixedShapeTensorArray.from_numpy_ndarray(images)}
    columns["key"] = pa.array([name.bytes for name in names], pa.uuid())
    pq.write_table(pa.table(columns), "t.parquet")
    table = read(Path("t.parquet"))
    assert_array_equal(values(table), images.reshape(5, -1))
    assert table.carried["key"].tolist() == list(map(str, names)) and table.image_shape == (4, 6)


@pytest.mark.parametrize(
    "sample", ["some_functions.mat", "parabola.mat", "testfunc_7.4_GLNX86.mat"]
)
def test_a_function_beside_the_matrix_of_a_mat_file_is_passed_over(read, points, sample):
    handles = (Path(scipy.io.__file__).parent / "matlab/tests/data" / sample).read_bytes()
    scipy.io.savemat(written := io.BytesIO(), {"X": points})
    assert_array_equal(values(read(handles + written.getvalue()[128:], "x.mat")), points)


def test_an_object_beside_the_matrix_of_a_mat_file_is_passed_over(read, points):
    def element(kind, content):
        return np.uint32([kind, len(content)]).tobytes() + content + bytes(-len(content) % 8)

    scipy.io.savemat(written := io.BytesIO(), {"X": points})
    scipy.io.savemat(inner := io.BytesIO(), {"i": np.uint32([[1]])})
    texts = b"".join(element(1, text) for text in (b"title", b"MCOS", b"string"))
    opaque = element(14, element(6, np.uint32([17, 0]).tobytes()) + texts + inner.getvalue()[128:])
    assert_array_equal(values(read(written.getvalue() + 2 * opaque, "x.mat")), points)


def test_arff_with_all_that_weka_allows(read):
    text = """@relation two words % A comment
@attribute\t"leaf, width"\tinteger
@attribute day DATE "yyyy-MM-dd"
@attribute class{'a b', "it's", 50\u2030}
@data
1.5\t2024-01-02\t'a b'
2,'2024-01-03',"a b", {3}
?, ?, "it's" % 1,2,3
4,?,'it\\'s'
"""
    table = read(text, "x.arff")
    assert_array_equal(values(table).ravel(), [1.5, 2, np.nan, 4])
    assert table.labels.tolist() == ["a b", "a b", "it's", "it's"]
    assert table.columns.names == ("leaf, width",)
    with pytest.raises(InputError, match="Line 10 is not valid ARFF: '5,"):
        read(text + "5,?,other\n", "x.arff")


@pytest.mark.parametrize(
    ("options", "attributes"),
    [
        ({}, {"_FillValue": -32768}),
        ({}, {"missing_value": [-32768, -1]}),
        ({"zarr_format": 2, "fill_value": -32768}, {"_ARRAY_DIMENSIONS": ["a", "b"]}),
        ({"dtype": "f4"}, {"_FillValue": "AAAAAAAA4MA="}),
    ],
)
def test_a_packed_zarr_array_is_decoded(read, options, attributes):
    attributes |= {"scale_factor": 0.5, "add_offset": 100}
    array = zarr.create_array(
        "x.zarr", shape=(2, 2), attributes=attributes, **{"dtype": "i2"} | options
    )
    array[:] = [[2, -32768], [0, 6]]
    assert_array_equal(values(read(Path("x.zarr"))), [[101, np.nan], [100, 103]])


@pytest.mark.parametrize("kind", ["png", "webp", "mpo", "tiff"])
@pytest.mark.parametrize("size", [(16, 24), (16, 16)])
def test_a_rotated_image_is_set_upright(read, tmp_path, kind, size):
    pixels = np.zeros((*size, 3), np.uint8)
    pixels[:8, :8] = 255
    Image.fromarray(pixels).save("a.png")
    turned, exif = Image.fromarray(np.rot90(pixels)), Image.Exif()
    exif[0x0112] = 6
    more = {"save_all": True, "append_images": [turned]} if kind == "mpo" else {}
    turned.save(f"b.{kind}", exif=exif, lossless=True, quality=100, **more)
    table = read(tmp_path)
    assert_allclose(*values(table).astype(int), atol=4)
    assert table.image_shape == pixels.shape


def test_a_grey_palette_is_grey_and_what_would_be_cut_is_refused(read, tmp_path):
    grey = Image.fromarray(np.arange(20, dtype=np.uint8).reshape(4, 5) * 9)
    grey.save("a.png")
    grey.convert("P").save("b.png")
    assert_array_equal(values(read(tmp_path)), [np.ravel(grey)] * 2)
    grey.save("c.tif", save_all=True, append_images=[grey])
    with pytest.raises(InputError, match=r"c\.tif has 2 pages"):
        read(tmp_path)
    Path("c.tif").unlink()
    Path("c.ppm").write_bytes(b"P6 5 4 65535\n" + bytes(120))
    with pytest.raises(InputError, match=r"c\.ppm has 16-bit colour"):
        read(tmp_path)
    Path("c.ppm").unlink()
    header = np.array([5, 4], ">u4").tobytes() + bytes([16, 2, 0, 0, 0])
    chunks = (b"IHDR" + header, b"IDAT" + zlib.compress(bytes(4 * 31)), b"IEND")
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    Path("c.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))
    with pytest.raises(InputError, match=r"c\.png has 16-bit colour"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"ply\nformat ascii 1.0\nelement vertex 2\nend_header\n1 2 3\n4 5 6\n", "a PLY file"),
        (b"\x89HDF\r\n\x1a\n\0\0", "an HDF5 file"),
        (b"ARROW1\0\0", "Feather"),
        (b"\xff\xd8\xff\xe0", "an image"),
    ],
)
def test_another_format_is_refused_by_name(read, start, name):
    with pytest.raises(InputError, match=name):
        read(start, "data")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("3\nwater\nO 0.0 0.0 0.1\nH 0.0 0.7 -0.5\nH 0.0 -0.7 -0.5\n" * 30, "a.xyz", "XYZ"),
        ("^DATABASE = Geo\n!Database_name = Gene Expression Omnibus\n", "a.soft", "SOFT"),
        ('{"id": null, "format": "Biological Observation Matrix 1.0.0"}', "a.txt", "biom convert"),
        ('{"rows": [{"id": "a", "metadata": null}]}', "a.json", "biom convert"),
        (b"\x89HDF\r\n\x1a\n\0\0", "a.biom", "biom convert"),
    ],
)
def test_a_format_of_the_field_that_is_not_read_is_named(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("layout", SPANS)
@pytest.mark.parametrize("name", ["Strain {}", "HIV 1 B{}", "Escherichia coli {}", "Isolate_{:02}"])
def test_a_number_in_a_phylip_name_is_no_distance(read, points, layout, name):
    distances, names = cdist(points, points).round(4), [name.format(at + 1) for at in range(12)]
    text = "  12\n"
    for at, row in enumerate(distances):
        gap = " " if len(names[at]) > 10 else ""
        text += f"{names[at]:<10}{gap}{' '.join(f'{d:.4f}' for d in row[SPANS[layout](at)])}\n"
    table = read(text, "d.phy")
    assert_array_equal(values(table), distances)
    assert table.carried["name"].tolist() == names


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
@pytest.mark.parametrize(
    ("dtype", "attributes"),
    [
        ("i1", {"_Unsigned": "true"}),
        ("i1", {"_Unsigned": "true", "_FillValue": -1, "scale_factor": 0.5}),
        ("i1", {"_Unsigned": "true", "missing_value": 200}),
        ("u1", {"_Unsigned": "false"}),
        ("u1", {"missing_value": -56}),
        ("i2", {"missing_value": 65_541}),
        ("i2", {"missing_value": 5.5}),
    ],
)
def test_a_zarr_array_is_decoded_as_xarray_does(read, zarr_format, dtype, attributes):
    xarray = pytest.importorskip("xarray")
    stored = np.array([[-56, -1], [5, 0], [127, 9]]).astype(dtype)
    xarray.Dataset({"v": (("a", "b"), stored, attributes)}).to_zarr(
        "x.zarr", zarr_format=zarr_format
    )
    assert_array_equal(values(read(Path("x.zarr"))), xarray.open_zarr("x.zarr")["v"])


def test_a_folder_that_polars_partitioned_sets_its_key_aside(read, points):
    import polars

    frame = polars.DataFrame(
        {"x": points[:, 0], "y": points[:, 1], "year": [2020] * 6 + [2024] * 6}
    )
    frame.write_parquet("parts", partition_by="year")
    table = read(Path("parts"))
    assert_array_equal(values(table), points[:, :2])
    assert table.set_aside == {"year": "a partition"}
    Path("parts/_delta_log").mkdir()
    Path("parts/_delta_log/0.json").write_text("{}")
    with pytest.raises(InputError, match="a Delta table"):
        read(Path("parts"))


def test_parts_may_differ_in_what_their_values_made_of_a_type(read, tmp_path):
    pq.write_table(pa.table({"x": [None] * 2, "y": [4, 9], "note": [None] * 2}), "0.parquet")
    pq.write_table(pa.table({"y": [0.5, 2], "x": [7, 3], "note": ["a", "b"]}), "1.parquet")
    table = read(tmp_path)
    assert_array_equal(values(table), [[np.nan, 4], [np.nan, 9], [7, 0.5], [3, 2]])
    assert table.carried["note"].tolist() == ["", "", "a", "b"]
    pq.write_table(pa.table({"y": ["a"], "x": [7], "note": ["a"]}), "2.parquet")
    with pytest.raises(InputError, match="other columns"):
        read(tmp_path)


def test_arrays_of_one_name_in_an_anndata_are_told_apart_by_their_paths(read, points):
    anndata = pytest.importorskip("anndata")
    data = anndata.AnnData(points, layers={"scaled": 2 * points}, obsm={"scaled": points[:, :2]})
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad("x.h5ad")
    with pytest.raises(InputError, match="--key layers/scaled or --key obsm/scaled"):
        read(Path("x.h5ad"), key="scaled")
    assert_array_equal(values(read(Path("x.h5ad"), key="layers/scaled")), 2 * points)
    assert_array_equal(values(read(Path("x.h5ad"), key="obsm/scaled")), points[:, :2])


def test_the_entries_of_one_cell_sum_past_int32(read):
    text = "%%MatrixMarket matrix coordinate integer general\n2 2 3\n" + "1 1 2000000000\n" * 2
    assert values(read(text + "2 2 5\n", "m.mtx")).tolist() == [[4e9, 0], [0, 5]]
