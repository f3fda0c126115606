"""Distances between rows: exact ones for chosen pairs, and float32 bounds for whole tiles.

Searches compare *reduced* distances, the sum of |a − b| to the metric's power, and `restore`
the few that they keep. Cosine distance is half the reduced distance between unit rows.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, dense, is_sparse, mostly_filled, subtract_sparse
from isodask_stages.native import helper, kernel, summing_helper
from isodask_stages.native.lanes import LANES, gap, load, plus, splat, store, times

_ROUNDING = 2.0**-24
_STRIP = 16 * LANES
#: Where |a|² + |b|² − 2ab is under this share of |a|² + |b|², too many of its digits are lost.
_CANCELLED = 1e-5


def power_of(metric: str) -> int:
    return 2 if metric in ("euclidean", "cosine") else 1


def reduce(distance: float, metric: str) -> float:
    return {"euclidean": distance * distance, "cosine": 2 * distance}.get(metric, distance)


def restore(reduced: Array, metric: str) -> Array:
    if metric == "euclidean":
        return np.sqrt(reduced)
    return reduced / 2 if metric == "cosine" else reduced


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


def norms(rows: Rows, power: int) -> Array:
    """Each row's reduced distance from the origin."""
    if is_sparse(rows):
        return abs(rows).power(power).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows) if power == 2 else np.abs(rows).sum(axis=1)


def all_distances(left: Rows, right: Rows, power: int) -> Array:
    """The float64 matrix of reduced distances, left × right, each right to about ten digits."""
    if power == 1:
        return _manhattan(left, right)
    moved = _near_origin(left, right)
    sizes = [norms(rows, 2) for rows in moved]
    squares = _expanded_squares(*moved, *sizes)
    for top in range(0, len(squares), _STRIP):
        strip = slice(top, top + _STRIP)
        i, j = np.nonzero(squares[strip] < _CANCELLED * sizes[0][strip, None])
        squares[top + i, j] = pair_distances(left, top + i, right, j, 2)
    return squares


