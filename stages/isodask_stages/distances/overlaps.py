"""Sums and maxima over the entries of each row, against 32 other rows at once.

The 32 lie side by side in a table, which has a line for each column that any of them fills. So the
time follows the entries of one side alone, and dense and sparse rows give the very same bits.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, ceil_div
from isodask_stages.distances.entries import Entries
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    empty_lanes,
    gap,
    greatest,
    least,
    load,
    logarithm,
    minus,
    over,
    plus,
    splat,
    store,
    times,
)

#: What `compare_rows` gives for two rows a and b.
#: Σ min(a, b), of values that are not negative.
SHARED = 0
#: max |a − b| over the columns that a fills.
LARGEST_GAP = 1
#: Σ a log(a / m) + b log(b / m), where m is their mean, for rows that add up to 1.
DIVERGENCE = 2
#: It stands in for zero where a logarithm is taken.
_TINY = 1e-300


class _Table(NamedTuple):
    #: Each column's line. Line 0 is all zeros, and stands for every column that is empty.
    lines: Array
    values: Array
    #: 1 × 32: the rows' sums.
    totals: Array


def compare_rows(left: Entries, right: Entries, features: int, how: int) -> Array:
    """left × right."""
    lines = min(features, LANES * int(np.diff(right.starts).max(initial=0))) + 1
    table = _Table(np.zeros(features, np.uint32), empty_lanes(lines, float), empty_lanes(1, float))
    out = np.empty((left.row_count, LANES * ceil_div(right.row_count, LANES)))
    _compare(left, right, how, table, out)
    return out[:, : right.row_count]


@kernel
def _compare(left: Entries, right: Entries, how: int, table: _Table, out: Array) -> int:
    for first in range(0, out.shape[1], LANES):
        stop = min(first + LANES, len(right.starts) - 1)
        _fill(table, right, first, stop)
        for row in range(len(out)):
            own = slice(left.starts[row], left.starts[row + 1])
            columns, values = left.columns[own], left.values[own]
            if how == SHARED:
                store(out, row, first, _shared(columns, values, table))
            elif how == LARGEST_GAP:
                store(out, row, first, _largest_gap(columns, values, table))
            else:
                store(out, row, first, _divergence(columns, values, table))
        for at in range(right.starts[first], right.starts[stop]):
            table.lines[right.columns[at]] = 0
    return 0


@helper
def _fill(table: _Table, rows: Entries, first: int, stop: int) -> None:
    zeros = splat(0.0, table.values)
    store(table.values, 0, 0, zeros)
    store(table.totals, 0, 0, zeros)
    used = 0
    for row in range(first, stop):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.columns[at]
            if not table.lines[column]:
                used += 1
                table.lines[column] = used
                store(table.values, used, 0, zeros)
            table.values[table.lines[column], row - first] = rows.values[at]
            table.totals[0, row - first] += rows.values[at]


@helper
def _others(table: _Table, column: int) -> Array:
    return load(table.values, table.lines[np.uint32(column)], 0)  # Unsigned indices never wrap.


@helper
def _shared(columns: Array, values: Array, table: _Table) -> Array:
    shared = splat(0.0, values)
    for at in range(len(values)):
        shared = plus(shared, least(splat(values[at], values), _others(table, columns[at])))
    return shared


@helper
def _largest_gap(columns: Array, values: Array, table: _Table) -> Array:
    largest = splat(0.0, values)
    for at in range(len(values)):
        largest = greatest(largest, gap(splat(values[at], values), _others(table, columns[at])))
    return largest


@helper
def _divergence(columns: Array, values: Array, table: _Table) -> Array:
    """A value whose column the other row leaves empty adds itself times log 2. Those are summed
    apart, so that two rows give the same bits in either order."""
    tiny = splat(_TINY, values)
    divergence = own_in_common = others_in_common = splat(0.0, values)
    own_total = 0.0
    for at in range(len(values)):
        if values[at] == 0:
            continue
        own = splat(values[at], values)
        others = _others(table, columns[at])
        mean = times(plus(own, others), splat(0.5, values))
        own_term = times(own, logarithm(over(own, mean)))
        others_term = times(others, logarithm(over(greatest(others, tiny), mean)))
        is_common = least(times(others, splat(1 / _TINY, values)), splat(1.0, values))  # 0 or 1.
        divergence = plus(divergence, times(is_common, plus(own_term, others_term)))
        own_in_common = plus(own_in_common, times(is_common, own))
        others_in_common = plus(others_in_common, others)
        own_total += values[at]
    own_alone = minus(splat(own_total, values), own_in_common)
    others_alone = minus(load(table.totals, 0, 0), others_in_common)
    return plus(divergence, times(plus(own_alone, others_alone), splat(np.log(2.0), values)))
