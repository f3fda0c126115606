"""Solving with a sparse positive definite matrix, whose factors' size is known beforehand."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import spilu, splu

from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.native import kernel

#: Is told the bytes that a solver is about to need, and raises if they are too many.
Reserve = Callable[[float], None]
#: SuperLU counts in 32 bits. It first makes room for 30 times the matrix's entries, and then
#: grows a factor by half at a time.
_MOST_ENTRIES, _MOST_FILL = (2**31 - 1) // 30, 2**31 - 1
_SYMMETRIC: dict[str, Any] = {"diag_pivot_thresh": 0, "options": {"SymmetricMode": True}}


class Ordered(NamedTuple):
    """A matrix with its rows and columns in minimum-degree order."""

    matrix: Any
    order: Array
    #: The entries that L and U will have together.
    fill: int


def reorder(matrix: Any) -> Ordered:
    """Order a matrix so that its factors stay sparse, and count their entries."""
    # SciPy gives its ordering only with a factorisation. One that drops every entry is cheap.
    dropped = spilu(matrix.tocsc(), 1e9, 1, permc_spec="MMD_AT_PLUS_A", **_SYMMETRIC)
    order = np.argsort(dropped.perm_c)
    matrix = matrix[order][:, order].tocsc()
    parents, seen = np.full((2, len(order)), -1, np.int32)
    below = _count_fill(
        matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), parents, seen
    )
    return Ordered(matrix, order, 2 * below + len(order))


@kernel
def _count_fill(starts: Array, columns: Array, parents: Array, seen: Array) -> int:
    """Row i of the Cholesky factor holds the elimination tree's paths from its entries up to i."""
    count = 0
    for row in range(len(parents)):
        seen[row] = row
        for column in columns[starts[row] : starts[row + 1]]:
            while column < row and seen[column] != row:
                if parents[column] < 0:
                    parents[column] = row
                seen[column], count = row, count + 1
                column = parents[column]
    return count


def inverse(ordered: Ordered, reserve: Reserve) -> Callable[[Array], Array]:
    """Factorise the matrix, and return the function that solves with it."""
    matrix, order, fill = ordered
    size = len(order)
    places = np.argsort(order)
    if fill > size**2 / 4:  # LAPACK is far quicker at factors that are nearly full.
        reserve(8.0 * size**2 + 100 * matrix.nnz)
        full = matrix.toarray(order="F")
        full[np.diag_indices(size)] *= 1 + 1e-12
        factor = linalg.cho_factor(full, overwrite_a=True, check_finite=False)
        return lambda vector: linalg.cho_solve(factor, vector[order], check_finite=False)[places]
    if matrix.nnz > _MOST_ENTRIES or fill > _MOST_FILL:
        raise InputError(
            f"The sparse factorisation has {matrix.nnz:,} entries that fill in to {fill:,}, and "
            f"the limits are {_MOST_ENTRIES:,} and {_MOST_FILL:,}. Give fewer rows or fewer "
            f"{opt.neighbors}, or use {opt.method('isomap')} with {opt.landmarks}."
        )
    reserve(16.0 * fill + 110 * matrix.nnz + 700 * size)
    factors = splu(matrix, "NATURAL", **_SYMMETRIC)
    return lambda vector: factors.solve(vector[order])[places]
