"""Reduced distances between all rows of two tiles, in float64."""

import numpy as np

from isodask_stages.arrays import (
    Array,
    Rows,
    dense,
    is_sparse,
    mostly_filled,
    subtract_sparse,
    with_values,
)
from isodask_stages.distances.pairs import from_origin, pair_distances
from isodask_stages.native import kernel, summing_helper
from isodask_stages.native.lanes import LANES

STRIP_ROWS = 16 * LANES
#: Where |a|² + |b|² − 2ab is under this share of |a|² + |b|², too many of its digits are lost.
_CANCELLED = 1e-5
_FEW_OVERLAPS = 0.1


def norms(rows: Rows, power: int) -> Array:
    """Each row's reduced distance from the origin."""
    if is_sparse(rows):
        return with_values(rows, np.abs(rows.data) ** power).sum(axis=1)
    if power == 2:
        return np.einsum("ij,ij->i", rows, rows)
    return np.abs(rows).sum(axis=1)


def all_distances(left: Rows, right: Rows, power: int) -> Array:
    """The float64 matrix of reduced distances, left × right, each right to about ten digits."""
    if power == 1:
        return manhattan(left, right)
    moved = near_origin(left, right)
    sizes = [norms(rows, 2) for rows in moved]
    squares = expanded_squares(*moved, *sizes)
    for top in range(0, len(squares), STRIP_ROWS):
        strip = slice(top, top + STRIP_ROWS)
        i, j = np.nonzero(squares[strip] < _CANCELLED * sizes[0][strip, None])
        # Often these are only rows against themselves. PCA then need not load the kernels.
        if len(i) <= STRIP_ROWS and not is_sparse(left):
            squares[top + i, j] = norms(left[top + i] - right[j], 2)
        else:
            squares[top + i, j] = pair_distances(left, top + i, right, j, 2)
    return squares


def exact_sparse(left: Rows, right: Rows, power: int) -> Array | None:
    """The very bits of `pair_distances` for all pairs of sparse rows, where those come cheaply: if
    few pairs have a filled column in common, or if whole numbers leave nothing to round.

    These are the inputs in which many distances tie, and no bound can tell ties apart.
    """
    sizes = from_origin(left, power), from_origin(right, power)
    columns, left_counts = np.unique(left.indices, return_counts=True)
    others, right_counts = np.unique(right.indices, return_counts=True)
    _, at_left, at_right = np.intersect1d(columns, others, True, True)
    if left_counts[at_left] @ right_counts[at_right] < _FEW_OVERLAPS * len(sizes[0]) * len(
        sizes[1]
    ):
        found = np.add.outer(*sizes)
        i, j = ((left != 0) @ (right != 0).T).nonzero()
        found[i, j] = pair_distances(left, i, right, j, power)
        return found
    whole = not ((left.data % 1).any() or (right.data % 1).any())
    if whole and sizes[0].max() + sizes[1].max() < 2**51:
        if power == 2:
            return expanded_squares(left, right, *sizes)
        return manhattan(left, right)
    return None


def near_origin(left: Rows, right: Rows) -> tuple[Rows, Rows]:
    """Both, less one offset. Sparse rows lose it only in the columns that are mostly filled."""
    if not is_sparse(right):
        centre = right.mean(axis=0)
        return left - centre, right - centre
    columns = np.intersect1d(mostly_filled(left), mostly_filled(right))
    if len(columns):
        centre = right[:, columns].mean(axis=0)
    else:
        centre = np.empty(0)
    return subtract_sparse(left, columns, centre), subtract_sparse(right, columns, centre)


def expanded_squares(left: Rows, right: Rows, left_norms: Array, right_norms: Array) -> Array:
    """|a|² + |b|² − 2ab, which is quick, and cancels for rows that are close and far out."""
    products = dense(left @ right.T)
    products *= -2
    products += left_norms[:, None]
    products += right_norms
    return np.maximum(products, 0, out=products)


def manhattan(left: Rows, right: Rows) -> Array:
    if not is_sparse(left):
        out = np.empty((len(left), len(right)))
        all_manhattan(np.ascontiguousarray(left), np.ascontiguousarray(right), out)
        return out
    from scipy.sparse import csr_array
    from sklearn.metrics.pairwise import manhattan_distances

    def narrowed(rows: Rows) -> Rows:  # scikit-learn takes only 32-bit indices.
        ends = rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        return csr_array((rows.data, *ends), shape=rows.shape)

    return manhattan_distances(narrowed(left), narrowed(right))


@kernel
def all_manhattan(left: Array, right: Array, out: Array) -> int:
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
