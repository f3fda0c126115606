"""Names for the arrays that the stages pass around."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
#: Rows × features in float64: a NumPy array or a SciPy CSR array.
Rows: TypeAlias = Any


def is_sparse(rows: object) -> bool:
    """Asked without importing SciPy, which would add a third of a second to every run."""
    return hasattr(rows, "tocsr")


def dense(rows: Rows) -> Array:
    return rows.toarray() if is_sparse(rows) else rows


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
    entries = np.tile(values, count), np.tile(columns, count), np.arange(count + 1) * len(columns)
    return rows - csr_array(entries, shape=rows.shape)