def _near_origin(left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """Both, less one offset. Sparse rows lose it only in the columns that are mostly filled."""
    if not is_sparse(right):
        centre = right.mean(axis=0)
        return left - centre, right - centre
    columns = np.intersect1d(mostly_filled(left), mostly_filled(right))
    centre = right[:, columns].mean(axis=0) if len(columns) else np.empty(0)
    return subtract_sparse(left, columns, centre), subtract_sparse(right, columns, centre)


def _expanded_squares(left: Rows, right: Rows, left_norms: Array, right_norms: Array) -> Array:
    """|a|² + |b|² − 2ab, which is quick, and cancels for rows that are close and far out."""
    products = dense(left @ right.T)
    products *= -2
    products += left_norms[:, None]
    products += right_norms
    return np.maximum(products, 0, out=products)


def _manhattan(left: Rows, right: Rows) -> Array:
    if not is_sparse(left):
        out = np.empty((len(left), len(right)))
        _all_manhattan(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
        return out
    from scipy.sparse import csr_array
    from sklearn.metrics.pairwise import manhattan_distances

    def narrowed(rows: Rows) -> Rows:  # scikit-learn takes only 32-bit indices.
        ends = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        return csr_array((rows.data, *ends), shape=rows.shape)

    return manhattan_distances(narrowed(left), narrowed(right))


@kernel
def _all_manhattan(left: Array, right: Array, out: Array) -> int:
    for first in range(0, len(right), LANES):  # These rows stay in cache while `left` streams by.
        for i in range(len(left)):
            for j in range(first, min(first + LANES, len(right))):
                out[i, j] = _manhattan_distance(left, i, right, j)
    return 0


@summing_helper
def _manhattan_distance(left: Array, i: int, right: Array, j: int) -> float:
    total = left[i, 0] - left[i, 0]  # A zero of the rows' own precision.
    for feature in range(left.shape[1]):
        total += abs(left[i, feature] - right[j, feature])
    return total


class Bounds(NamedTuple):
    """For left row i and right row j, the reduced distance times `scale` lies between
    lower[i, j] and lower[i, j] + left_slack[i] + right_slack[j]."""

    lower: Array
    left_slack: Array
    right_slack: Array
    scale: float


def tile_bounds(left: Rows, right: Rows, power: int) -> Bounds:
    """Bounds for all pairs, with the columns padded to whole lanes by infinity.

    Dense rows are centred, and scaled into float32's range. The bounds allow for the worst
    rounding of a float32 sum, so no neighbour can be missed. If both sides are the same rows,
    the part below the diagonal may be left unset.
    """
    (height, features), width = left.shape, right.shape[0]
    lower = np.empty((height, width + -width % LANES), np.float32)
    lower[:, width:], mirrored = np.inf, left is right
    if is_sparse(left):
        left, right = _near_origin(left, right)
        unit = float(max(abs(left).max(), abs(right).max())) or 1.0
        left, right = left / unit, right / unit
        sizes = [norms(rows, power) for rows in (left, right)]
        left_error, right_error = (12 * _ROUNDING * size for size in sizes)
        found = _expanded_squares(left, right, *sizes) if power == 2 else _manhattan(left, right)
        lower[:, :width] = found - left_error[:, None] - right_error
        return Bounds(lower, 2 * left_error, 2 * right_error, unit**-power)
    centre, reach = left.mean(axis=0), np.zeros(1)
    _reach(left, centre, reach)
    _reach(right, centre, reach)
    unit, margin = float(reach[0]) or 1.0, (2 * features + 12) * _ROUNDING
    left, left_norms = _operand(left, centre, unit, power)
    right, right_norms = _operand(right, centre, unit, power)
    if power == 2:  # Two more columns make one product give |a|² + |b|² − 2ab.
        left *= -2
        left[:, -2], right[:, -2] = left_norms * (1 - margin), 1
        left[:, -1], right[:, -1] = 1, right_norms * (1 - margin)
        step = _STRIP if mirrored else height
        for top in range(0, height, step):
            first = top * mirrored
            np.matmul(
                left[top : top + step], right[first:].T, out=lower[top : top + step, first:width]
            )
    else:
        _all_manhattan(left, right, lower)
        lower[:, :width] -= (left_norms * margin).astype(np.float32)[:, None]
        lower[:, :width] -= (right_norms * margin).astype(np.float32)
    return Bounds(lower, 2 * margin * left_norms, 2 * margin * right_norms, unit**-power)


def _operand(rows: Array, centre: Array, unit: float, power: int) -> tuple[Array, Array]:
    out, sizes = np.empty((len(rows), rows.shape[1] + 2), np.float32), np.empty(len(rows))
    out[:, -2:] = 0
    _narrow(rows, centre, 1 / unit, power, out, sizes)
    return out, sizes


@kernel
def _reach(rows: Array, centre: Array, out: Array) -> int:
    """An upper bound on every |value − centre|."""
    for i in range(len(rows)):
        out[0] = max(out[0], _offset(rows, i, centre))
    return 0


@summing_helper
def _offset(rows: Array, i: int, centre: Array) -> float:
    total = 0.0
    for feature in range(len(centre)):
        total += abs(rows[i, feature] - centre[feature])
    return total


@summing_helper
def _length(rows: Array, i: int, power: int) -> float:
    total = 0.0
    for feature in range(rows.shape[1]):
        value = np.float64(rows[i, feature])
        total += value * value if power == 2 else abs(value)
    return total


@kernel
def _narrow(rows: Array, centre: Array, scale: float, power: int, out: Array, size: Array) -> int:
    for i in range(len(rows)):
        for feature in range(len(centre)):
            out[i, feature] = (rows[i, feature] - centre[feature]) * scale
        size[i] = _length(out, i, power)
    return 0
