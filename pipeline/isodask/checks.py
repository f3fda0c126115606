"""What is wrong with a matrix of input, said with its row and column."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isodask.table import Columns
from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.errors import InputError

#: Squares of larger values, summed over many rows, would overflow float64.
LARGEST = 1e140


@dataclass(frozen=True)
class Places:
    """Names cells as the user knows them."""

    columns: Columns = field(default_factory=lambda: Columns(0))
    lines: Array | None = None

    def row(self, row: int) -> str:
        where = f"index {row}" if self.lines is None else f"line {self.lines[row]}"
        return f"row {row + 1} ({where})"

    def cell(self, row: int, column: int) -> str:
        if self.columns.names:
            return f"{self.row(row)}, column {self.columns.names[column]!r}"
        position = self.columns.positions[column] if self.columns.positions else column
        return f"{self.row(row)}, column {position + 1}"


@dataclass(frozen=True)
class Flaw:
    """The first bad cell of a chunk, with its row counted in the whole input."""

    row: int
    column: int
    value: float
    problem: str

    def error(self, places: Places) -> InputError:
        value = "NaN" if np.isnan(self.value) else f"{self.value:g}"
        return InputError(
            f"The value at {places.cell(self.row, self.column)} is {value}: {self.problem}"
        )


def first_flaw(rows: Rows, first_row: int, missing: str, metric: str) -> Flaw | None:
    values = rows.data if is_sparse(rows) else rows
    tests: list[tuple[Any, str]] = []
    if values.dtype.kind == "f" and values.size:
        low, high = float(values.min()), float(values.max())
        if not -LARGEST < low <= high < LARGEST:
            finite = np.isfinite(values)
            remedy = "it is missing or infinite. Correct it"
            if metric != "precomputed":
                remedy += ", or use --missing drop or --missing median (in Python, an imputer)"
            tests += [(~finite, f"{remedy}.")] if missing == "error" else []
            huge = finite & (np.abs(values, dtype=float) >= LARGEST)
            tests.append((huge, f"the limit is {LARGEST:g}. Correct it, or change its units."))
    if metric == "precomputed":
        tests.append((values < 0, "a distance cannot be negative."))
    for bad, problem in tests:
        if bad.any():
            at = int(bad.argmax())
            if is_sparse(rows):
                row, column = np.searchsorted(rows.indptr, at, "right") - 1, rows.indices[at]
            else:
                row, column = divmod(at, rows.shape[1])
            return Flaw(first_row + int(row), int(column), float(values.flat[at]), problem)
    return None


def complete_rows(rows: Rows) -> Array:
    """Whether each row has only finite values."""
    if not is_sparse(rows):
        return np.isfinite(rows).all(axis=1)
    holes = np.r_[0, np.cumsum(~np.isfinite(rows.data))]
    return holes[rows.indptr[1:]] == holes[rows.indptr[:-1]]


def matrix_evidence(rows: Array, first_row: int) -> Array:
    """A chunk's share of uᵀ(D − Dᵀ)v for random u and v, of ‖D‖², and of its diagonal's."""
    u, v = np.random.default_rng(0).standard_normal((2, rows.shape[1]))
    own, rows = slice(first_row, first_row + len(rows)), rows.astype(float)
    skew = u[own] @ rows @ v - v[own] @ rows @ u
    return np.array([skew, np.sum(rows**2), np.sum(rows.diagonal(first_row) ** 2)])


def check_distance_matrix(evidence: Array, size: int) -> None:
    skew, squares, diagonal = evidence
    if diagonal * size > 1e-6 * squares:
        raise InputError(
            "The precomputed matrix has a diagonal that is not zero, so it does not hold "
            "distances. If it holds similarities, convert them first."
        )
    if abs(skew) > 1e-5 * np.sqrt(squares):
        raise InputError("The precomputed matrix is not symmetric. Give (D + D.T) / 2, in full.")
