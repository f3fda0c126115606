"""What is wrong with a matrix of input, said with its row and column."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from isodask.inputs.chunks import in_own_form
from isodask.inputs.table import Columns, Matrix
from isodask.settings.groups import LARGEST, Settings
from isodask_stages.arrays import Array, Rows, cell_of, count_in_rows, stored_values
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import SIGNED_BRAYCURTIS, Metric

_SAMPLED_ROWS = 100


@dataclass(frozen=True)
class CellNames:
    """Names cells as the user knows them."""

    columns: Columns = field(default_factory=lambda: Columns(0))
    lines: Array | None = None

    def row(self, row: int) -> str:
        if self.lines is None:
            where = f"index {row}"
        else:
            where = f"line {self.lines[row]}"
        return f"row {row + 1} ({where})"

    def column(self, column: int) -> str | int:
        """Its name, or else its position in the file, from 1."""
        if self.columns.names:
            return str(self.columns.names[column])
        if self.columns.positions:
            return self.columns.positions[column] + 1
        return column + 1

    def cell(self, row: int, column: int) -> str:
        return f"{self.row(row)}, column {self.column(column)!r}"


@dataclass(frozen=True)
class BadCell:
    """The first bad cell of a chunk, with its row counted in the whole input."""

    row: int
    column: int
    value: float
    problem: str

    def error(self, cell_names: CellNames) -> InputError:
        value = "NaN"
        if not np.isnan(self.value):
            value = f"{self.value:g}"
        return InputError(
            f"The value at {cell_names.cell(self.row, self.column)} is {value}: {self.problem}"
        )


def rounding_below_zero(distances: Array) -> float:
    """How far below zero rounding may leave a distance, as in 1 − cos."""
    epsilon = 0
    if distances.dtype.kind == "f":
        epsilon = np.finfo(distances.dtype).eps
    longest = np.fmax.reduce(distances, axis=None)  # Some may be missing.
    return float(max(1e-6 * longest, 16 * epsilon * min(1, 1e6 * longest), 0))


def _other_remedy(metric: Metric) -> str:
    """For a missing value."""
    if not metric.is_precomputed:
        return f", or use {opt.missing('drop')} or {opt.missing('median')}"
    if metric.allows_gaps:
        return ""
    return f", or leave it out with {opt.method('stress-mds')} or {opt.method('nmds')}"


def first_bad_cell(rows: Rows, first_row: int, missing: str, settings: Settings) -> BadCell | None:
    """The first value in a chunk that is missing, too large, or not of the kind that is needed."""
    values = stored_values(rows)
    metric = settings.distance
    tests: list[tuple[Array, str]] = []
    if values.dtype.kind == "f" and values.size:
        low, high = float(values.min()), float(values.max())
        if not -LARGEST < low <= high < LARGEST:
            finite = np.isfinite(values)
            remedy = f"it is missing or infinite. Correct it{_other_remedy(metric)}"
            if metric.allows_nan:
                refused = np.isinf(values)
            else:
                refused = ~finite
            if missing == "error":
                tests.append((refused, f"{remedy}."))
            huge = finite & (np.abs(values, dtype=float) >= LARGEST)
            tests.append((huge, f"the limit is {LARGEST:g}. Correct it, or change its units."))
    if metric.is_precomputed and values.size:
        tests.append((values < -rounding_below_zero(values), "a distance cannot be negative."))
    if settings.normalize in ("counts", "hellinger", "clr"):
        remedy = "cannot be negative. Give the raw counts, or leave it out."
        negative = (values < 0) & np.isfinite(values)
        tests.append((negative, f"a count for {opt.normalize(settings.normalize)} {remedy}"))
    if metric.takes_abundances:
        remedy = "Give the counts or shares, or use another metric"
        if metric.name == "braycurtis":
            remedy += f", such as {opt.metric(SIGNED_BRAYCURTIS)}"
        problem = f"{opt.metric(metric.name)} compares abundances, which cannot be negative."
        tests.append(((values < 0) & np.isfinite(values), f"{problem} {remedy}."))
    if metric.is_spherical:
        # float32 rounds the poles' latitude up. Degrees get a message of their own.
        beyond_the_poles = (np.abs(values) > np.pi / 2 + 1e-4) & (np.abs(values) <= 2 * np.pi)
        beyond_the_poles[:, 1:] = False
        remedy = "Give the latitude first and the longitude second, both in radians."
        tests.append((beyond_the_poles, f"a latitude cannot be beyond π/2. {remedy}"))
    for bad, problem in tests:
        if bad.any():
            at = int(bad.argmax())
            row, column = cell_of(rows, at)
            return BadCell(first_row + row, column, float(values.flat[at]), problem)
    return None


def missing_cells(rows: Rows) -> Array:
    """How many of each row's values are not finite."""
    return count_in_rows(rows, ~np.isfinite(stored_values(rows)))


def complete_rows(rows: Rows) -> Array:
    return missing_cells(rows) == 0


def usable_rows(rows: Rows, missing: str) -> Array:
    """Whether each row gets coordinates. One that is all medians would be no sample."""
    if missing == "drop":
        return complete_rows(rows)
    if missing == "median":
        return missing_cells(rows) < rows.shape[1]
    return np.ones(rows.shape[0], bool)


def check_not_logged(anndata: Any, matrix: Matrix, settings: Settings) -> None:
    """scanpy marks an AnnData whose counts it has replaced by their logarithms. The mark stays when
    the counts are put back, so it is believed only of values that are not whole."""
    if settings.normalize not in ("counts", "clr") or "log1p" not in getattr(anndata, "uns", ()):
        return
    first_rows = in_own_form(matrix[:_SAMPLED_ROWS])
    values = stored_values(first_rows)
    if (values[np.isfinite(values)] % 1).any():
        raise InputError(
            f"{opt.normalize(settings.normalize)} takes raw counts, and these values are "
            "logarithms already: the AnnData has uns['log1p']. Leave it out, or give the layer "
            "that has the counts."
        )
