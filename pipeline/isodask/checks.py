"""What is wrong with a matrix of input, said with its row and column."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isodask.settings import LARGEST
from isodask.table import Columns
from isodask_stages.arrays import Array, Rows, dense, is_sparse
from isodask_stages.errors import InputError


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


def _rounding(distances: Array) -> float:
    """How far below zero rounding may leave a distance, as in 1 − cos."""
    epsilon = np.finfo(distances.dtype).eps if distances.dtype.kind == "f" else 0
    return float(max(1e-6 * distances.max(), 16 * epsilon * min(1, 1e6 * distances.max()), 0))


def first_flaw(rows: Rows, first_row: int, missing: str, metric: str) -> Flaw | None:
    values = rows.data if is_sparse(rows) else rows
    tests: list[tuple[Any, str]] = []
    if values.dtype.kind == "f" and values.size:
        low, high = float(values.min()), float(values.max())
        if not -LARGEST < low <= high < LARGEST:
            finite = np.isfinite(values)
            remedy = "it is missing or infinite. Correct it"
            if metric != "precomputed":
                remedy += ", or use --missing drop or --missing median"
            tests += [(~finite, f"{remedy}.")] if missing == "error" else []
            huge = finite & (np.abs(values, dtype=float) >= LARGEST)
            tests.append((huge, f"the limit is {LARGEST:g}. Correct it, or change its units."))
    if metric == "precomputed" and values.size:
        tests.append((values < -_rounding(values), "a distance cannot be negative."))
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


class Evidence(NamedTuple):
    """Sums over the rows of a square matrix D, which show what it holds."""

    #: uᵀ(D − Dᵀ)v for random u and v.
    skew: float
    #: The squares of all entries, and of the diagonal's.
    squares: float
    diagonal: float
    #: Counts of the entries that are not zero, and of those that are negative.
    entries: float
    negative: float
    #: Counts of the rows whose largest entry is 1, and of the different values.
    peaks_at_one: float
    values: float

    @classmethod
    def of(cls, rows: Rows, first_row: int) -> "Evidence":
        """A chunk's share."""
        u, v = np.random.default_rng(0).standard_normal((2, rows.shape[1]))
        own, rows = slice(first_row, first_row + rows.shape[0]), rows.astype(float)
        values = rows.data if is_sparse(rows) else rows.ravel()
        at_one = int(np.sum(abs(dense(rows.max(axis=1)) - 1) < 1e-5))
        return cls(
            u[own] @ (rows @ v) - v[own] @ (rows @ u),
            values @ values,
            np.sum(rows.diagonal(first_row) ** 2),
            np.sum(values != 0),
            np.sum(values < -_rounding(values)) if values.size else 0,
            at_one,
            len(np.unique(values[values > 0])) if at_one == rows.shape[0] else 0,
        )

    @property
    def symmetric(self) -> bool:
        return bool(abs(self.skew) <= 1e-5 * np.sqrt(self.squares))

    def has_zero_diagonal(self, size: int) -> bool:
        return bool(self.diagonal / size <= 1e-6 * self.squares / max(self.entries, 1))

    def suggests_distances(self, size: int) -> bool:
        plausible = size > 2 and self.entries > 0 and not self.negative
        return bool(plausible and self.symmetric and self.has_zero_diagonal(size))

    def check_distances(self, size: int, sparse: bool) -> None:
        if not self.has_zero_diagonal(size):
            raise InputError(
                "The precomputed matrix has a diagonal that is not zero, so it does not hold "
                "distances. If it holds similarities, convert them first."
            )
        if not sparse and not self.symmetric:
            raise InputError(
                "The precomputed matrix is not symmetric. Give (D + D.T) / 2, in full."
            )
        # UMAP weighs each row's nearest neighbour with 1, and the others with less.
        few = self.entries < size**2 / 2 and self.symmetric
        if few and self.peaks_at_one == size and self.values > size:
            raise not_distances("In every row the largest value is 1")


def not_distances(sign: str) -> InputError:
    return InputError(
        f"{sign}, so the precomputed matrix holds connectivities, which are large for rows that "
        "are near. Give the distances: in AnnData, those of obsp['distances']."
    )
