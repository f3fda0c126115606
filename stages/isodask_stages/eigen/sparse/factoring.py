"""Solving with a sparse matrix, whose factors' size is known beforehand."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import spilu, splu

from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.native import kernel

#: SuperLU counts in 32 bits. It first makes room for 30 times the matrix's entries, and then
#: grows a factor by half at a time.
_MOST_ENTRIES, _MOST_FILL = (2**31 - 1) // 30, 2**31 - 1
#: A pivot leaves the diagonal only if it is tiny, so the factors keep the size that was counted.
_PIVOTING: dict[str, Any] = {"diag_pivot_thresh": 1e-3, "options": {"SymmetricMode": True}}


class Factorisation(NamedTuple):
    solve: Callable[[Array], Array]
    solve_transposed: Callable[[Array], Array]


def _minimum_degree_order(matrix: Any) -> tuple[Array, int]:
    """An order in which the factors stay sparse, and the entries that L and U then have."""
    pattern = (abs(matrix) + abs(matrix.T) + sparse.eye_array(matrix.shape[0])).tocsc()
    # SciPy gives its ordering only with a factorisation. One that drops every entry is cheap.
    order = np.argsort(spilu(pattern, 1e9, 1, permc_spec="MMD_AT_PLUS_A", **_PIVOTING).perm_c)
    pattern = pattern[order][:, order]
    parents, seen = np.full((2, len(order)), -1, np.int32)
    below = _count_fill(
        pattern.indptr.astype(np.int64), pattern.indices.astype(np.int32), parents, seen
    )
    return order, 2 * below + len(order)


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


def factorise(matrix: Any, reserve: Callable[[float], None]) -> Factorisation:
    """`reserve` is first told the bytes that it will take."""
    order, fill = _minimum_degree_order(matrix)
    size = len(order)
    if fill > size**2 / 4:  # LAPACK is far quicker at factors that are nearly full.
        reserve(8.0 * size**2 + 100 * matrix.nnz)
        full = linalg.lu_factor(matrix.toarray(order="F"), overwrite_a=True, check_finite=False)
        solve = partial(linalg.lu_solve, full, check_finite=False)
        return Factorisation(solve, partial(solve, trans=1))
    if matrix.nnz > _MOST_ENTRIES or fill > _MOST_FILL:
        raise InputError(
            f"The sparse factorisation has {matrix.nnz:,} entries that fill in to {fill:,}, and "
            f"the limits are {_MOST_ENTRIES:,} and {_MOST_FILL:,}. Give fewer rows or fewer "
            f"{opt.neighbors}, or use {opt.method('isomap')} with {opt.landmarks}."
        )
    reserve(16.0 * fill + 110 * matrix.nnz + 700 * size)
    factors = splu(matrix[order][:, order].tocsc(), "NATURAL", **_PIVOTING)
    places = np.argsort(order)
    return Factorisation(
        lambda vector: factors.solve(vector[order])[places],
        lambda vector: factors.solve(vector[order], "T")[places],
    )
