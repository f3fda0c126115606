"""Arithmetic on 32 lanes at once, in float32 or float64 as the arrays are.

These bodies define the operations. In a kernel, `isodask_stages.native.compiler` replaces each
with LLVM vector instructions, because numba does not vectorise loops over lanes by itself.
"""

from typing import Any

import numpy as np

from isodask_stages.arrays import Array

LANES = 32


def load(array: Array, row: int, column: int) -> Array:
    return array[row, column : column + LANES].copy()


def load_double(array: Array, row: int, column: int) -> Array:
    return array[row, column : column + LANES].astype(np.float64)


def store(array: Array, row: int, column: int, value: Array) -> None:
    array[row, column : column + LANES] = value


def splat(value: Any, like: Array) -> Array:
    """The value in every lane, in the precision of the array `like`."""
    return np.full(LANES, value, like.dtype)


def plus(left: Array, right: Array) -> Array:
    return left + right


def times(left: Array, right: Array) -> Array:
    return left * right


def times_plus(left: Array, right: Array, addend: Array) -> Array:
    """Rounded once or twice, as is quicker on the processor. So it serves only for bounds."""
    return left * right + addend


def minus(left: Array, right: Array) -> Array:
    return left - right


def gap(left: Array, right: Array) -> Array:
    return np.abs(left - right)


def least(left: Array, right: Array) -> Array:
    return np.where(left < right, left, right)


def below(left: Array, right: Array) -> int:
    """A bit for each lane in which left < right."""
    return sum(1 << int(lane) for lane in np.flatnonzero(left < right))


def first_lane(bits: int) -> int:
    """The position of the lowest set bit."""
    return (bits & -bits).bit_length() - 1


def empty_lanes(rows: int, dtype: Any) -> Array:
    """An array of rows × 32 whose rows fill whole cache lines, which makes `load` quicker."""
    spare = np.empty((rows + 1) * LANES, dtype)
    aligned = -spare.ctypes.data % 64 // spare.itemsize
    return spare[aligned : aligned + rows * LANES].reshape(rows, LANES)
