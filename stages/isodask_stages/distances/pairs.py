"""Exact reduced distances between chosen pairs of rows."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import LANES, gap, load, plus, splat, store, times


@helper
def term(step: float, power: int) -> float:
    return step * step if power == 2 else abs(step)


class _Compressed(NamedTuple):
    """Sparse rows for a kernel, with each row's columns in rising order."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, rows: Rows) -> "_Compressed":
        rows = rows if rows.has_sorted_indices else rows.sorted_indices()
        return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)


def pair_distances(left: Rows, i: Array, right: Rows, j: Array, power: int) -> Array:
    """Reduced distances from left[i] to right[j], from differences, so that nothing cancels.

    Column c is added into sum number c mod 32, and then those are added in order. So dense and
    sparse rows give the very same bits on any processor, and break their ties alike.
    """
    out, sums = np.empty(len(i)), np.zeros((1, LANES))
    pairs = np.ascontiguousarray(i, np.int32), np.ascontiguousarray(j, np.int32)
    if is_sparse(left):
        _sparse_pairs(_Compressed.of(left), _Compressed.of(right), pairs, power, sums, out)
    else:
        left, right = (np.ascontiguousarray(rows, float) for rows in (left, right))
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
    features = left.shape[1]
    whole = features - features % LANES
    for pair in range(len(out)):
        i, j, lanes = pairs[0][pair], pairs[1][pair], splat(0.0, sums)
        for column in range(0, whole, LANES):
            steps = gap(load(left, i, column), load(right, j, column))
            lanes = plus(lanes, times(steps, steps) if power == 2 else steps)
        store(sums, 0, 0, lanes)
        for column in range(whole, features):
            sums[0, column - whole] += term(left[i, column] - right[j, column], power)
        out[pair] = _collect(sums, min(features, LANES))
    return 0


@kernel
def _sparse_pairs(
    left: _Compressed,
    right: _Compressed,
    pairs: tuple[Array, Array],
    power: int,
    sums: Array,
    out: Array,
) -> int:
    for pair in range(len(out)):
        a, a_stop = left.starts[pairs[0][pair]], left.starts[pairs[0][pair] + 1]
        b, b_stop = right.starts[pairs[1][pair]], right.starts[pairs[1][pair] + 1]
        while a < a_stop or b < b_stop:
            in_left = b == b_stop or (a < a_stop and left.columns[a] <= right.columns[b])
            in_right = a == a_stop or (b < b_stop and right.columns[b] <= left.columns[a])
            step = (left.values[a] if in_left else 0.0) - (right.values[b] if in_right else 0.0)
            column = left.columns[a] if in_left else right.columns[b]
            sums[0, column % LANES] += term(step, power)
            a, b = a + in_left, b + in_right
        out[pair] = _collect(sums, LANES)
    return 0


def lengths(rows: Rows) -> Array:
    """Each row's Euclidean length, with the same bits whether it is dense or sparse."""
    count = rows.shape[0]
    origin = rows[:1] * 0
    return np.sqrt(pair_distances(rows, np.arange(count), origin, np.zeros(count, np.int32), 2))
