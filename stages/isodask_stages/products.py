"""Products with S, the symmetric matrix of squared distances, which is never held.

S comes as *batches*: the distances from 32 sources, one in each column. Each batch is multiplied
while it is in cache, and then dropped.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    HALF,
    LANES,
    empty_lanes,
    load_as,
    load_half,
    plus,
    splat_half,
    store,
    times,
    times_plus,
)

_BLOCK_ENTRIES = 2**22
#: A task has about this many sources, unless that makes over 128 tasks or too many entries.
_TASK_SOURCES, _TASK_ENTRIES = 1024, 2**30
_STRIP_ROWS = 128


@dataclass(frozen=True)
class Blocking:
    """How a pass over S is cut into blocks of sources, and those are shared among tasks."""

    size: int
    #: Whether a batch has only the rows from its first source on, and stands for its mirror image
    #: too. That halves what is measured and kept, but each task's product then has many rows.
    mirrored: bool

    @property
    def width(self) -> int:
        """Sources in a block."""
        return LANES * max(1, min(512, _BLOCK_ENTRIES // self.size, self.size // 8) // LANES)

    @property
    def blocks(self) -> int:
        return -(-self.size // self.width)

    @property
    def entries(self) -> int:
        return self.size * ((self.size + LANES) // 2 if self.mirrored else self.size)

    @property
    def tasks(self) -> int:
        shared = min(32 if self.mirrored else 128, -(-self.size // _TASK_SOURCES))
        return min(self.blocks, max(shared, self.entries // _TASK_ENTRIES))

    def blocks_of(self, task: int) -> range:
        return range(task * self.blocks // self.tasks, (task + 1) * self.blocks // self.tasks)

    def sources_of(self, blocks: range) -> Array:
        return np.arange(blocks.start * self.width, min(blocks.stop * self.width, self.size))


class _Buffers(NamedTuple):
    squares: Array
    #: The sources' rows of the factor; a strip's product; and the sum of those, in float64.
    own_factor: Array
    part: Array
    total: Array


class Product:
    """What the batches of some consecutive sources add to S × factor.

    The factor has a multiple of 16 columns. `rows` begin at the first source's.
    """

    def __init__(self, factor: Array, sources: Array, mirrored: bool) -> None:
        self.factor, self.first, self.mirrored = factor, int(sources[0]), mirrored
        self._count = len(factor) - self.first if mirrored else len(sources)
        self._out = np.zeros((self._count + LANES, factor.shape[1]), factor.dtype)
        squares = empty_lanes(_STRIP_ROWS, factor.dtype)
        squares[:] = 0
        own, part = np.zeros((2, LANES, factor.shape[1]), factor.dtype)
        self._buffers = _Buffers(squares, own, part, part.astype(float))

    @property
    def rows(self) -> Array:
        return self._out[: self._count]

    def add(self, first: int, distances: Array) -> None:
        """Add the batch whose first source this is."""
        factor, out = self.factor[first if self.mirrored else 0 :], self._out[first - self.first :]
        own = self.factor[first : first + LANES]
        self._buffers.own_factor[: len(own)], self._buffers.total[:] = own, 0
        _multiply(distances, factor, int(self.mirrored), self._buffers, out)
        out[:LANES] += self._buffers.total


@kernel
def _multiply(distances: Array, factor: Array, mirrored: int, buffers: _Buffers, out: Array) -> int:
    squares, own_factor, part, total = buffers
    for top in range(0, len(distances), _STRIP_ROWS):
        height = min(_STRIP_ROWS, len(distances) - top)
        for row in range(height):
            lengths = load_as(distances, top + row, 0, squares)
            store(squares, row, 0, times(lengths, lengths))
        for column in range(0, factor.shape[1], HALF):
            for lane in range(0, LANES, 4):
                _for_sources(squares, height, lane, factor, top, column, part)
            # The square on the diagonal is whole, and needs no mirror image.
            for row in range(0 if top else LANES, height if mirrored else 0, 4):
                _for_targets(squares, row, own_factor, column, out, top + row)
        for lane in range(LANES):
            for column in range(factor.shape[1]):
                total[lane, column] += part[lane, column]
    return 0


@helper
def _for_sources(
    squares: Array, height: int, lane: int, factor: Array, top: int, column: int, part: Array
) -> None:
    """4 × 16 entries of squaresᵀ × factor."""
    a = b = c = d = splat_half(0, squares)
    for row in range(height):
        values = load_half(factor, top + row, column)
        a = times_plus(values, splat_half(squares[row, lane], squares), a)
        b = times_plus(values, splat_half(squares[row, lane + 1], squares), b)
        c = times_plus(values, splat_half(squares[row, lane + 2], squares), c)
        d = times_plus(values, splat_half(squares[row, lane + 3], squares), d)
    store(part, lane, column, a)
    store(part, lane + 1, column, b)
    store(part, lane + 2, column, c)
    store(part, lane + 3, column, d)


@helper
def _for_targets(squares: Array, row: int, own: Array, column: int, out: Array, at: int) -> None:
    """Add 4 × 16 entries of squares × own. Rows past the last are added to `out`'s spare ones."""
    a = b = c = d = splat_half(0, squares)
    for lane in range(len(own)):
        values = load_half(own, lane, column)
        a = times_plus(values, splat_half(squares[row, lane], squares), a)
        b = times_plus(values, splat_half(squares[row + 1, lane], squares), b)
        c = times_plus(values, splat_half(squares[row + 2, lane], squares), c)
        d = times_plus(values, splat_half(squares[row + 3, lane], squares), d)
    store(out, at, column, plus(load_half(out, at, column), a))
    store(out, at + 1, column, plus(load_half(out, at + 1, column), b))
    store(out, at + 2, column, plus(load_half(out, at + 2, column), c))
    store(out, at + 3, column, plus(load_half(out, at + 3, column), d))
