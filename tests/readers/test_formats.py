import bz2
import datetime
import gzip
import io
import struct

import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from PIL import Image

from isodask_stages.errors import InputError


def idx(array, shape=None):
    shape = shape or array.shape
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + array.tobytes()


def npy(array):
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def npy_claiming(shape):
    buffer = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(buffer, header)
    return buffer.getvalue() + bytes(80)


def test_idx_images_flatten_and_take_idx_labels(read, tmp_path):
    images = np.arange(24, dtype=np.uint8).reshape(4, 2, 3)
    (tmp_path / "labels").write_bytes(idx(np.uint8([1, 0, 1, 2])))
    table = read(gzip.compress(idx(images)), "images-ubyte.gz", labels=tmp_path / "labels")
    assert table.features.dtype == np.uint8
    assert_array_equal(table.features[:], images.reshape(4, 6))
    assert table.labels.tolist() == ["1", "0", "1", "2"]


def test_a_plain_array_keeps_a_column_that_counts(read):
    assert read(npy(np.c_[:5, :5]), "x.NPY").features.shape == (5, 2)


def test_the_only_matrix_of_an_npz_is_read_with_a_note(read, tmp_path, points):
    np.savez(tmp_path / "x.npz", X=points, y=list("ab" * 6), t=points[:, 0], o=np.array([{}] * 12))
    table = read(tmp_path / "x.npz", label="Y", color="t")
    assert_array_equal(table.features[:], points)
    assert_array_equal(table.colors, points[:, 0])
    assert table.labels[1] == "b"
    assert "array X" in table.notes[0]
    with pytest.raises(InputError, match="Python objects"):
        read(tmp_path / "x.npz", label="o")


@pytest.mark.parametrize("layout", ["csr", "csc", "coo"])
def test_sparse_stays_sparse_with_its_explicit_zeros(read, tmp_path, layout):
    graph = scipy.sparse.csr_array(([0.0, 2.0, 3.0], [1, 0, 0], [0, 1, 2, 3]), (3, 3))
    scipy.sparse.save_npz(tmp_path / "g.npz", graph.asformat(layout))
    block = read(tmp_path / "g.npz").features[0:3]
    assert isinstance(block, scipy.sparse.csr_array)
    assert block.data.tolist() == [0, 2, 3]


def test_a_mat_file_gives_its_matrices_structs_and_cells(read, tmp_path, points):
    names = np.array(list("ab" * 6), object)
    scipy.io.savemat(tmp_path / "x.mat", {"Y": points.T, "s": {"T": points}, "names": names})
    table = read(tmp_path / "x.mat", key="Y", transpose=True, label="names")
    assert_array_equal(table.features[:], points)
    assert table.labels.tolist() == names.tolist()
    with pytest.raises(InputError, match=r"Y \(5 × 12\), s.T \(12 × 5\)"):
        read(tmp_path / "x.mat")


def test_libsvm_is_recognised_without_a_suffix(read):
    table = read(bz2.compress(b"# note\n+1 1:0.5 3:2\n\n-1.0 2:7 # why\n1\n"), "data.bz2")
    assert table.features[:].toarray().tolist() == [[0.5, 0, 2], [0, 7, 0], [0, 0, 0]]
    assert table.labels.tolist() == ["1", "-1", "1"]
    assert table.lines.tolist() == [2, 4, 5]


@pytest.mark.parametrize(("first", "row"), [(1, [0, 5, 0]), (0, [0, 0, 5, 0])])
def test_a_later_libsvm_file_keeps_the_models_indices(read, first, row):
    model = read(f"1 {first}:1 3:2\n", "old").columns
    assert read("1 2:5\n", "new", expected=model).features[:].toarray().tolist() == [row]


ARFF = """% A comment
@RELATION r
@ATTRIBUTE 'leaf width' REAL
@attribute site {1,2}
@attribute count integer
@attribute class {a,'b, c'}
@DATA
1.5,1,7,a
% another
?, 2, 3, 'b, c'
"""


def test_arff_follows_its_declared_types(read):
    table = read(ARFF, "x.arff")
    assert_array_equal(table.features[:], [[1.5, 7], [np.nan, 3]])
    assert table.columns.names == ("leaf width", "count")
    assert (table.labels.tolist(), table.lines.tolist()) == (["a", "b, c"], [8, 10])


