"""The arrays that the stages pass around: dense and sparse rows alike, and runs of positions."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Rows × features in float64: a NumPy array or a SciPy CSR array.
Rows: TypeAlias = Any

#: Stands for an array that a record does without.
NOTHING = np.empty(0)


def is_sparse(rows: object) -> bool:
    """Asked without importing SciPy, which would add a third of a second to every run."""
    return hasattr(rows, "tocsr")


def dense(rows: Rows) -> Array:
    if not is_sparse(rows):
        return rows
    return rows.toarray()


def stored_values(rows: Rows) -> Array:
    """All the values of dense rows, or the entries of sparse ones. It is no copy."""
    return rows.data if is_sparse(rows) else rows


def with_values(rows: Rows, values: Array) -> Rows:
    """Sparse rows with other entries in the same cells. The two share their indices."""
    return type(rows)((values, rows.indices, rows.indptr), shape=rows.shape)


def cell_of(rows: Rows, position: int) -> tuple[int, int]:
    """The row and the column of one of the flattened `stored_values`."""
    if not is_sparse(rows):
        return divmod(position, rows.shape[1])
    row = np.searchsorted(rows.indptr, position, "right") - 1
    return int(row), int(rows.indices[position])


def divide_rows(rows: Rows, divisors: Array) -> None:
    if is_sparse(rows):
        rows.data /= np.repeat(divisors, np.diff(rows.indptr))
    else:
        rows /= divisors[:, None]


def scale_columns(rows: Rows, factors: Array) -> None:
    if is_sparse(rows):
        rows.data *= factors[rows.indices]
    else:
        rows *= factors


def count_in_rows(rows: Rows, chosen: Array) -> Array:
    """How many of each row's `stored_values` are chosen."""
    if not is_sparse(rows):
        return np.count_nonzero(chosen, axis=1)
    return np.diff(np.r_[0, np.cumsum(chosen)][rows.indptr])


def mostly_filled(rows: Rows) -> Array:
    """The columns of sparse rows that are over half filled. Only these can have an offset: the
    mean of any other is smaller than its standard deviation."""
    return np.flatnonzero(np.bincount(rows.indices) > rows.shape[0] // 2)


def subtract_sparse(rows: Rows, columns: Array, values: Array) -> Rows:
    """Sparse rows less a value in each of these columns, which become full."""
    if not len(columns):
        return rows
    from scipy.sparse import csr_array

    count = rows.shape[0]
    starts = np.arange(count + 1, dtype=np.int32) * len(columns)
    entries = np.tile(values, count), np.tile(columns.astype(np.int32), count), starts
    return rows - csr_array(entries, shape=rows.shape)


def spans(count: int, step: int) -> Iterator[slice]:
    """Consecutive runs of `step` positions. The last may be shorter."""
    for first in range(0, count, step):
        yield slice(first, min(first + step, count))


def rows_by_windows(matrix: Any, rows: Array, step: int) -> Iterator[Array]:
    """Some rows, in rising order, of a matrix that is read by slices of at most `step` rows."""
    for group in np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1):
        yield matrix[int(group[0]) : int(group[-1]) + 1][group - group[0]]


def equal_part(count: int, part: int, parts: int) -> slice:
    """One of several consecutive runs of positions, whose lengths differ by 1 at most."""
    return slice(part * count // parts, (part + 1) * count // parts)


def looked_up(values: Array, positions: Array, absent: Any) -> Array:
    """The values at these positions. A position of −1 gets `absent`."""
    found = values[positions]
    found[positions < 0] = absent
    return found


def padded(array: Array, dims: int) -> Array:
    """The array with its last axis cut, or filled with zeros, to `dims`."""
    out = np.zeros((*array.shape[:-1], dims))
    out[..., : array.shape[-1]] = array[..., :dims]
    return out


def sample_of(size: int, count: int, seed: int) -> Array:
    """Up to `count` of so many positions, in a random order."""
    return np.random.default_rng(seed).permutation(size)[:count]


def ceil_div(count: int, size: int) -> int:
    """How many groups of this size hold so many."""
    return -(-count // size)


def whole_groups(columns: int) -> int:
    """Rounded up to a multiple of 16, on which products are quickest."""
    return 16 * ceil_div(columns, 16)


def unit_of(length: float) -> float:
    """A power of two near `length`: dividing by it rounds nothing."""
    return float(2.0 ** np.frexp(length)[1])
