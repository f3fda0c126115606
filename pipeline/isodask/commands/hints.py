"""Notes on a table that suggest an option: a column in other units, and counts of unequal depth."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from isodask.inputs.chunks import in_own_form
from isodask.inputs.table import Table
from isodask.settings.groups import Settings
from isodask_stages.arrays import stored_values

_WINDOWS, _WINDOW_VALUES, _FEWEST_COUNTED = 8, 2**18, 10
#: Totals are very unequal if the 95th percentile is this many times the 5th.
_UNEQUAL = 3


def hints(table: Table, settings: Settings, largest: Mapping[str, Any] | None) -> list[str]:
    """`largest` is the summary's `largest_column`."""
    return _column_hint(table, settings, largest) + _depth_hint(table, settings)


def _column_hint(table: Table, settings: Settings, largest: Mapping[str, Any] | None) -> list[str]:
    metric, count = settings.distance, table.columns.count
    if metric.is_weighted or not metric.follows_units or settings.algorithm.discriminates:
        return []
    dominant_share = 0.9 if count < 4 else 0.6
    if not largest or count < 2 or largest["share"] < dominant_share:
        return []
    hint = (
        f"Column {largest['feature']!r} holds {largest['share']:.0%} of the variance, so it "
        "decides the distances. If it is no measurement, leave it out with --drop."
    )
    if not metric.compares:
        hint += " If the columns have different units, use --scale standard."
    return [hint]


def _depth_hint(table: Table, settings: Settings) -> list[str]:
    """Judged on some stretches of the rows. Pixels are whole numbers too, and end at 255."""
    matrix = table.features
    rows, features = matrix.shape
    if settings.normalize != "none" or not settings.distance.follows_depth:
        return []
    if table.image_shape or features < _FEWEST_COUNTED:
        return []
    step = math.ceil(rows / _WINDOWS)
    window = min(step, max(8, _WINDOW_VALUES // features))
    totals, most = [], 0
    for first in range(0, rows, step):
        part = in_own_form(matrix[first : first + window])
        values = stored_values(part)
        if not (np.isfinite(values).all() and (values >= 0).all()) or (values % 1).any():
            return []
        totals.append(part.sum(axis=1, dtype=float))
        most = max(most, values.max(initial=0))
    low, high = np.quantile(np.concatenate(totals), [0.05, 0.95])
    if most in (1, 255) or high <= _UNEQUAL * low:
        return []
    return [
        f"The values look like counts, and most rows' totals lie between {low:,.0f} and "
        f"{high:,.0f}. Such rows embed as rays, ordered by their depth. Use --normalize counts, "
        "or for species --normalize hellinger."
    ]
