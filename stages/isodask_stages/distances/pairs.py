"""Exact reduced distances between chosen pairs of rows."""

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances.entries import Entries
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    below,
    gap,
    least,
    load_as,
    minus,
    plus,
    splat,
    store,
    times,
)

#: A little above the distances whose squares underflow. No bound tells smaller ones apart.
SMALLEST = 1e-140


@helper
def term(step: float, power: int) -> float:
    return step * step if power == 2 else abs(step)


def pair_distances(left: Rows, i: Array, right: Rows, j: Array, power: int) -> Array:
    """Reduced distances from left[i] to right[j], from differences, so that nothing cancels.

    Column c is added into sum number c mod 32, and then those are added in order. So dense and
    sparse rows give the very same bits on any processor, and break their ties alike.

    Two rows with no filled column in common get the sum of their two distances from the origin.
    Among sparse rows most pairs are such, and a search then need not measure each.
    """
    out, sums = np.empty(len(i)), np.zeros((1, LANES))
    pairs = np.ascontiguousarray(i, np.int32), np.ascontiguousarray(j, np.int32)
    if is_sparse(left):
        _sparse_pairs(Entries.of(left), Entries.of(right), pairs, power, sums, out)
    else:
        left, right = np.ascontiguousarray(left, float), np.ascontiguousarray(right, float)
        _dense_pairs(left, right, pairs, power, sums, out)
    return out


@helper
def _collect(sums: Array, used: int) -> float:
    """Add up the partial sums, and clear them for the next pair."""
    total = 0.0
    for lane in range(used):
        total += sums[0, lane]
        sums[0, lane] = 0
    return total


@kernel
def _dense_pairs(
    left: Array, right: Array, pairs: tuple[Array, Array], power: int, sums: Array, out: Array
) -> int:
    for pair in range(len(out)):
        out[pair] = dense_distance(left, pairs[0][pair], right, pairs[1][pair], power, sums)
    return 0


@helper
def dense_distance(left: Array, i: int, right: Array, j: int, power: int, sums: Array) -> float:
    """One of `pair_distances`, for rows in float32 or float64. `sums` is 1 × 32 zeros."""
    features = left.shape[1]
    if not _dense_overlap(left, i, right, j, sums):
        return _from_origin(left, i, power, sums) + _from_origin(right, j, power, sums)
    if features <= LANES:
        total = 0.0
        for column in range(features):
            total += term(np.float64(left[i, column]) - right[j, column], power)
        return total
    whole, lanes = features - features % LANES, splat(0.0, sums)
    for column in range(0, whole, LANES):
        ends = load_as(left, i, column, sums), load_as(right, j, column, sums)
        steps = minus(ends[0], ends[1])
        lanes = plus(lanes, times(steps, steps) if power == 2 else gap(ends[0], ends[1]))
    store(sums, 0, 0, lanes)
    for column in range(whole, features):
        sums[0, column - whole] += term(np.float64(left[i, column]) - right[j, column], power)
    return _collect(sums, LANES)


@helper
def _dense_overlap(left: Array, i: int, right: Array, j: int, sums: Array) -> bool:
    whole, zero = left.shape[1] - left.shape[1] % LANES, splat(0.0, sums)
    for column in range(0, whole, LANES):
        sizes = (
            gap(load_as(left, i, column, sums), zero),
            gap(load_as(right, j, column, sums), zero),
        )
        if below(zero, least(sizes[0], sizes[1])):
            return True
    for column in range(whole, left.shape[1]):
        if left[i, column] != 0 and right[j, column] != 0:
            return True
    return False


@helper
def _from_origin(rows: Array, i: int, power: int, sums: Array) -> float:
    for column in range(rows.shape[1]):
        sums[0, column % LANES] += term(np.float64(rows[i, column]), power)
    return _collect(sums, min(rows.shape[1], LANES))


@kernel
def _sparse_pairs(
    left: Entries,
    right: Entries,
    pairs: tuple[Array, Array],
    power: int,
    sums: Array,
    out: Array,
) -> int:
    for pair in range(len(out)):
        i, j, overlap = pairs[0][pair], pairs[1][pair], False
        a, a_stop, b, b_stop = (
            left.starts[i],
            left.starts[i + 1],
            right.starts[j],
            right.starts[j + 1],
        )
        while a < a_stop or b < b_stop:
            in_left = b == b_stop or (a < a_stop and left.columns[a] <= right.columns[b])
            in_right = a == a_stop or (b < b_stop and right.columns[b] <= left.columns[a])
            one, other = left.values[a] if in_left else 0.0, right.values[b] if in_right else 0.0
            column = left.columns[a] if in_left else right.columns[b]
            sums[0, column % LANES] += term(one - other, power)
            overlap |= one != 0 and other != 0
            a, b = a + in_left, b + in_right
        out[pair] = _collect(sums, LANES)
        if not overlap:
            out[pair] = _sparse_from_origin(left, i, power, sums)
            out[pair] += _sparse_from_origin(right, j, power, sums)
    return 0


@helper
def _sparse_from_origin(rows: Entries, i: int, power: int, sums: Array) -> float:
    for entry in range(rows.starts[i], rows.starts[i + 1]):
        sums[0, rows.columns[entry] % LANES] += term(rows.values[entry], power)
    return _collect(sums, LANES)


def from_origin(rows: Rows, power: int) -> Array:
    """Each row's reduced distance from the origin, with the same bits if it is dense or sparse."""
    count = rows.shape[0]
    return pair_distances(rows, np.arange(count), rows[:1] * 0, np.zeros(count, np.int32), power)
