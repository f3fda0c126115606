"""Centred rows in the form that is quickest for many products with their scatter matrix."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, is_sparse
from isodask_stages.native.lanes import HALF
from isodask_stages.preparation.centred import Centred
from isodask_stages.sparse_products import (
    Compressed,
    empty_table,
    gather,
    scatter,
    with_spare_columns,
)


class PackedRows(NamedTuple):
    """Up to 65,536 rows, less the offset. Sparse ones are compressed by column: a product then
    streams through the features, and jumps only among the rows' scores, which stay in cache."""

    dense: Array | None
    by_column: Compressed | None
    offset: Array
    size: int

    @classmethod
    def of(cls, centred: Centred, unit: float, dtype: str) -> "PackedRows":
        """In multiples of `unit`."""
        size = centred.rows.shape[0]
        offset = (centred.offset / unit).astype(dtype)
        if not is_sparse(centred.rows):
            return cls((centred.rows / unit).astype(dtype, copy=False), None, offset, size)
        columns = centred.rows.tocsc()
        values = (columns.data / unit).astype(dtype, copy=False)
        lines = Compressed(columns.indptr.astype(np.int64), columns.indices.astype("u2"), values)
        return cls(None, lines, offset, size)

    def add_scatter_times(self, vectors: Array, image: Array) -> None:
        """Both have a multiple of 16 columns."""
        if self.dense is not None:
            image += self.dense.T @ (self.dense @ vectors)
            return
        assert self.by_column
        shift = self.offset @ vectors
        score_sums = np.empty_like(shift)
        scores = empty_table(self.size, vectors.dtype)
        for column in range(0, len(shift), HALF):
            scores[:] = -shift[column : column + HALF]
            scatter(self.by_column, vectors, column, scores)
            gather(self.by_column, scores, image, column)
            score_sums[column : column + HALF] = scores.sum(axis=0, dtype=float)
        image -= np.outer(self.offset, score_sums)


def scatter_times(parts: Iterable[PackedRows], vectors: Array, dtype: str) -> Array:
    """The product with the scatter matrix of all these rows, which is not formed."""
    padded = with_spare_columns(vectors, np.dtype(dtype))
    image = np.zeros_like(padded)
    for part in parts:
        part.add_scatter_times(padded, image)
    return image[:, : vectors.shape[1]]
