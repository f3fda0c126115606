"""Distances between rows: exact ones for chosen pairs, and float32 bounds for whole tiles.

Searches compare *reduced* distances, the sum of |a − b| to the metric's power, and `restore`
the few that they keep. Cosine distance is half the reduced distance between unit rows.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.native import kernel, summing_helper
from isodask_stages.native.lanes import LANES

_ROUNDING = 2.0**-24
_STRIP = 16 * LANES


def power_of(metric: str) -> int:
    return 2 if metric in ("euclidean", "cosine") else 1


def reduce(distance: float, metric: str) -> float:
    return {"euclidean": distance * distance, "cosine": 2 * distance}.get(metric, distance)


def restore(reduced: Array, metric: str) -> Array:
    if metric == "euclidean":
        return np.sqrt(reduced)
    return reduced / 2 if metric == "cosine" else reduced


@summing_helper
def row_distance(left: Array, i: int, right: Array, j: int, power: int) -> float:
    total = left[i, 0] - left[i, 0]  # A zero of the rows' own precision.
    if power == 2:
        for feature in range(left.shape[1]):
            step = left[i, feature] - right[j, feature]
            total += step * step
    else:
        for feature in range(left.shape[1]):
            total += abs(left[i, feature] - right[j, feature])
    return total


@kernel
def _pair_distances(left: Array, i: Array, right: Array, j: Array, power: int, out: Array) -> int:
    for pair in range(len(i)):
        out[pair] = row_distance(left, i[pair], right, j[pair], power)
    return 0


def pair_distances(left: Rows, i: Array, right: Rows, j: Array, power: int) -> Array:
    """Reduced distances from left[i] to right[j], from differences, so that nothing cancels."""
    out = np.empty(len(i))
    if not is_sparse(left):
        _pair_distances(left, i, right, j, power, out)
        return out
    for start in range(0, len(i), 4096):
        part = slice(start, start + 4096)
        out[part] = abs(left[i[part]] - right[j[part]]).power(power).sum(axis=1)
    return out


def norms(rows: Rows, power: int) -> Array:
    """Each row's reduced distance from the origin."""
    if is_sparse(rows):
        return abs(rows).power(power).sum(axis=1)
    return np.einsum("ij,ij->i", rows, rows) if power == 2 else np.abs(rows).sum(axis=1)


def all_distances(left: Rows, right: Rows, power: int) -> Array:
    """The float64 matrix of reduced distances, left × right."""
    if power == 1 and not is_sparse(left):
        out = np.empty((len(left), len(right)))
        _all_manhattan(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
        return out
    if power == 1:
        from scipy.sparse import csr_array
        from sklearn.metrics.pairwise import manhattan_distances

        def narrowed(rows: Rows) -> Rows:  # scikit-learn takes only 32-bit indices.
            ends = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
            return csr_array((rows.data, *ends), shape=rows.shape)

        return manhattan_distances(narrowed(left), narrowed(right))
    if is_sparse(left):
        products = (left @ right.T).toarray()
    else:
        centre = right.mean(axis=0)
        left, right = left - centre, right - centre
        products = left @ right.T
    products *= -2
    products += norms(left, 2)[:, None]
    products += norms(right, 2)
    return np.maximum(products, 0, out=products)


@kernel
def _all_manhattan(left: Array, right: Array, out: Array) -> int:
    for first in range(0, len(right), LANES):  # These rows stay in cache while `left` streams by.
        for i in range(len(left)):
            for j in range(first, min(first + LANES, len(right))):
                out[i, j] = row_distance(left, i, right, j, 1)
    return 0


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
        unit = float(max(abs(left).max(), abs(right).max())) or 1.0
        left, right = left / unit, right / unit
        left_error, right_error = (12 * _ROUNDING * norms(rows, power) for rows in (left, right))
        lower[:, :width] = all_distances(left, right, power) - left_error[:, None] - right_error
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
    out, lengths = np.empty((len(rows), rows.shape[1] + 2), np.float32), np.empty(len(rows))
    out[:, -2:] = 0
    _narrow(rows, centre, 1 / unit, power, out, lengths)
    return out, lengths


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
