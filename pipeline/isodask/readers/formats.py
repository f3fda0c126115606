"""Which reader a file gets. Each imports its libraries only when it is chosen."""

import re
from importlib import import_module
from pathlib import Path

from isodask.inputs.table import Columns
from isodask.readers.arrays import array_source
from isodask.readers.files import File, readable
from isodask.readers.idx import is_idx, load_idx
from isodask.readers.libsvm import is_libsvm, read_libsvm
from isodask.readers.source import Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError

#: Suffix → module and function, for the formats that hold typed arrays.
_BINARY = {
    ".npy": ("npy", "read_npy"),
    ".npz": ("npy", "read_npz"),
    ".zarr": ("zarr_arrays", "read_zarr"),
    ".parquet": ("parquet", "read_parquet"),
    ".pq": ("parquet", "read_parquet"),
    ".mat": ("matlab", "read_mat"),
    ".h5ad": ("h5ad", "read_h5ad"),
}
_IMAGES = "images", "read_images"
_SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_REFUSED = (".pkl", ".pickle", ".joblib", ".pt", ".json", ".jsonl", ".html", ".xml", ".tar")


def _binary_reader(file: File) -> tuple[str, str] | None:
    if file.suffix in _BINARY or not file.path.is_dir():
        return _BINARY.get(file.suffix)
    if any((file.path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return _BINARY[".zarr"]
    return _BINARY[".parquet"] if any(file.path.glob("*.parquet")) else _IMAGES


def _read_text(file: File, reading: Reading, expected: Columns | None) -> Source:
    text = file.text(reading.encoding)
    if file.suffix == ".arff":
        from isodask.readers.arff import read_arff

        return read_arff(text, reading)
    if file.suffix in (".libsvm", ".svm", ".svmlight") or (
        not reading.delimiter and is_libsvm(text)
    ):
        return read_libsvm(file, text, reading, expected)
    from isodask.readers.delimited import read_delimited

    return read_delimited(text, reading, expected)


def memory_to_read(path: Path) -> float:
    """An estimate in bytes, from the file's size and first lines. Streamed files need little."""
    with readable(path):
        file = File(path)
        if _binary_reader(file) == _IMAGES:
            from isodask.readers.images import memory_for_images

            return memory_for_images(path)
        if path.is_dir() or (file.suffix in (".npy", ".parquet", ".pq") and not file.packed):
            return 0
        head, size = file.head(2**18)
        if file.suffix == ".npz":
            size = file.check_archive()
        if file.suffix in (*_BINARY, *_SHEETS) or is_idx(head):
            return size * (20.0 if file.suffix in _SHEETS else 2.0)
        cells = len(re.findall(rb"[,;|\s]+", head))
        return size * (5 + 28 * cells / max(1, len(head)))


def read_source(file: File, reading: Reading, expected: Columns | None) -> Source:
    if file.suffix in _REFUSED:
        raise InputError(
            f"{file.path} is a {file.suffix} file, which isodask does not read. "
            "Save the data as CSV, Parquet or .npy."
        )
    if reader := _binary_reader(file):
        module, function = reader
        return getattr(import_module(f"isodask.readers.{module}"), function)(file, reading)
    if file.suffix in _SHEETS:
        from isodask.readers.sheets import read_sheet

        return read_sheet(file, reading, expected)
    if is_idx(file.data):
        return array_source(file.path, load_idx(file), reading.transpose)
    return _read_text(file, reading, expected)
