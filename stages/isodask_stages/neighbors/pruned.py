"""The search that skips most pairs. It finds the very lists that the search of all pairs does.

A query has a *radius*: the distance of its k-th neighbour so far. It skips a cell if the cell's
ball, or the bisector between the cell's centre and its own nearest centre, is beyond that radius.
In the other cells it skips each row whose sketch is. What is left is measured exactly.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.distances.pairs import dense_distance
from isodask_stages.heap import Heap, empty_heap, pop, push
from isodask_stages.native import helper, kernel, summing_helper
from isodask_stages.native.lanes import (
    LANES,
    below,
    first_lane,
    gap,
    load,
    plus,
    splat,
    store,
    times_plus,
)
from isodask_stages.neighbors.cells import Cells, Shard, float32_margin, narrowed
from isodask_stages.neighbors.lists import NeighborLists, Tags, allows, offer

_LARGEST_GROUP = 256
#: A query that is more than this many of a cell's radii away would overflow its float32 scores.
_FAR = 1e15
#: Under this, float32 scores lose their relative precision.
_TINY = 1e-30


class Queries(NamedTuple):
    """Rows that ask for their neighbours, in groups that have the same nearest centre."""

    rows: Array
    sketches: Array
    tags: Tags
    lists: NeighborLists
    #: Group g is the queries order[starts[g] : starts[g + 1]], and homes[g] is its cell.
    order: Array
    starts: Array
    homes: Array
    #: For each query: its distance from that cell's centre, its `Sketcher.rounding`, its radius.
    from_home: Array
    rounding: Array
    radii: Array


def group_queries(
    cells: Cells,
    rows: Array,
    sketches: Array,
    rounding: Array,
    homes: Array,
    tags: Tags,
    lists: NeighborLists,
) -> Queries:
    order = np.lexsort((tags.apart, tags.alike, homes)).astype(np.int32)
    within = np.arange(len(order)) - np.searchsorted(homes[order], homes[order])
    starts = np.flatnonzero(within % _LARGEST_GROUP == 0)
    groups = order, np.r_[starts, len(order)], homes[order[starts]].astype(np.int32)
    offsets = sketches - cells.centres[homes]
    from_home = np.sqrt(np.einsum("ij,ij->i", offsets, offsets))
    radii = np.full(len(order), np.inf)
    return Queries(narrowed(rows), sketches, tags, lists, *groups, from_home, rounding, radii)


class _Target(NamedTuple):
    """A shard, with its first cell, and the vertex and the tags of each of its rows."""

    shard: Shard
    first: int
    vertices: Array
    tags: Tags


class _Batch(NamedTuple):
    """The queries of one group that need one cell, in that cell's units."""

    queries: Array
    #: Their offsets from the centre, times −2 for squared distances.
    offsets: Array
    #: What a query adds to a score to make it a lower bound on the reduced distance.
    bases: Array
    #: A row is measured if its score is below the query's limit.
    limits: Array
    scores: Array
    sums: Array


def needs_shard(cells: Cells, shard: int, queries: Queries, groups: Array) -> bool:
    """Whether any of these groups may have a neighbour in the shard. If not, it is not read."""
    own = cells.of_shard(shard)
    return bool(_needs_cells(cells, own.start, own.stop, queries, groups))


@kernel
def _needs_cells(cells: Cells, first: int, stop: int, queries: Queries, groups: Array) -> int:
    for group in groups:
        reach, home = _reach(queries, group), queries.homes[group]
        for cell in range(first, stop):
            if _within(cells, cell, _distance(cells.centres, home, cells.centres, cell), reach):
                return 1
    return 0


def search_shard(
    cells: Cells, number: int, shard: Shard, tags: Tags, queries: Queries, groups: Array, power: int
) -> None:
    """Update the lists of these groups with a shard's rows. `tags` is indexed by vertex."""
    own, vertices = cells.of_shard(number), cells.vertices_of(number)
    size = _LARGEST_GROUP + 1  # `_scan` takes two queries at a time.
    batch = _Batch(
        np.zeros(size, np.int32),
        np.zeros((size, cells.centres.shape[1]), np.float32),
        np.zeros(size),
        np.zeros(size, np.float32),
        np.zeros((2, LANES), np.float32),
        np.zeros((1, LANES)),
    )
    target = _Target(shard, own.start, vertices, tags.at(vertices))
    _search(cells, target, queries, groups, power, batch, empty_heap(len(own)))


