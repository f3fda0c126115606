"""Bounds in float32 on the reduced distances between all rows of two tiles."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances.matrix import (
    STRIP_ROWS,
    all_manhattan,
    expanded_squares,
    manhattan,
    near_origin,
    norms,
)
from isodask_stages.distances.pairs import SMALLEST
from isodask_stages.native import kernel, summing_helper
from isodask_stages.native.lanes import LANES

_ROUNDING = 2.0**-24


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
    height, features = left.shape
    width = right.shape[0]
    lower = np.empty((height, width + -width % LANES), np.float32)
    lower[:, width:] = np.inf
    mirrored = left is right
    if is_sparse(left):
        left, right = near_origin(left, right)
        unit = float(max(abs(left).max(), abs(right).max(), SMALLEST))
        left, right = left / unit, right / unit
        sizes = [norms(rows, power) for rows in (left, right)]
        left_error = 12 * _ROUNDING * sizes[0]
        right_error = 12 * _ROUNDING * sizes[1]
        if power == 2:
            found = expanded_squares(left, right, *sizes)
        else:
            found = manhattan(left, right)
        lower[:, :width] = found - left_error[:, None] - right_error
        return Bounds(lower, 2 * left_error, 2 * right_error, unit**-power)
    centre = left.mean(axis=0)
    reach = np.zeros(1)
    _reach(left, centre, reach)
    _reach(right, centre, reach)
    unit = max(float(reach[0]), SMALLEST)
    margin = (2 * features + 12) * _ROUNDING
    left, left_norms = _operand(left, centre, unit, power)
    right, right_norms = _operand(right, centre, unit, power)
    if power == 2:  # Two more columns make one product give |a|² + |b|² − 2ab.
        left *= -2
        left[:, -2] = left_norms * (1 - margin)
        right[:, -2] = 1
        left[:, -1] = 1
        right[:, -1] = right_norms * (1 - margin)
        step = STRIP_ROWS if mirrored else height
        for top in range(0, height, step):
            first = top if mirrored else 0
            np.matmul(
                left[top : top + step], right[first:].T, out=lower[top : top + step, first:width]
            )
    else:
        all_manhattan(left, right, lower)
        lower[:, :width] -= (left_norms * margin).astype(np.float32)[:, None]
        lower[:, :width] -= (right_norms * margin).astype(np.float32)
    return Bounds(lower, 2 * margin * left_norms, 2 * margin * right_norms, unit**-power)


def _operand(rows: Array, centre: Array, unit: float, power: int) -> tuple[Array, Array]:
    out = np.empty((len(rows), rows.shape[1] + 2), np.float32)
    sizes = np.empty(len(rows))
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
