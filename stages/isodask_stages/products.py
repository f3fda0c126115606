"""Products with S, the symmetric matrix of squared distances, which is never held.

Each batch of distances is squared and multiplied while it is in cache, and then dropped.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, ceil_div
from isodask_stages.batches import whole_batches
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    HALF,
    LANES,
    empty_lanes,
    load,
    load_as,
    load_half,
    plus,
    splat,
    splat_half,
    store,
    times,
    times_plus,
)
from isodask_stages.thresholds import THRESHOLDS

#: In a block.
_MOST_ENTRIES = 2**22
#: A task has at most the entries that take under a minute.
_TASK_ENTRIES = 2**30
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
        shared = max(self.size // 8, THRESHOLDS.block_entries // self.size)
        return whole_batches(min(512, _MOST_ENTRIES // self.size, shared))

    @property
    def blocks(self) -> int:
        return -(-self.size // self.width)

    @property
    def entries(self) -> int:
        if self.mirrored:
            return self.size * ((self.size + LANES) // 2)
        return self.size**2

    @property
    def tasks(self) -> int:
        most, entries = 128, _TASK_ENTRIES
        if (
            self.mirrored
        ):  # Its tasks store more, so they are fewer; but an entry can cost far more.
            most, entries = 32, _TASK_ENTRIES // 4
        shared = min(most, -(-self.size // THRESHOLDS.task_sources))
        return min(self.blocks, max(shared, self.entries // entries))

    def blocks_of(self, task: int) -> range:
        return range(task * self.blocks // self.tasks, (task + 1) * self.blocks // self.tasks)

    def sources_of(self, blocks: range) -> Array:
        return np.arange(blocks.start * self.width, min(blocks.stop * self.width, self.size))


def empty_factor(rows: int, columns: int, dtype: str) -> Array:
    """Zeros, with spare columns up to a width that `SquaresProduct` takes."""
    return np.zeros((rows, HALF * ceil_div(columns, HALF)), dtype)


class _Buffers(NamedTuple):
    #: One strip of the batch, squared.
    squares: Array
    #: The sources' rows of the factor, with each 16 columns below the last.
    own_factor: Array
    #: factorᵀ × squares: for two columns of one strip, and for all in float64.
    part: Array
    total: Array
    #: The same for the squares of the squares, by the factor's last column.
    fourths: Array


class SquaresProduct:
    """What the batches of some consecutive sources add to S × factor.

    The factor has a multiple of 16 columns. `rows` begin at the first source's. `square_sum` is the
    batches' part of Σ pᵢ pⱼ Sᵢⱼ², where p is the factor's last column.
    """

    def __init__(self, factor: Array, sources: Array, mirrored: bool) -> None:
        self.factor = factor
        self.first = int(sources[0])
        self.mirrored = mirrored
        self.square_sum = 0.0
        width, dtype = factor.shape[1], factor.dtype
        if mirrored:
            self._count = len(factor) - self.first
        else:
            self._count = len(sources)
        self._out = np.zeros((self._count + LANES, width), dtype)
        self._buffers = _Buffers(
            squares=empty_lanes(_STRIP_ROWS, dtype),
            own_factor=empty_lanes(width, dtype).reshape(-1, HALF),
            part=empty_lanes(2, dtype),
            total=empty_lanes(width, float),
            fourths=empty_lanes(1, float),
        )
        self._buffers.squares[:] = 0
        self._buffers.own_factor[:] = 0

    @property
    def rows(self) -> Array:
        return self._out[: self._count]

    def add(self, first: int, distances: Array) -> None:
        """Add the batch whose first source this is."""
        buffers = self._buffers
        factor = self.factor[first:] if self.mirrored else self.factor
        out = self._out[first - self.first :]
        own = self.factor[first : first + LANES].reshape(-1, factor.shape[1] // HALF, HALF)
        buffers.own_factor.reshape(-1, LANES, HALF)[:, : len(own)] = own.swapaxes(0, 1)
        buffers.total[:] = 0
        buffers.fourths[:] = 0
        _multiply(distances, factor, int(self.mirrored), buffers, out)
        out[:LANES] += buffers.total.T
        self.square_sum += float(buffers.fourths[0, : len(own)] @ own[:, -1, -1])


@kernel
def _multiply(distances: Array, factor: Array, mirrored: int, buffers: _Buffers, out: Array) -> int:
    squares, own_factor = buffers.squares, buffers.own_factor
    for top in range(0, len(distances), _STRIP_ROWS):
        height = min(_STRIP_ROWS, len(distances) - top)
        _square_strip(distances, factor, top, height, mirrored, buffers)
        for column in range(0, factor.shape[1], 2):
            _for_sources(factor[top : top + height], column, buffers)
        # The square on the diagonal is whole, and needs no mirror image.
        for row in range(0 if top else LANES, height if mirrored else 0, 4):
            for column in range(0, factor.shape[1], HALF):
                own = own_factor[column // HALF * LANES : (column // HALF + 1) * LANES]
                _for_targets(squares[row : row + 4], own, out, top + row, column)
    return 0


@helper
def _square_strip(
    distances: Array, factor: Array, top: int, height: int, mirrored: int, buffers: _Buffers
) -> None:
    squares, part, fourths = buffers.squares, buffers.part, buffers.fourths
    added = splat(0, squares)
    for row in range(height):
        lengths = load_as(distances, top + row, 0, squares)
        values = times(lengths, lengths)
        store(squares, row, 0, values)
        weight = factor[top + row, -1]
        if mirrored and top + row >= LANES:
            weight += weight
        added = times_plus(times(values, values), splat(weight, squares), added)
    store(part, 0, 0, added)
    store(fourths, 0, 0, plus(load(fourths, 0, 0), load_as(part, 0, 0, fourths)))


@helper
def _for_sources(factor: Array, column: int, buffers: _Buffers) -> None:
    """Add two rows of factorᵀ × squares to the total."""
    squares, part, total = buffers.squares, buffers.part, buffers.total
    one, other = np.uint64(column), np.uint64(column + 1)  # Unsigned indices never wrap.
    a = b = splat(0, squares)
    for row in range(len(factor)):
        values = load(squares, row, 0)
        a = times_plus(values, splat(factor[row, one], squares), a)
        b = times_plus(values, splat(factor[row, other], squares), b)
    store(part, 0, 0, a)
    store(part, 1, 0, b)
    for i in range(2):
        store(total, column + i, 0, plus(load(total, column + i, 0), load_as(part, i, 0, total)))


@helper
def _for_targets(squares: Array, own: Array, out: Array, at: int, column: int) -> None:
    """Add 4 × 16 entries of squares × own. Rows past the last are added to `out`'s spare ones."""
    a = b = c = d = splat_half(0, squares)
    for lane in range(len(own)):
        values = load_half(own, lane, 0)
        a = times_plus(values, splat_half(squares[0, lane], squares), a)
        b = times_plus(values, splat_half(squares[1, lane], squares), b)
        c = times_plus(values, splat_half(squares[2, lane], squares), c)
        d = times_plus(values, splat_half(squares[3, lane], squares), d)
    store(out, at, column, plus(load_half(out, at, column), a))
    store(out, at + 1, column, plus(load_half(out, at + 1, column), b))
    store(out, at + 2, column, plus(load_half(out, at + 2, column), c))
    store(out, at + 3, column, plus(load_half(out, at + 3, column), d))