@kernel
def _search(
    cells: Cells,
    target: _Target,
    queries: Queries,
    groups: Array,
    power: int,
    batch: _Batch,
    heap: Heap,
) -> int:
    """Each group visits the cells in the order of their centres' distances from its own."""
    for group in groups:
        for query in queries.order[queries.starts[group] : queries.starts[group + 1]]:
            _update_radius(queries, query, power)
        reach, home, size = _reach(queries, group), queries.homes[group], 0
        for cell in range(target.first, target.first + len(target.shard.pack_starts) - 1):
            apart = _distance(cells.centres, home, cells.centres, cell)
            if _within(cells, cell, apart, reach):
                size = push(heap, size, apart, cell)
        while size and heap.keys[0] <= 2 * reach:
            apart, cell = heap.keys[0], heap.items[0]
            size = pop(heap, size)
            if _within(cells, cell, apart, reach):
                count = _gather(cells, cell, apart, target, queries, group, power, batch)
                if count and _scan(cells, cell, target, queries, count, power, batch):
                    reach = _reach(queries, group)
    return 0


@summing_helper
def _squares(left: Array, i: int, right: Array, j: int) -> float:
    total = 0.0
    for axis in range(left.shape[1]):
        total += (left[i, axis] - right[j, axis]) * (left[i, axis] - right[j, axis])
    return total


@helper
def _distance(left: Array, i: int, right: Array, j: int) -> float:
    return np.sqrt(_squares(left, i, right, j))


@helper
def _update_radius(queries: Queries, query: int, power: int) -> None:
    """A Manhattan distance is at least the Euclidean one, so it serves as a radius too."""
    last = queries.lists.distances[query, queries.lists.distances.shape[1] - 1]
    distance = np.sqrt(last) if power == 2 else last
    queries.radii[query] = distance * (1 + 1e-6) + queries.rounding[query]


@helper
def _reach(queries: Queries, group: int) -> float:
    """How far from its own centre a neighbour of this group can be."""
    reach = 0.0
    for query in queries.order[queries.starts[group] : queries.starts[group + 1]]:
        reach = max(reach, queries.from_home[query] + queries.radii[query])
    return reach * (1 + 1e-9)


@helper
def _within(cells: Cells, cell: int, apart: float, reach: float) -> bool:
    """Whether a cell can have a row within `reach` of a centre that is `apart` from its own."""
    return apart <= 2 * reach and apart <= reach + cells.radii[cell]


@helper
def _gather(
    cells: Cells,
    cell: int,
    apart: float,
    target: _Target,
    queries: Queries,
    group: int,
    power: int,
    batch: _Batch,
) -> int:
    """Put the group's queries that need this cell into the batch. Returns their number."""
    centres, width, unit = cells.centres, cells.centres.shape[1], cells.radii[cell]
    slope = apart if power == 2 else _largest_step(centres, queries.homes[group], cell)
    count, checked, allowed = 0, -1, False
    for query in queries.order[queries.starts[group] : queries.starts[group + 1]]:
        radius, home = queries.radii[query], queries.from_home[query]
        if not _within(cells, cell, apart, (home + radius) * (1 + 1e-9)):
            continue
        if checked < 0 or not _same_tags(queries.tags, query, checked):
            checked, allowed = query, _allows_any(cells, cell, target, queries.tags, query)
        if not allowed:
            continue
        squares = _squares(queries.sketches, query, centres, cell)
        rounding = 1e-9 * (squares + home * home + radius * radius)
        beyond_bisector = squares - home * home - rounding > 2 * slope * radius
        if beyond_bisector or squares > (radius + unit) ** 2 * (1 + 1e-9):
            continue
        far = squares > (_FAR * unit) ** 2
        scale = 0.0 if far else (-2 if power == 2 else 1) / unit
        for axis in range(width):
            batch.offsets[count, axis] = (
                queries.sketches[query, axis] - centres[cell, axis]
            ) * scale
        margin, size = float32_margin(width), squares / unit / unit
        base = size * (1 - margin) if power == 2 else -margin * np.sqrt(size * width)
        batch.queries[count], batch.bases[count] = query, -np.inf if far else base
        batch.limits[count] = _limit(radius / unit, batch.bases[count], power)
        count += 1
    batch.limits[count] = -np.inf
    return count


