"""Arithmetic on 32 lanes at once, in the type of the arrays: float32, float64 or uint16. Other
integers may be loaded and stored.

These bodies define the operations. In a kernel, `isodask_stages.native.instructions` replaces
each with LLVM vector instructions, because numba does not vectorise loops over lanes by itself.
"""

from typing import Any

import numpy as np

from isodask_stages.arrays import Array

LANES = 32
HALF = LANES // 2
UINT16_INFINITY = 2**16 - 1


def load(array: Array, row: int, column: int) -> Array:
    return array[row, column : column + LANES].copy()


def load_as(array: Array, row: int, column: int, like: Array) -> Array:
    """Widened to the type of the array `like`."""
    return array[row, column : column + LANES].astype(like.dtype)


def load_half(array: Array, row: int, column: int) -> Array:
    return array[row, column : column + HALF].copy()


def prefetch(array: Array, row: int) -> None:
    """Start to fetch a row's 32 lanes into the cache, and go on meanwhile."""


def store(array: Array, row: int, column: int, value: Array) -> None:
    array[row, column : column + len(value)] = value


def splat(value: Any, like: Array) -> Array:
    """The value in every lane, in the precision of the array `like`."""
    return np.full(LANES, value, like.dtype)


def splat_half(value: Any, like: Array) -> Array:
    return np.full(HALF, value, like.dtype)


def infinite(like: Array) -> Array:
    """Infinity in every lane, for which the largest uint16 stands."""
    return splat(UINT16_INFINITY if like.dtype == np.uint16 else np.inf, like)


def plus(left: Array, right: Array) -> Array:
    """In uint16, a sum stops at infinity."""
    return left + (np.minimum(right, UINT16_INFINITY - left) if left.dtype == np.uint16 else right)


def times(left: Array, right: Array) -> Array:
    return left * right


def times_plus(left: Array, right: Array, addend: Array) -> Array:
    """Rounded once or twice, as is quicker on the processor."""
    return left * right + addend


def over(left: Array, right: Array) -> Array:
    return left / right


def root(values: Array) -> Array:
    return np.sqrt(values)


def logarithm(values: Array) -> Array:
    """Of float64 values that are positive, and not subnormal."""
    return np.log(values)


def total(values: Array) -> Any:
    """The sum of the lanes. The upper half is added to the lower, until one is left."""
    while len(values) > 1:
        lower, upper = np.split(values, 2)
        values = lower + upper
    return values[0]


def minus(left: Array, right: Array) -> Array:
    return left - right


def gap(left: Array, right: Array) -> Array:
    return np.abs(left - right)


def least(left: Array, right: Array) -> Array:
    """No lane may be NaN."""
    return np.minimum(left, right)


def greatest(left: Array, right: Array) -> Array:
    """Of floats. No lane may be NaN."""
    return np.maximum(left, right)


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