def test_the_sheet_with_the_table_is_read(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these data"])
    sheet, day = book.create_sheet("Data"), datetime.date(2024, 1, 2)
    rows = [[], ["Title"], ["x", "y", "day", "code"], [0.1, 2, day, "007"], [1 / 3, 5, day, "008"]]
    for row in rows:
        sheet.append([None, *row])
    book.save(tmp_path / "x.xlsx")
    table = read(tmp_path / "x.xlsx", label="code")
    assert table.features[:].tolist() == [[0.1, 2], [1 / 3, 5]]
    assert (table.carried["day"][0], table.carried["code"][0]) == ("2024-01-02", "007")
    assert table.lines.tolist() == [4, 5]


def test_h5ad_obs_columns_serve_as_labels(read, tmp_path, points):
    anndata = pytest.importorskip("anndata")
    index = pd.Index([f"cell{at}" for at in range(12)], dtype=object)
    obs = pd.DataFrame({"type": pd.Categorical(list("ab" * 6)), "depth": points[:, 0]}, index)
    data = anndata.AnnData(scipy.sparse.csr_matrix(points), obs, obsm={"X_pca": points[:, :2]})
    with anndata.settings.override(allow_write_nullable_strings=True):
        data.write_h5ad(tmp_path / "x.h5ad")
    table = read(tmp_path / "x.h5ad", label="type", color="depth")
    assert_array_equal(table.features[:].toarray(), points)
    assert (table.labels[1], table.carried["name"][1]) == ("b", "cell1")
    assert read(tmp_path / "x.h5ad", key="x_pca").features.shape == (12, 2)


def test_a_folder_of_images_has_its_subfolders_as_classes(read, tmp_path):
    for name, shade in (("cat/1.png", 10), ("cat/2.PNG", 20), ("dog/1.bmp", 30)):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("L", (3, 2), shade).save(tmp_path / name)
    (tmp_path / "cat/._1.png").write_bytes(b"resource fork")
    table = read(tmp_path)
    assert_array_equal(
        table.features[:], np.repeat(np.uint8([[10], [20], [30]]), 6, 1), strict=True
    )
    assert table.labels.tolist() == ["cat", "cat", "dog"]
    Image.new("RGB", (3, 2)).save(tmp_path / "dog/2.png")
    assert read(tmp_path).features.shape == (4, 18)
    Image.new("L", (2, 3)).save(tmp_path / "dog/3.png")
    with pytest.raises(InputError, match=r"3.png is 2 × 3"):
        read(tmp_path)


BAD = {
    "huge.npy": (npy_claiming((10**9, 1000)), "claims the shape"),
    "short.npy": (npy(np.ones((9, 9)))[:-8], "cut short"),
    "complex.npy": (npy(np.ones((2, 2), complex)), "complex128"),
    "objects.npy": (npy(np.array([{}, {}])), "Python objects"),
    "none.npy": (npy(np.ones((0, 3))), "is empty"),
    "scalar.npy": (npy(np.float64(1)), "is empty"),
    "huge-idx": (idx(np.zeros(8, np.uint8), (10**9, 10**4)), "claims the shape"),
    "huge-libsvm": ("1 1:2 1000000000000:1\n", "index 1000000000000"),
    "bad-libsvm": ("1 1:2\n1 2:3\n1 1:x\n1 1:1\n", "Line 3"),
    "sparse.arff": (ARFF.split("1.5")[0] + "{0 1}", "Sparse ARFF"),
    "x.pkl": (b"\x80", "does not read"),
} | {
    f"damaged.{suffix}": (b"not what the suffix says" * 9, "cannot be read")
    for suffix in ("npy", "npz", "mat", "xlsx", "parquet", "zarr")
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_names_its_cause(read, name):
    content, message = BAD[name]
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_a_missing_file_suggests_its_neighbour(read, tmp_path):
    (tmp_path / "wine.csv").touch()
    with pytest.raises(InputError, match=r"Did you mean 'wine\.csv'"):
        read(tmp_path / "wine.cvs")
