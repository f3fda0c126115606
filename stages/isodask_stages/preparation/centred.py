"""Rows less their mean, which for sparse rows is never subtracted in full."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse, mostly_filled, subtract_sparse
from isodask_stages.native import kernel
from isodask_stages.native.lanes import HALF, load_half, minus, plus, splat_half, store, times_plus


class Centred:
    """(rows − mean) × scale, as a factor in products.

    Sparse rows stay sparse. Their mostly filled columns are centred at once, as a large offset
    would cancel in a product. The other columns' means are kept as `offset`.
    """

    def __init__(self, rows: Rows, mean: Array, scale: Array | float = 1.0) -> None:
        if is_sparse(rows):
            full = mostly_filled(rows)
            self.rows = subtract_sparse(rows, full, mean[full])
            if np.any(scale != 1):
                self.rows = (self.rows * scale).tocsr()
            self.offset = mean * scale
            self.offset[full] = 0
        else:
            self.rows = rows - mean
            self.offset = np.zeros_like(mean)
            if np.any(scale != 1):
                self.rows *= scale

    def times(self, axes: Array) -> Array:
        return self.rows @ axes - self.offset @ axes

    def transposed_times(self, scores: Array) -> Array:
        return self.rows.T @ scores - np.outer(self.offset, scores.sum(axis=0))

    def scatter_times(self, vectors: Array) -> Array:
        """The product with the scatter matrix, which is not formed."""
        if not is_sparse(self.rows):
            return self.transposed_times(self.times(vectors))
        starts = self.rows.indptr.astype(np.int64)
        columns = self.rows.indices.astype(np.int32)
        entries = _Entries(starts, columns, self.rows.data)
        out = np.empty_like(vectors)
        for first in range(0, vectors.shape[1], HALF):
            part = vectors[:, first : first + HALF]
            factor = np.zeros((len(part), HALF))
            factor[:, : part.shape[1]] = part
            image, score_sums = np.zeros_like(factor), np.zeros((1, HALF))
            _gather_and_scatter(entries, factor, self.offset[None] @ factor, image, score_sums)
            image -= np.outer(self.offset, score_sums)
            out[:, first : first + HALF] = image[:, : part.shape[1]]
        return out

    def scatter(self, counts: Array) -> Array:
        """features × features, with each row weighed by its count."""
        weighed = self.rows
        if (counts > 1).any():
            weighed = self.rows * np.sqrt(counts)[:, None]
        if not is_sparse(self.rows):
            return weighed.T @ weighed
        cross = np.outer(counts @ self.rows - counts.sum() * self.offset / 2, self.offset)
        return (weighed.T @ weighed).toarray() - cross - cross.T

    def gram(self) -> Array:
        """rows × rows."""
        if not is_sparse(self.rows):
            return self.rows @ self.rows.T
        products = (self.rows @ self.rows.T).toarray() + self.offset @ self.offset
        along = self.rows @ self.offset
        return products - along[:, None] - along


class _Entries(NamedTuple):
    """The arrays of a CSR matrix."""

    starts: Array
    columns: Array
    values: Array


@kernel
def _gather_and_scatter(
    entries: _Entries, factor: Array, shift: Array, image: Array, score_sums: Array
) -> int:
    """Add Aᵀ (A × factor − shift) to the image, a row at a time, while its entries are in cache."""
    starts, columns, values = entries
    for row in range(len(starts) - 1):
        scores = splat_half(0, factor)
        for at in range(starts[row], starts[row + 1]):
            value = splat_half(values[at], factor)
            scores = times_plus(load_half(factor, columns[at], 0), value, scores)
        scores = minus(scores, load_half(shift, 0, 0))
        store(score_sums, 0, 0, plus(load_half(score_sums, 0, 0), scores))
        for at in range(starts[row], starts[row + 1]):
            value, column = splat_half(values[at], factor), columns[at]
            store(image, column, 0, times_plus(scores, value, load_half(image, column, 0)))
    return 0
