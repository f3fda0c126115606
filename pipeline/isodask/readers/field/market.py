"""Matrix Market, read by SciPy, and the folders of it that 10x Genomics' Cell Ranger writes."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from isodask.inputs.table import Column
from isodask.readers.base.arrays import array_source
from isodask.readers.base.files import File
from isodask.readers.base.limits import check_bytes, check_shape
from isodask.readers.base.names import distinct_names, listing
from isodask.readers.base.source import INDEX, Source
from isodask.settings.groups import Reading
from isodask_stages.arrays import is_sparse
from isodask_stages.errors import InputError, opt, spell

BANNER = b"%%matrixmarket"
_EXPRESSION = "Gene Expression"
_IN_NUMBERS = b"0123456789+-.eE \t\r\n" + b"nan NAN infinity INFINITY"


def matrices_in(folder: Path) -> list[Path]:
    """GEO puts a sample's name before each of the three files."""
    return sorted(p for p in folder.iterdir() if re.fullmatch(r"(?i)[^.].*\.mtx(\.gz)?", p.name))


def _matrix_file(file: File) -> File:
    if not file.path.is_dir():
        return file
    found = matrices_in(file.path)
    if len(found) > 1:
        raise InputError(
            f"{file.path} holds several matrices: {listing(path.name for path in found)}. Give "
            "each sample a folder of its own."
        )
    return File(found[0])


def _claimed(file: File) -> tuple[int, int, int]:
    """Rows, columns and entries, from the header."""
    from scipy.io import mminfo

    with file.stream() as stream:
        rows, columns, entries, layout, _, symmetry = mminfo(io.BytesIO(stream.read(2**20)))
    check_shape((rows, columns))
    if layout == "coordinate" and symmetry != "general":
        entries *= 2
    check_bytes(str(file.path), 8 * (entries + rows + columns), file.path.stat().st_size)
    return rows, columns, entries


def memory_for_market(file: File) -> float:
    """Its entries as SciPy reads them, and again by rows."""
    rows, columns, entries = _claimed(_matrix_file(file))
    return 28.0 * entries + 8 * (rows + columns)


class _CheckedText(io.RawIOBase):
    """The file as SciPy can safely read it. It crashes on a NUL and on a last line with no end, and
    silently cuts a value short where it meets another character: `7,5`, or the integer `1e5`."""

    def __init__(self, path: Path, stream: IO[bytes]) -> None:
        self.path, self.stream = path, stream
        self.pending = re.sub(rb"(?i)(unsigned-)?integer", b"real", stream.readline())

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        lines = b""
        if not self.pending:
            lines = self.stream.read(2**16) + self.stream.readline()
        if lines:
            self.pending = lines
            if b"%" in lines:
                self.pending = re.sub(rb"%.*", b"", lines)
            if not self.pending.endswith(b"\n"):
                self.pending += b"\n"
            stray = self.pending.translate(None, _IN_NUMBERS)
            if stray:
                raise InputError(
                    f"{self.path} has {chr(stray[0])!r} among its numbers. Matrix Market takes "
                    "plain numbers with a decimal point, between blanks. Save it again."
                )
        count = min(len(buffer), len(self.pending))
        buffer[:count] = self.pending[:count]
        self.pending = self.pending[count:]
        return count


def _load(file: File) -> Any:
    """Counts take half the memory as int32."""
    from scipy.io import mmread

    _claimed(file)
    with file.stream() as stream:
        matrix = mmread(io.BufferedReader(_CheckedText(file.path, stream), 2**17), spmatrix=False)
    if is_sparse(matrix) and matrix.dtype.kind == "f":
        if np.abs(matrix.data).sum() >= 2**31:  # The entries of one cell could overflow later.
            matrix.sum_duplicates()
        with np.errstate(invalid="ignore"):
            whole = matrix.data.astype(np.int32)
        if (whole == matrix.data).all():
            matrix.data = whole
    return matrix


def _listed(matrix: Path, names: str, count: int) -> list[list[str]] | None:
    """The lines of the file beside the matrix that names its rows or its columns."""
    prefix = re.escape(matrix.name.lower().rpartition("matrix.mtx")[0])
    for path in sorted(matrix.parent.iterdir()):
        if re.fullmatch(rf"{prefix}({names})\.tsv(\.gz)?", path.name.lower()):
            lines = [line.split("\t") for line in File(path).text(None).splitlines() if line]
            if len(lines) != count:
                raise InputError(
                    f"{path} has {len(lines):,} lines, and {matrix} needs {count:,}. Give the "
                    "three files of one run."
                )
            return lines
    return None


def read_market(file: File, reading: Reading) -> Source:
    """A 10x matrix has a gene in each row. Its folder is read with a cell in each."""
    own = _matrix_file(file)
    is_folder = file.path.is_dir()
    matrix = _load(own)
    genes = _listed(own.path, "features|genes", matrix.shape[0])
    cells = _listed(own.path, "barcodes", matrix.shape[1])
    if not (genes and cells):
        if is_folder:
            raise InputError(
                f"{file.path} lacks barcodes.tsv, or features.tsv or genes.tsv. Add them, or give "
                f"{own.path} itself."
            )
        return array_source(own.path, matrix, reading.transpose)
    notes = []
    kinds = [gene[2] if len(gene) > 2 else _EXPRESSION for gene in genes]
    others = sorted(set(kinds) - {_EXPRESSION})
    if _EXPRESSION in kinds and others:
        kept = np.flatnonzero(np.array(kinds) == _EXPRESSION)
        matrix = matrix.tocsr()[kept]
        genes = [genes[at] for at in kept]
        notes.append(f"Left out the {len(kinds) - len(kept):,} features of {listing(others)}.")
    rows = [cell[0] for cell in cells]
    columns = [gene[:2][-1] for gene in genes]
    by_cell = is_folder != reading.transpose
    if not by_cell:
        rows, columns = columns, rows
        if is_folder:
            remedy = f"leave out {opt.transpose}"
        else:
            remedy = "give its folder"
        notes.append(spell(f"Each row is a gene. To embed the cells, {remedy}."))
    source = array_source(own.path, matrix, by_cell)
    source = replace(source, names=distinct_names(columns), notes=tuple(notes), has_genes=True)
    return source.with_column("name", Column(np.array(rows, object)), INDEX)
