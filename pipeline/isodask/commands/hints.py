"""Notes on a table that suggest an option: a column in other units, and counts of unequal depth."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from isodask.inputs.chunks import conform
from isodask.inputs.table import Table
from isodask.settings.groups import Settings
from isodask_stages.arrays import is_sparse

_WINDOWS, _WINDOW_VALUES, _FEWEST_COUNTED = 8, 2**18, 10
#: Totals are very unequal if the 95th percentile is this many times the 5th.
_UNEQUAL = 3
_IGNORING_DEPTH = "cosine", "correlation", "jensenshannon", "hamming"


def hints(table: Table, settings: Settings, largest: Mapping[str, Any] | None) -> list[str]:
    """`largest` is the summary's `largest_column`."""
    return _column_hint(table, settings, largest) + _depth_hint(table, settings)


def _column_hint(table: Table, settings: Settings, largest: Mapping[str, Any] | None) -> list[str]:
    metric, count = settings.distance, table.columns.count
    has_own_units = metric.is_weighted or metric.name in ("hamming", "haversine", "canberra")
    if not largest or count < 2 or has_own_units or settings.algorithm.discriminates:
        return []
    if largest["share"] < (0.9 if count < 4 else 0.6) or "present" in str(metric.row_map):
        return []
    remedy = (
        "" if metric.compares else " If the columns have different units, use --scale standard."
    )
    return [
        f"Column {largest['feature']!r} holds {largest['share']:.0%} of the variance, so it "
        f"decides the distances. If it is no measurement, leave it out with --drop.{remedy}"
    ]


def _depth_hint(table: Table, settings: Settings) -> list[str]:
    """Judged on some stretches of the rows. Pixels are whole numbers too, and end at 255."""
    metric, matrix = settings.distance, table.features
    ignores_depth = metric.name in _IGNORING_DEPTH or "present" in str(metric.row_map)
    rows, features = matrix.shape
    if settings.normalize != "none" or ignores_depth or metric.is_precomputed or table.image_shape:
        return []
    if features < _FEWEST_COUNTED:
        return []
    step, totals, most = -(-rows // _WINDOWS), list[Any](), 0
    for first in range(0, rows, step):
        part = conform(
            matrix[first : first + min(step, max(8, _WINDOW_VALUES // features))], is_sparse(matrix)
        )
        values = part.data if is_sparse(part) else part
        if not (np.isfinite(values).all() and (values >= 0).all()) or (values % 1).any():
            return []
        totals, most = [*totals, part.sum(axis=1, dtype=float)], max(most, values.max(initial=0))
    low, high = np.quantile(np.concatenate(totals), [0.05, 0.95])
    if most in (1, 255) or high <= _UNEQUAL * low:
        return []
    return [
        f"The values look like counts, and most rows' totals lie between {low:,.0f} and "
        f"{high:,.0f}. Such rows embed as rays, ordered by their depth. Use --normalize counts, "
        "or for species --normalize hellinger."
    ]
