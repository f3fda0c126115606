"""The search of all pairs, in tiles of distances that are never stored."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances.bounds import Bounds, tile_bounds
from isodask_stages.distances.matrix import exact_sparse
from isodask_stages.distances.pairs import pair_distances
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import LANES, below, first_lane, load, splat
from isodask_stages.neighbors.lists import (
    NeighborLists,
    Tags,
    allows,
    empty_lists,
    offer,
    offer_all,
    offer_matrix,
)

_TINY = 1e-30  # Below this, float32 squares lose their relative precision.


class Side(NamedTuple):
    """The rows on one side of a tile. `vertices` is empty for new rows, and `lists` is None if
    nobody wants their neighbours."""

    rows: Rows
    vertices: Array
    tags: Tags
    lists: NeighborLists | None


class _Cutoffs(NamedTuple):
    """How near a pair must be to matter to each row of one side: the row's k smallest upper bounds
    so far, and the largest of those in float32. Both are in the tile's scale."""

    best: NeighborLists
    limit: Array
    tags: Tags


def _cutoffs(side: Side, scale: float) -> _Cutoffs:
    count = side.rows.shape[0]
    limit = np.full((1, count + LANES), -np.inf, np.float32)
    if side.lists is None:
        return _Cutoffs(empty_lists(count, 1, -np.inf), limit, side.tags)
    best = NeighborLists(side.lists.vertices.copy(), side.lists.distances * scale)
    limit[0, :count] = _widen(np.minimum(best.distances[:, -1], 1e37))
    return _Cutoffs(best, limit, side.tags)


@helper
def _widen(distance: Array) -> Array:
    return distance * (1 + 1e-6) + _TINY


@helper
def _tighten(cutoffs: _Cutoffs, row: int, upper: float) -> None:
    offer(cutoffs.best, row, 0, upper)
    cutoffs.limit[0, row] = _widen(cutoffs.best.distances[row, cutoffs.best.distances.shape[1] - 1])


@kernel
def _scan(
    bounds: Bounds, left: _Cutoffs, right: _Cutoffs, mirrored: int, pairs: Array, lows: Array
) -> int:
    """Collect the pairs that might enter either row's list. Returns their number."""
    lower, count = bounds.lower, 0
    for i in range(len(lower)):
        for column in range(i // LANES * LANES if mirrored else 0, lower.shape[1], LANES):
            values = load(lower, i, column)
            hits = below(values, splat(left.limit[0, i], lower))
            hits |= below(values, load(right.limit, 0, column))
            while hits:
                j = column + first_lane(hits)
                hits &= hits - 1
                if (mirrored and j <= i) or not allows(left.tags, i, right.tags, j):
                    continue
                low = lower[i, j]
                upper = low + bounds.left_slack[i] + bounds.right_slack[j]
                if low < left.limit[0, i]:
                    _tighten(left, i, upper)
                if low < right.limit[0, j]:
                    _tighten(right, j, upper)
                pairs[0, count], pairs[1, count], lows[count] = i, j, low
                count += 1
    kept = 0
    for pair in range(count):  # Most early candidates have been beaten since.
        i, j = pairs[0, pair], pairs[1, pair]
        pairs[0, kept], pairs[1, kept] = i, j
        kept += lows[pair] < max(left.limit[0, i], right.limit[0, j])
    return kept


def offer_tile(left: Side, right: Side, distances: Array) -> None:
    """`search_tile`, where all the distances are known."""
    if left.lists is not None:
        offer_matrix(left.lists, left.tags, right.vertices, right.tags, distances, 0)
    if right.lists is not None and left is not right:
        offer_matrix(right.lists, right.tags, left.vertices, left.tags, distances, 1)


def search_tile(left: Side, right: Side, power: int) -> None:
    """Update both sides' lists with each other's rows. The two may be the same side."""
    mirrored = left is right
    if is_sparse(left.rows):
        exact = exact_sparse(left.rows, right.rows, power)
        if exact is not None:
            offer_tile(left, right, exact)
            return
    bounds = tile_bounds(left.rows, right.rows, power)
    left_cutoffs = _cutoffs(left, bounds.scale)
    right_cutoffs = left_cutoffs
    if not mirrored:
        right_cutoffs = _cutoffs(right, bounds.scale)
    pairs = np.empty((2, bounds.lower.size), np.int32)
    lows = np.empty(bounds.lower.size, np.float32)
    i, j = pairs[:, : _scan(bounds, left_cutoffs, right_cutoffs, int(mirrored), pairs, lows)]
    distances = pair_distances(left.rows, i, right.rows, j, power)
    if left.lists is not None:
        offer_all(left.lists, i, right.vertices[j], distances)
    if right.lists is not None:
        offer_all(right.lists, j, left.vertices[i], distances)
