"""Cells: the rows whose sketches are nearest to one centre, laid out for `pruned.search_shard`."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, ceil_div
from isodask_stages.distances.pairs import SMALLEST, term
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    below,
    first_lane,
    load,
    minus,
    splat,
    store,
    times_plus,
)

_ROUNDS = 4
#: A larger cell is cut into several that have the same centre.
_LARGEST_CELL = 2048


class Cells(NamedTuple):
    centres: Array
    #: The Euclidean distance from each centre to the furthest of its sketches, and never 0.
    radii: Array
    #: Cell c holds the vertices order[starts[c] : starts[c + 1]].
    order: Array
    starts: Array
    #: Shard s holds the cells from shard_starts[s] to shard_starts[s + 1].
    shard_starts: Array

    def of_shard(self, shard: int) -> range:
        return range(*self.shard_starts[shard : shard + 2].tolist())

    def vertices_of(self, shard: int) -> Array:
        cells = self.of_shard(shard)
        return self.order[self.starts[cells.start] : self.starts[cells.stop]]


class Shard(NamedTuple):
    """Some consecutive cells, which are stored and read together."""

    #: The prepared rows, `narrowed`.
    rows: Array
    #: A pack is 32 of a cell's sketches as columns, less its centre and over its radius, in
    #: float32. Its last row is what their scores start from: see `pruned._scan`.
    packs: Array
    #: The row of `packs` at which each cell begins.
    pack_starts: Array


def cell_count(size: int) -> int:
    """More cells rule out more pairs, and each row is compared with every centre."""
    return max(1, min(size // 96, int(2 * size**0.5)))


def find_centres(sample: Array, count: int) -> Array:
    """A few rounds of k-means on a shuffled sample. Centres that are close come out together."""
    centres = sample[:count].copy()
    for _ in range(_ROUNDS):
        homes = nearest_centres(sample, centres)[0]
        sizes = np.bincount(homes, minlength=count)
        sums = np.column_stack([np.bincount(homes, column, count) for column in sample.T])
        centres[sizes > 0] = sums[sizes > 0] / sizes[sizes > 0, None]
    return _bisected(centres)


def _bisected(rows: Array) -> Array:
    """In the order of the leaves of a k-d tree, which halves them along their widest axis."""
    if len(rows) <= 2:
        return rows
    widest = np.ptp(rows, axis=0).argmax()
    rows = rows[np.argsort(rows[:, widest], kind="stable")]
    middle = len(rows) // 2
    return np.vstack([_bisected(rows[:middle]), _bisected(rows[middle:])])


def nearest_centres(sketches: Array, centres: Array) -> tuple[Array, Array]:
    """Each sketch's nearest centre, and its squared distance from that."""
    homes = np.zeros(len(sketches), np.int32)
    squares = np.full(len(sketches), np.inf)
    padded = np.resize(centres, (len(centres) + -len(centres) % LANES, centres.shape[1]))
    columns = padded.reshape(-1, LANES, centres.shape[1]).mT.reshape(-1, LANES)
    _nearest_centres(sketches, np.ascontiguousarray(columns), homes, squares, np.empty((1, LANES)))
    return homes % len(centres), squares


@kernel
def _nearest_centres(
    sketches: Array, columns: Array, homes: Array, squares: Array, found: Array
) -> int:
    width = sketches.shape[1]
    for first in range(0, len(sketches), 128):  # These stay in cache while the centres pass by.
        for pack in range(len(columns) // width):
            for i in range(first, min(first + 128, len(sketches))):
                total = splat(0.0, found)
                for axis in range(width):
                    steps = minus(
                        load(columns, pack * width + axis, 0), splat(sketches[i, axis], found)
                    )
                    total = times_plus(steps, steps, total)
                nearer = below(total, splat(squares[i], found))
                if nearer:
                    store(found, 0, 0, total)
                while nearer:
                    lane = first_lane(nearer)
                    nearer &= nearer - 1
                    if found[0, lane] < squares[i]:
                        homes[i], squares[i] = pack * LANES + lane, found[0, lane]
    return 0


def arrange_cells(centres: Array, homes: Array, squares: Array, shard_rows: int) -> Cells:
    """From each vertex's nearest centre. Empty cells are dropped, and large ones are cut."""
    order = np.argsort(homes, kind="stable").astype(np.int32)
    sizes = np.bincount(homes)
    within = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    starts = np.flatnonzero(within % max(1, min(_LARGEST_CELL, shard_rows // 4)) == 0)
    radii = np.sqrt(np.maximum.reduceat(squares[order], starts)) * (1 + 1e-9) + SMALLEST
    shards = ceil_div(len(order), shard_rows)
    if shards > 1:  # Each is a task, and an odd one would keep the other cores waiting.
        shards += shards % 2
    shard_starts = np.unique(np.searchsorted(starts, np.linspace(0, len(order), shards + 1)))
    return Cells(
        centres[homes[order[starts]]], radii, order, np.r_[starts, len(order)], shard_starts
    )


@helper
def float32_margin(width: int) -> float:
    """The worst rounding of a score, as a share of the two offsets' reduced lengths."""
    return (2 * width + 12) * 2.0**-24


def pack_shard(cells: Cells, shard: int, rows: Array, sketches: Array, power: int) -> Shard:
    """`rows` and `sketches` are those of `cells.vertices_of(shard)`."""
    own = cells.of_shard(shard)
    height = sketches.shape[1] + 1
    sizes = np.diff(cells.starts[own.start : own.stop + 1])
    pack_starts = np.r_[0, np.cumsum(-(-sizes // LANES))] * height
    packs = np.zeros((pack_starts[-1], LANES), np.float32)
    packs[height - 1 :: height] = np.inf  # No score of an empty lane is ever low enough.
    _pack(cells, own.start, sketches, power, packs, pack_starts)
    return Shard(rows, packs, pack_starts)


def narrowed(rows: Array) -> Array:
    """The rows in float32, if that loses nothing and leaves room for their squares."""
    if rows.dtype == np.float32 or max(rows.max(), -rows.min()) > 1e15:
        return rows
    narrow = rows.astype(np.float32)
    return narrow if (narrow == rows).all() else rows


@kernel
def _pack(
    cells: Cells, first: int, sketches: Array, power: int, packs: Array, pack_starts: Array
) -> int:
    width = sketches.shape[1]
    margin = float32_margin(width)
    for cell in range(first, first + len(pack_starts) - 1):
        for place in range(cells.starts[cell + 1] - cells.starts[cell]):
            row = cells.starts[cell] - cells.starts[first] + place
            top, lane, length = (
                pack_starts[cell - first] + place // LANES * (width + 1),
                place % LANES,
                0.0,
            )
            for axis in range(width):
                offset = (sketches[row, axis] - cells.centres[cell, axis]) / cells.radii[cell]
                packs[top + axis, lane] = offset
                length += term(offset, power)
            packs[top + width, lane] = length * (1 - margin if power == 2 else -margin)
    return 0
