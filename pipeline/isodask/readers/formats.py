"""Which reader a file gets. Each imports its libraries only when it is chosen."""

import re
from importlib import import_module

from isodask.inputs.table import Columns
from isodask.readers.arrays.idx import is_idx, load_idx
from isodask.readers.base.arrays import read_array
from isodask.readers.base.files import File
from isodask.readers.base.source import Source
from isodask.readers.field.libsvm import is_libsvm, read_libsvm
from isodask.readers.field.market import BANNER, matrices_in, memory_for_market
from isodask.readers.other_formats import refuse_by_content, refuse_by_name
from isodask.settings.groups import Reading

#: Suffix → module and function, for the formats that hold typed arrays.
_BINARY = {
    ".npy": ("arrays.npy", "read_npy"),
    ".npz": ("arrays.npy", "read_npz"),
    ".zarr": ("arrays.zarr_arrays", "read_zarr"),
    ".parquet": ("arrays.parquet", "read_parquet"),
    ".pq": ("arrays.parquet", "read_parquet"),
    ".mat": ("arrays.matlab", "read_mat"),
    ".h5ad": ("field.h5ad", "read_h5ad"),
    ".mtx": ("field.market", "read_market"),
}
_IMAGES = "arrays.images", "read_images"
_ONE_IMAGE = "arrays.images", "read_one_image"
SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: The first bytes of formats that we read under another suffix.
_KNOWN = {b"\x93numpy": ".npy", b"par1\x15": ".parquet", b"matlab 5": ".mat", BANNER: ".mtx"}
_SERIES_MATRIX = re.compile(r'(?mi)^"?!series_matrix_table_begin')
_SIMULATION = re.compile(r"(?:(?:#.*)?\n)*?(?:#! FIELDS |@\s+(?:title|xaxis|TYPE)\b)")


def _binary_reader(file: File) -> tuple[str, str] | None:
    if file.suffix in _BINARY:
        return _BINARY[file.suffix]
    if not file.path.is_dir():
        start = file.start.lower()
        for sign, suffix in _KNOWN.items():
            if start.startswith(sign):
                return _BINARY[suffix]
        return _ONE_IMAGE if file.is_image else None
    if any((file.path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return _BINARY[".zarr"]
    if matrices_in(file.path):
        return _BINARY[".mtx"]
    has_parts = any(file.path.glob("*.parquet")) or any(file.path.glob("*=*/**/*.parquet"))
    return _BINARY[".parquet"] if has_parts else _IMAGES


def is_json_lines(file: File, text: str) -> bool:
    return file.suffix in (".jsonl", ".ndjson") or text.startswith('{"')


def is_plain_text(file: File) -> bool:
    """Whether it is to be parsed as delimited text or as JSON Lines, if it is a table."""
    return not (_binary_reader(file) or file.suffix in (*SHEETS, ".arff"))


def _read_text(file: File, reading: Reading, expected: Columns | None) -> Source:
    from isodask.readers.field.counted import read_counted
    from isodask.readers.field.geo import read_series_matrix
    from isodask.readers.field.simulations import read_simulation
    from isodask.readers.text.delimited import read_delimited
    from isodask.readers.text.json_lines import read_json_lines

    text = file.text(reading.encoding)
    if file.suffix == ".arff":
        from isodask.readers.field.arff import read_arff

        return read_arff(text, reading)
    if is_json_lines(file, text):
        return read_json_lines(text, reading, expected)
    if file.suffix in (".libsvm", ".svm", ".svmlight") or (
        not reading.delimiter and is_libsvm(text)
    ):
        return read_libsvm(file, text, reading, expected)
    if text.lstrip('\n"').startswith("!") and _SERIES_MATRIX.search(text):
        return read_series_matrix(text, reading, expected)
    if _SIMULATION.match(text):
        return read_simulation(text, reading)
    return read_counted(text, reading) or read_delimited(text, reading, expected)


def memory_to_read(file: File) -> float:
    """An estimate in bytes, from the file's size and first lines. Streamed files need little."""
    reader = _binary_reader(file)
    if reader == _IMAGES:
        from isodask.readers.arrays.images import memory_for_images

        return memory_for_images(file)
    if reader == _ONE_IMAGE:
        from isodask.readers.arrays.images import memory_for_one_image

        return memory_for_one_image(file)
    if reader == _BINARY[".mtx"]:
        return memory_for_market(file)
    if file.suffix == ".h5ad":
        from isodask.readers.field.h5ad import unpacked_size

        return 1.3 * unpacked_size(file)
    if file.path.is_dir() or (file.suffix in (".npy", ".parquet", ".pq") and not file.packed):
        return 0
    head, size = file.head(2**18)
    if file.suffix == ".npz":
        size = file.check_archive()
    if file.suffix in SHEETS:
        return 20 * size
    if file.suffix in _BINARY or is_idx(head):
        return 2 * size
    cells = len(re.findall(rb"[,;|\s]+", head))
    copies = 8 if head.startswith(b"{") else 5  # JSON is made into cells of text first.
    return size * (copies + 28 * cells / max(1, len(head)))


def read_source(file: File, reading: Reading, expected: Columns | None) -> Source:
    refuse_by_name(file)
    reader = _binary_reader(file)
    if reader == _BINARY[".parquet"]:
        from isodask.readers.arrays.parquet import read_parquet

        return read_parquet(file, reading, expected)
    if reader:
        module, function = reader
        return getattr(import_module(f"isodask.readers.{module}"), function)(file, reading)
    if file.suffix in SHEETS:
        from isodask.readers.text.sheets import read_sheet

        return read_sheet(file, reading, expected)
    refuse_by_content(file)
    if is_idx(file.data):
        return read_array(file.path, load_idx(file), reading)
    return _read_text(file, reading, expected)