@helper
def _largest_step(centres: Array, one: int, other: int) -> float:
    """In place of their distance, this gives the Manhattan distance to their bisector."""
    step = 0.0
    for axis in range(centres.shape[1]):
        step = max(step, abs(centres[one, axis] - centres[other, axis]))
    return step


@helper
def _same_tags(tags: Tags, one: int, other: int) -> bool:
    return tags.alike[one] == tags.alike[other] and tags.apart[one] == tags.apart[other]


@helper
def _allows_any(cells: Cells, cell: int, target: _Target, tags: Tags, query: int) -> bool:
    offset = cells.starts[target.first]
    for row in range(cells.starts[cell] - offset, cells.starts[cell + 1] - offset):
        if allows(tags, query, target.tags, row):
            return True
    return False


@helper
def _limit(radius: float, base: float, power: int) -> float:
    return (radius * radius if power == 2 else radius) - base + _TINY


@helper
def _scan(
    cells: Cells,
    cell: int,
    target: _Target,
    queries: Queries,
    count: int,
    power: int,
    batch: _Batch,
) -> bool:
    """Score two queries against each pack at once, and measure the pairs that score low enough.
    Returns whether there were any.

    For offsets x and y, the score is |y|² − 2 x·y, or Σ |x − y|, less what rounding could add.
    """
    packs, offsets, width = target.shard.packs, batch.offsets, cells.centres.shape[1]
    tops, row = target.shard.pack_starts, cells.starts[cell] - cells.starts[target.first]
    measured = False
    for top in range(tops[cell - target.first], tops[cell - target.first + 1], width + 1):
        for at in range(0, count, 2):
            first = second = load(packs, top + width, 0)
            if power == 2:
                for axis in range(width):
                    values = load(packs, top + axis, 0)
                    first = times_plus(values, splat(offsets[at, axis], packs), first)
                    second = times_plus(values, splat(offsets[at + 1, axis], packs), second)
            else:
                for axis in range(width):
                    values = load(packs, top + axis, 0)
                    first = plus(first, gap(values, splat(offsets[at, axis], packs)))
                    second = plus(second, gap(values, splat(offsets[at + 1, axis], packs)))
            if below(first, splat(batch.limits[at], packs)) | below(
                second, splat(batch.limits[at + 1], packs)
            ):
                store(batch.scores, 0, 0, first)
                store(batch.scores, 1, 0, second)
                for place in range(at, at + 2):
                    _measure(target, row, cells.radii[cell], queries, place, power, batch)
                measured = True
        row += LANES
    return measured


@helper
def _measure(
    target: _Target, row: int, unit: float, queries: Queries, place: int, power: int, batch: _Batch
) -> None:
    """Offer a query the rows of a pack whose scores are below its limit."""
    query, lists, rows = batch.queries[place], queries.lists, target.shard.rows
    shortened = queries.sketches.shape[1] < rows.shape[1]
    hits = below(load(batch.scores, place & 1, 0), splat(batch.limits[place], batch.scores))
    while hits:
        lane = first_lane(hits)
        hits &= hits - 1
        other, last = row + lane, lists.distances[query, lists.distances.shape[1] - 1]
        if batch.scores[place & 1, lane] >= batch.limits[place]:
            continue
        if not allows(queries.tags, query, target.tags, other):
            continue
        if shortened and _lower_bound(queries.rows, query, rows, other) > last:
            continue
        distance = dense_distance(queries.rows, query, rows, other, power, batch.sums)
        if distance <= last:
            offer(lists, query, target.vertices[other], distance)
            _update_radius(queries, query, power)
            batch.limits[place] = _limit(queries.radii[query] / unit, batch.bases[place], power)


@summing_helper
def _lower_bound(left: Array, i: int, right: Array, j: int) -> float:
    """On a squared distance. It is summed in the rows' own precision, and so is often quicker."""
    total = left[i, 0] - left[i, 0]
    for column in range(left.shape[1]):
        total += (left[i, column] - right[j, column]) * (left[i, column] - right[j, column])
    return total * (1 - float32_margin(left.shape[1])) - _TINY
