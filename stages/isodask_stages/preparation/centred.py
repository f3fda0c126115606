"""Rows less their mean, which for sparse rows is never subtracted in full."""

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse, mostly_filled, subtract_sparse
from isodask_stages.distances.matrix import norms
from isodask_stages.native.lanes import HALF
from isodask_stages.sparse_products import rows_times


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
        if is_sparse(self.rows) and axes.shape[1] >= HALF:
            return rows_times(self.rows, axes) - self.offset @ axes
        return self.rows @ axes - self.offset @ axes

    def transposed_times(self, scores: Array) -> Array:
        return self.rows.T @ scores - np.outer(self.offset, scores.sum(axis=0))

    def squares(self) -> Array:
        """Each row's squared length."""
        return norms(self.rows, 2) - 2 * (self.rows @ self.offset) + self.offset @ self.offset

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
