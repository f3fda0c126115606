"""The k nearest rows, exactly, from tiles of distances that are never stored.

Ties go to the lower vertex number, so the result does not depend on how rows fall into tiles.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances import Bounds, pair_distances, tile_bounds
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import LANES, below, first_lane, load, splat

#: Fills the end of a list that has fewer than k neighbours.
NOBODY = 2**31 - 1
_TINY = 1e-30  # Below this, float32 squares lose their relative precision.


class Lists(NamedTuple):
    """Each query's neighbours, nearest first: queries × k."""

    vertices: Array
    distances: Array

    def at(self, queries: Array | slice) -> "Lists":
        return Lists(self.vertices[queries], self.distances[queries])

    def nearest(self, k: int | None) -> "Lists":
        return Lists(*(np.ascontiguousarray(array[:, :k]) for array in self))


class Tags(NamedTuple):
    """Two rows may be neighbours if their `alike` tags agree and their `apart` tags differ."""

    alike: Array
    apart: Array

    def at(self, rows: Array | slice) -> "Tags":
        return Tags(self.alike[rows], self.apart[rows])


class Side(NamedTuple):
    """The rows on one side of a tile. `lists` is None if nobody wants their neighbours."""

    rows: Rows
    vertices: Array
    tags: Tags
    lists: Lists | None


def empty_lists(queries: int, k: int, bound: float = np.inf) -> Lists:
    """Lists that accept neighbours up to the reduced distance `bound`."""
    return Lists(np.full((queries, k), NOBODY, np.int32), np.full((queries, k), bound))


@helper
def offer(lists: Lists, query: int, vertex: int, distance: float) -> None:
    vertices, distances = lists
    last = at = vertices.shape[1] - 1
    while at >= 0 and (
        distance < distances[query, at]
        or (distance == distances[query, at] and vertex < vertices[query, at])
    ):
        if at < last:
            vertices[query, at + 1] = vertices[query, at]
            distances[query, at + 1] = distances[query, at]
        at -= 1
    if at < last:
        vertices[query, at + 1], distances[query, at + 1] = vertex, distance


@kernel
def offer_all(lists: Lists, queries: Array, vertices: Array, distances: Array) -> int:
    for pair in range(len(queries)):
        offer(lists, queries[pair], vertices[pair], distances[pair])
    return 0


def merge(lists: Lists, queries: Array, found: Lists) -> None:
    """Add to lists[queries] what a search over other vertices found."""
    owners = np.repeat(queries.astype(np.int32), found.vertices.shape[1])
    offer_all(lists, owners, found.vertices.ravel(), found.distances.ravel())


def search_matrix(rows: Rows, columns: Array, queries: Tags, tags: Tags, lists: Lists) -> None:
    """Neighbours from precomputed distances, where vertex v is column columns[v] of `rows`."""
    if is_sparse(rows):
        entries = rows[:, columns].tocoo()
        i, j, distances = entries.row, entries.col, entries.data
    else:
        i, j = np.indices((len(rows), len(columns)), np.int32).reshape(2, -1)
        distances = rows[:, columns].ravel()
    near = np.flatnonzero((queries.alike[i] == tags.alike[j]) & (queries.apart[i] != tags.apart[j]))
    offer_all(lists, i[near].astype(np.int32), j[near].astype(np.int32), distances[near])


class _Screen(NamedTuple):
    """What one side still accepts, in the tile's scale: its k best upper bounds, and the last
    of them as float32 lanes."""

    best: Lists
    limit: Array
    tags: Tags


def _screen(side: Side, scale: float) -> _Screen:
    count = len(side.vertices)
    limit = np.full((1, count + LANES), -np.inf, np.float32)
    if side.lists is None:
        return _Screen(empty_lists(count, 1, -np.inf), limit, side.tags)
    best = Lists(side.lists.vertices.copy(), side.lists.distances * scale)
    limit[0, :count] = _widen(np.minimum(best.distances[:, -1], 1e37))
    return _Screen(best, limit, side.tags)


@helper
def _widen(distance: Array) -> Array:
    return distance * (1 + 1e-6) + _TINY


@helper
def _tighten(screen: _Screen, row: int, upper: float) -> None:
    offer(screen.best, row, 0, upper)
    screen.limit[0, row] = _widen(screen.best.distances[row, screen.best.distances.shape[1] - 1])


@kernel
def _scan(
    bounds: Bounds, left: _Screen, right: _Screen, mirrored: int, pairs: Array, lows: Array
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
                if (
                    (mirrored and j <= i)
                    or left.tags.alike[i] != right.tags.alike[j]
                    or left.tags.apart[i] == right.tags.apart[j]
                ):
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


def search_tile(left: Side, right: Side, power: int) -> None:
    """Update both sides' lists with each other's rows. The two may be the same side."""
    bounds, mirrored = tile_bounds(left.rows, right.rows, power), left is right
    left_screen = _screen(left, bounds.scale)
    right_screen = left_screen if mirrored else _screen(right, bounds.scale)
    pairs = np.empty((2, bounds.lower.size), np.int32)
    lows = np.empty(bounds.lower.size, np.float32)
    i, j = pairs[:, : _scan(bounds, left_screen, right_screen, int(mirrored), pairs, lows)]
    distances = pair_distances(left.rows, i, right.rows, j, power)
    if left.lists is not None:
        offer_all(left.lists, i, right.vertices[j], distances)
    if right.lists is not None:
        offer_all(right.lists, j, left.vertices[i], distances)
