"""Formats that we do not read. Each is refused by its name, with what to do."""

import re

from isodask.readers.base.files import File
from isodask_stages.errors import InputError

_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".json", ".html", ".xml", ".tar")
_AS_TABLE = "Save the data as CSV, Parquet or .npy."
_BIOM = "a BIOM table", "Convert it with `biom convert --to-tsv`."
#: By a file that their folders hold beside the Parquet parts.
_VERSIONED_TABLES = {
    "_delta_log/*": "a Delta table",
    "metadata/*.metadata.json": "an Iceberg table",
    ".hoodie/*": "a Hudi table",
}
#: By their first bytes.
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
    rb"\^(DATABASE|DATASET|SERIES|PLATFORM|SAMPLE) ?=": (
        "a SOFT file of GEO",
        "Give the study's series matrix file.",
    ),
    rb'(?s)\s*\{.*("Biological Observation Matrix|"matrix_type"|"rows":\s*\[\s*\{\s*"id")': _BIOM,
    rb"%PDF-": ("a PDF", _AS_TABLE),
}


def _refusal(file: File, name: str, remedy: str) -> InputError:
    return InputError(f"{file.path} is {name}, which isodask does not read. {remedy}")


def refuse_by_name(file: File) -> None:
    """By a file's suffix, or by what a folder holds."""
    if file.suffix == ".biom":
        raise _refusal(file, *_BIOM)
    if file.suffix in _SUFFIXES:
        refuse_by_content(file)  # That may name it better.
        raise _refusal(file, f"a {file.suffix} file", _AS_TABLE)
    for pattern, name in _VERSIONED_TABLES.items():
        if any(file.path.glob(pattern)):
            remedy = "Its folder keeps removed rows too. Export it as one Parquet file."
            raise _refusal(file, name, remedy)


def refuse_by_content(file: File) -> None:
    for sign, (name, remedy) in _OTHERS.items():
        if re.match(sign, file.start):
            raise _refusal(file, name, remedy)
