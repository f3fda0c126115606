import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from numpy.testing import assert_array_equal

from isodask_stages.errors import InputError
from platforms import reads_peak_memory


@pytest.mark.parametrize("shape", [(7,), (7, 4), (7, 3, 2)])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("storage", ["C", "F", "zarr"])
def test_any_layout_gives_the_same_rows(read, tmp_path, monkeypatch, shape, transpose, storage):
    monkeypatch.setattr("isodask.readers.arrays.npy.WINDOW_BYTES", 30)
    monkeypatch.setattr("isodask.readers.base.arrays.WINDOW_BYTES", 30)
    samples = np.arange(np.prod(shape), dtype=">i2").reshape(shape)
    stored = np.moveaxis(samples, 0, -1) if transpose else samples
    path = tmp_path / ("x.zarr" if storage == "zarr" else "x.npy")
    if storage == "zarr":
        zarr.save_array(path, stored)
    else:
        np.save(path, np.array(stored, order=storage))
    rows = samples.reshape(7, -1)
    features = read(path, transpose=transpose).features
    assert (features.shape, features.dtype) == (rows.shape, np.int16)
    assert_array_equal(features[2:99], rows[2:])
    assert features[3:3].shape == (0, rows.shape[1])
    if len(shape) > 1:
        table = read(path, transpose=transpose, label="last", drop=["1"])
        assert_array_equal(table.features[1:6], rows[1:6, 1:-1])
        assert_array_equal(table.labels, rows[:, -1].astype(str))


@pytest.mark.parametrize("group", [7, 1000])
def test_parquet_ranges_may_be_read_in_any_order_from_threads(read, tmp_path, monkeypatch, group):
    monkeypatch.setattr("isodask.readers.arrays.parquet_parts.WINDOW_BYTES", 100)
    values = np.random.default_rng(0).random((100, 3), np.float32)
    pd.DataFrame(values, columns=list("abc")).to_parquet(
        tmp_path / "x.parquet", row_group_size=group
    )
    features = read(tmp_path / "x.parquet").features
    starts = [*range(0, 100, 9), 95, 3, 60, 0]
    with ThreadPoolExecutor(3) as pool:
        for lo, block in zip(
            starts, pool.map(lambda lo: features[lo : lo + 9], starts), strict=True
        ):
            assert block.dtype == np.float32
            assert_array_equal(block, values[lo : lo + 9])
    assert_array_equal(read(tmp_path / "x.parquet", transpose=True).features[1:], values.T[1:])


def test_parquet_columns_follow_the_rules_of_tables(read, tmp_path):
    columns = {
        "id": [2, 1, 3],
        "count": pd.array([5, None, 9], "Int64"),
        "price": [Decimal("0.10"), Decimal("2.50"), Decimal("7.00")],
        "day": pd.date_range("2024-01-01", periods=3),
        "none": [np.nan] * 3,
        "kind": pd.Categorical(["a", None, "b"]),
    }
    pd.DataFrame(columns, index=[10, 50, 20]).to_parquet(tmp_path / "x.parquet")
    table = read(tmp_path / "x.parquet", label="kind")
    assert_array_equal(table.features[:], [[5, 0.1], [np.nan, 2.5], [9, 7]])
    assert table.labels.tolist() == ["a", "", "b"]
    assert list(table.set_aside.values()) == [
        "numbers the rows",
        "text",
        "empty",
        "the label",
        "an index",
    ]


def test_a_parquet_column_of_lists_is_the_matrix(read, tmp_path, points):
    pq.write_table(pa.table({"word": list("abcdefghijkl"), "v": list(points)}), tmp_path / "x.pq")
    table = read(tmp_path / "x.pq", label="word")
    assert_array_equal(table.features[3:], points[3:])
    assert table.labels[1] == "b"


def test_parquet_parts_are_read_in_numeric_order(read, tmp_path, points):
    for part, row in enumerate(points):
        pd.DataFrame([row], columns=list("abcde")).to_parquet(tmp_path / f"part.{part}.parquet")
    assert_array_equal(read(tmp_path).features[:], points)


def test_a_zarr_group_offers_its_arrays(read, tmp_path, points):
    zarr.save_group(tmp_path / "g", a=points, b=points[:, :2], y=np.arange(12) % 2)
    assert read(tmp_path / "g", key="B", label="y").features.shape == (12, 2)
    with pytest.raises(InputError, match=r"a \(12 × 5\).*--key"):
        read(tmp_path / "g")


def test_a_damaged_chunk_is_an_input_error_when_it_is_read(read, tmp_path, points):
    zarr.create_array(tmp_path / "x.zarr", data=points, chunks=(6, 5))
    (tmp_path / "x.zarr/c/1/0").write_bytes(b"damaged")
    features = read(tmp_path / "x.zarr").features
    assert_array_equal(features[:6], points[:6])
    with pytest.raises(InputError, match="damaged"):
        features[6:]


def test_a_zarr_array_stored_with_pickle_is_refused(read, tmp_path):
    from numcodecs import Pickle

    zarr.create_array(
        tmp_path / "x.zarr", shape=(3, 2), dtype="f8", filters=[Pickle()], zarr_format=2
    )
    with pytest.raises(InputError, match="pickle"):
        read(tmp_path / "x.zarr")


SCAN = """
import sys
from pathlib import Path
from isodask.readers import read_table
from isodask.settings.groups import Reading

features = read_table(Path(sys.argv[1]), Reading(drop=["2"])).features
for lo in range(0, features.shape[0], 20_000):
    features[lo : lo + 20_000]
assert not {"pandas", "scipy", "pyarrow", "zarr", "chardet"} & set(sys.modules)
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


@reads_peak_memory
@pytest.mark.parametrize("fortran", [False, True])
def test_a_large_npy_is_scanned_in_little_memory_with_numpy_alone(tmp_path, fortran):
    np.lib.format.open_memmap(tmp_path / "x.npy", "w+", "f8", (500_000, 100), fortran)  # 400 MB
    peak_kb = subprocess.check_output([sys.executable, "-c", SCAN, tmp_path / "x.npy"])
    assert int(peak_kb) < 200_000
