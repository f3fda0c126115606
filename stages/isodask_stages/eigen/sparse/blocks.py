"""A sparse matrix's work on a block of vectors, in bands of rows that threads share."""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any, NamedTuple, TypeVar

import numpy as np

from isodask_stages.arrays import Array, ceil_div, spans
from isodask_stages.native import kernel
from isodask_stages.native.lanes import (
    HALF,
    load_half,
    minus,
    prefetch,
    splat_half,
    store,
    times,
    times_plus,
)
from isodask_stages.sparse_products import Compressed

T = TypeVar("T")
#: About so many take far longer than waking a thread, and their rows of a block stay in the cache.
_BAND_ENTRIES = 200_000
#: An entry's row of the block is fetched so many entries before it is needed.
_AHEAD = 24


class BandedMatrix(NamedTuple):
    """The bands follow from the matrix alone, so no sum depends on the threads."""

    lines: Compressed
    bands: list[slice]
    pool: Executor

    @classmethod
    def of(cls, matrix: Any, pool: Executor) -> "BandedMatrix":
        size = matrix.shape[0]
        bands = spans(size, ceil_div(size, ceil_div(matrix.nnz, _BAND_ENTRIES)))
        return cls(Compressed.of_rows(matrix), list(bands), pool)

    def in_bands(self, work: Callable[[slice], T]) -> list[T]:
        if len(self.bands) == 1:
            return [work(self.bands[0])]
        return list(self.pool.map(work, self.bands))

    def times(self, factor: float, dtype: Any) -> "BandedMatrix":
        values = np.multiply(self.lines.values, factor, dtype=dtype)
        return self._replace(lines=self.lines._replace(values=values))

    def step(self, offset: float, block: Array, out: Array) -> None:
        """out = (matrix + offset) × block − out."""
        self.in_bands(lambda rows: _step(self.lines, rows.start, rows.stop, offset, block, out))


@kernel
def _step(lines: Compressed, first: int, stop: int, offset: float, block: Array, out: Array) -> int:
    starts, positions, values = lines
    last = np.uint64(len(positions) - 1)
    for row in range(first, stop):
        for column in range(0, block.shape[1], HALF):
            total = times(load_half(block, row, column), splat_half(offset, block))
            total = minus(total, load_half(out, row, column))
            for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
                if column == 0:
                    prefetch(block, positions[min(at + np.uint64(_AHEAD), last)])
                other = load_half(block, positions[at], column)
                total = times_plus(other, splat_half(values[at], block), total)
            store(out, row, column, total)
    return 0
