"""Which reader a file gets. Each imports its libraries only when it is chosen."""

import re
from importlib import import_module

from isodask.inputs.table import Columns
from isodask.readers.arrays.idx import is_idx, load_idx
from isodask.readers.base.arrays import array_source
from isodask.readers.base.files import File
from isodask.readers.base.source import Source
from isodask.readers.field.libsvm import is_libsvm, read_libsvm
from isodask.readers.field.market import BANNER, matrices_in, memory_for_market
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError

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
_SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_REFUSED = (".pkl", ".pickle", ".joblib", ".pt", ".json", ".jsonl", ".html", ".xml", ".tar")
#: The first bytes of formats that we read under another suffix.
_KNOWN = {b"\x93numpy": ".npy", b"par1\x15": ".parquet", b"matlab 5": ".mat", BANNER: ".mtx"}
_AS_TABLE = "Save the data as CSV, Parquet or .npy."
#: Formats that we do not read, by their first bytes, each with its name and what to do.
_OTHERS = {
    rb"ply\r?\nformat ": ("a PLY file", "Save its vertices as CSV or .npy."),
    rb"solid .*\r?\n\s*facet ": ("an STL mesh", "Save its vertices as CSV or .npy."),
    rb"# \.PCD |# vtk DataFile|LASF|C?OFF\r?\n\d": (
        "a point cloud or a mesh",
        "Save its points as CSV or .npy.",
    ),
    rb"\x89HDF\r\n": (
        "an HDF5 file",
        "If it is AnnData, name it .h5ad. For 10x, give the folder with matrix.mtx. Otherwise "
        "save the array as .npy or Zarr.",
    ),
    rb"CDF[\x01\x02\x05]": ("a NetCDF file", "Save the variable as Zarr or .npy."),
    rb"ARROW1|FEA1": ("an Arrow or Feather file", "Save it as Parquet."),
    rb"RD[XA][23]\n|X\n\0\0\0": ("an R data file", "Save it with write.csv."),
    rb"FCS[23]\.\d": ("a flow cytometry file", _AS_TABLE),
    rb"SQLite format 3": ("an SQLite database", _AS_TABLE),
    rb"\$FL[23]|<stata_dta>": ("an SPSS or Stata file", _AS_TABLE),
    rb"##fileformat=VCF|#NEXUS": (
        "a VCF or NEXUS file",
        "Save a table of numbers, or of distances.",
    ),
    rb"%PDF-": ("a PDF", _AS_TABLE),
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*|RIFF....WEBP": (
        "an image",
        "Give a folder with one image for each row.",
    ),
}


def _binary_reader(file: File) -> tuple[str, str] | None:
    if file.suffix in _BINARY:
        return _BINARY[file.suffix]
    if not file.path.is_dir():
        start = file.head(32)[0].lower()
        for sign, suffix in _KNOWN.items():
            if start.startswith(sign):
                return _BINARY[suffix]
        return None
    if any((file.path / name).exists() for name in ("zarr.json", ".zarray", ".zgroup")):
        return _BINARY[".zarr"]
    if matrices_in(file.path):
        return _BINARY[".mtx"]
    has_parts = any(file.path.glob("*.parquet")) or any(file.path.glob("*=*/**/*.parquet"))
    return _BINARY[".parquet"] if has_parts else _IMAGES


def _refuse_others(file: File) -> None:
    start = file.head(256)[0]
    for sign, (name, remedy) in _OTHERS.items():
        if re.match(sign, start):
            raise InputError(f"{file.path} is {name}, which isodask does not read. {remedy}")


def _read_text(file: File, reading: Reading, expected: Columns | None) -> Source:
    text = file.text(reading.encoding)
    if file.suffix == ".arff":
        from isodask.readers.field.arff import read_arff

        return read_arff(text, reading)
    if file.suffix in (".libsvm", ".svm", ".svmlight") or (
        not reading.delimiter and is_libsvm(text)
    ):
        return read_libsvm(file, text, reading, expected)
    from isodask.readers.field.counted import read_counted
    from isodask.readers.text.delimited import read_delimited

    return read_counted(text, reading) or read_delimited(text, reading, expected)


def memory_to_read(file: File) -> float:
    """An estimate in bytes, from the file's size and first lines. Streamed files need little."""
    reader = _binary_reader(file)
    if reader == _IMAGES:
        from isodask.readers.arrays.images import memory_for_images

        return memory_for_images(file)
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
    if file.suffix in _SHEETS:
        return 20 * size
    if file.suffix in _BINARY or is_idx(head):
        return 2 * size
    cells = len(re.findall(rb"[,;|\s]+", head))
    return size * (5 + 28 * cells / max(1, len(head)))


def read_source(file: File, reading: Reading, expected: Columns | None) -> Source:
    if file.suffix in _REFUSED:
        raise InputError(
            f"{file.path} is a {file.suffix} file, which isodask does not read. {_AS_TABLE}"
        )
    reader = _binary_reader(file)
    if reader:
        module, function = reader
        return getattr(import_module(f"isodask.readers.{module}"), function)(file, reading)
    if file.suffix in _SHEETS:
        from isodask.readers.text.sheets import read_sheet

        return read_sheet(file, reading, expected)
    _refuse_others(file)
    if is_idx(file.data):
        return array_source(file.path, load_idx(file), reading.transpose)
    return _read_text(file, reading, expected)
