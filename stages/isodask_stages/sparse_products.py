"""Products of a compressed sparse matrix with dense columns, 16 at a time in the vector lanes."""

from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, ceil_div, spans, whole_groups
from isodask_stages.native import kernel
from isodask_stages.native.lanes import (
    HALF,
    LANES,
    empty_lanes,
    load_half,
    plus,
    splat_half,
    store,
    times_plus,
)


class Compressed(NamedTuple):
    """A *line* is a row of a CSR matrix, or a column of a CSC one. Line l has the entries from
    starts[l] to starts[l + 1]."""

    starts: Array
    #: Each entry's position in its line, without a sign.
    positions: Array
    values: Array

    @classmethod
    def of_rows(cls, rows: Rows) -> "Compressed":
        columns = rows.indices.astype(np.int32, copy=False)
        return cls(rows.indptr.astype(np.int64), columns.view(np.uint32), rows.data)

    def to_rows(self, columns: int) -> Rows:
        from scipy.sparse import csr_array

        entries = self.values, self.positions.view(np.int32), self.starts
        return csr_array(entries, shape=(len(self.starts) - 1, columns))


def empty_block(shape: tuple[int, ...], dtype: Any) -> Array:
    """With a multiple of 16 columns, whose groups fill whole cache lines."""
    size, width = shape
    lanes = empty_lanes(ceil_div(size * width, LANES), dtype)
    return lanes.ravel()[: size * width].reshape(size, width)


def empty_table(rows: int, dtype: np.dtype[np.generic]) -> Array:
    """rows × 16, with each row in as few cache lines as can be."""
    return empty_block((rows, HALF), dtype)


def with_spare_columns(vectors: Array, dtype: np.dtype[np.generic]) -> Array:
    """Filled with zeros to a multiple of 16 columns."""
    out = np.zeros((len(vectors), whole_groups(vectors.shape[1])), dtype)
    out[:, : vectors.shape[1]] = vectors
    return out


def rows_times(rows: Rows, vectors: Array) -> Array:
    """CSR rows × vectors, in float64."""
    lines = Compressed.of_rows(rows)
    padded = with_spare_columns(vectors, rows.dtype)
    out = np.zeros((rows.shape[0], padded.shape[1]))
    table = empty_table(len(vectors), rows.dtype)
    for columns in spans(padded.shape[1], HALF):
        table[:] = padded[:, columns]
        gather(lines, table, out, columns.start)
    return out[:, : vectors.shape[1]]


@kernel
def gather(lines: Compressed, table: Array, out: Array, column: int) -> int:
    """Add lines × table to the 16 columns of `out` from this one on."""
    starts, positions, values = lines
    for line in range(len(starts) - 1):
        # Two sums, so that neither waits for the other's last step.
        even = odd = splat_half(0, table)
        stop = starts[line + 1]
        for at in range(starts[line], stop - 1, 2):
            one, other = np.uint64(at), np.uint64(at + 1)  # Unsigned indices never wrap.
            row = load_half(table, positions[one], 0)
            even = times_plus(row, splat_half(values[one], table), even)
            row = load_half(table, positions[other], 0)
            odd = times_plus(row, splat_half(values[other], table), odd)
        if (stop - starts[line]) % 2:
            row = load_half(table, positions[stop - 1], 0)
            even = times_plus(row, splat_half(values[stop - 1], table), even)
        store(out, line, column, plus(load_half(out, line, column), plus(even, odd)))
    return 0


@kernel
def scatter(lines: Compressed, vectors: Array, column: int, table: Array) -> int:
    """Add linesᵀ × the 16 columns of `vectors` from this one on to the table."""
    starts, positions, values = lines
    for line in range(len(starts) - 1):
        own = load_half(vectors, line, column)
        for at in range(np.uint64(starts[line]), np.uint64(starts[line + 1])):
            position = positions[at]
            value = splat_half(values[at], table)
            store(table, position, 0, times_plus(own, value, load_half(table, position, 0)))
    return 0
