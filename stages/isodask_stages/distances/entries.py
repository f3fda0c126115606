"""Rows as their entries that are not zero, which is how the kernels read sparse rows."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.native import kernel


class Entries(NamedTuple):
    """Row i has those from starts[i] to starts[i + 1], with its columns in rising order."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, rows: Rows) -> "Entries":
        if is_sparse(rows):
            if not rows.has_sorted_indices:
                rows = rows.sorted_indices()
            return cls(rows.indptr.astype(np.int64), rows.indices.astype(np.int32), rows.data)
        starts = np.zeros(len(rows) + 1, np.int64)
        room = cls(starts, np.empty(rows.size, np.int32), np.empty(rows.size))
        count = _compress(np.ascontiguousarray(rows, float), room)
        return cls(starts, room.columns[:count], room.values[:count])

    @property
    def row_count(self) -> int:
        return len(self.starts) - 1

    def part(self, rows: slice) -> "Entries":
        starts = self.starts[rows.start : rows.stop + 1]
        own = slice(starts[0], starts[-1])
        return Entries(starts - starts[0], self.columns[own], self.values[own])

    def totals(self) -> Array:
        """Each row's sum, taken from its first column to its last."""
        out = np.zeros(self.row_count)
        _add_rows(self, out)
        return out


@kernel
def _compress(rows: Array, out: Entries) -> int:
    count = 0
    for row in range(len(rows)):
        for column in range(rows.shape[1]):
            # A zero is written too, and then overwritten. A branch would be far slower.
            out.columns[count] = column
            out.values[count] = rows[row, column]
            count += rows[row, column] != 0
        out.starts[row + 1] = count
    return count


@kernel
def _add_rows(rows: Entries, out: Array) -> int:
    for row in range(len(out)):
        total = 0.0
        for at in range(rows.starts[row], rows.starts[row + 1]):
            total += rows.values[at]
        out[row] = total
    return 0
