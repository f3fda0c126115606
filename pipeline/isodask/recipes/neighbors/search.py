"""The search for every vertex's k nearest, or for all within a radius."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.inputs.chunks import Shape
from isodask.inputs.searching import (
    QUERY_ROWS,
    AllPairsSearcher,
    IndexSearcher,
    MatrixSearcher,
    open_searcher,
    unindexed_searcher,
)
from isodask.inputs.stored_lists import Neighbors, Query, StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.inputs.subsample import Subsample
from isodask.recipes.base.sizes import FIRST_CAPACITY, NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.neighbors.filtered import filter_lists
from isodask.recipes.neighbors.index import build_index
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div
from isodask_stages.errors import opt
from isodask_stages.neighbors import choice
from isodask_stages.neighbors.lists import NeighborLists, merge
from isodask_stages.neighbors.tiles import Side
from isodask_stages.thresholds import THRESHOLDS

#: The memory for one entry of the lists, while they are made into a graph.
_GRAPH_ENTRY = 100.0


class PartialLists(NamedTuple):
    """What one task found for some vertices, by reduced distance."""

    queries: Array
    lists: NeighborLists


def band_count(shape: Shape, size: int) -> int:
    """The number of bands. There is a task for each pair of bands, and its lists are stored, so the
    bands are few."""
    tiles = ceil_div(size, shape.tile)
    return min(tiles, max(4, tiles // 2), 32)


def with_index(run: Runner, stored_points: StoredPoints) -> StoredPoints:
    return replace(stored_points, index=build_index(run, NEIGHBORS, stored_points))


def search_cells(band: int, stored_points: StoredPoints, query: Query, parts: int) -> PartialLists:
    """A part of one shard of the index against all vertices."""
    searcher = open_searcher(stored_points)
    assert isinstance(searcher, IndexSearcher)
    vertices, rows, homes = searcher.index.band(*divmod(band, parts), parts)
    tags = query.tags(stored_points)
    lists = query.empty(len(rows), stored_points.metric)
    if len(rows):
        searcher.index.search(rows, tags.at(vertices), tags, lists, homes)
    return PartialLists(vertices, lists)


def search_precomputed(
    band: int, stored_points: StoredPoints, query: Query, bands: int
) -> PartialLists:
    searcher = open_searcher(stored_points)
    points = searcher.points
    tags = query.tags(stored_points)
    tiles = points.share(band, bands)
    lists = query.empty(sum(map(len, tiles)), stored_points.metric)
    first = 0
    for tile in tiles:
        own = lists.at(slice(first, first + len(tile)))
        searcher.search(points.take(tile), tags.at(tile), tags, own)
        first += len(tile)
    return PartialLists(np.concatenate(tiles), lists)


def search_band_pair(
    pair: int, stored_points: StoredPoints, query: Query, bands: int
) -> PartialLists:
    """Two bands against each other. Each tile of distances serves its rows and its columns."""
    points = stored_points.open()
    searcher = AllPairsSearcher(points)
    tags = query.tags(stored_points)
    first, second = np.transpose(np.triu_indices(bands))[pair]
    lefts = points.share(first, bands)
    tiles = lefts
    if second != first:
        tiles = lefts + points.share(second, bands)
    stops = np.cumsum(list(map(len, tiles)))
    lists = query.empty(int(stops[-1]), stored_points.metric)

    def side(number: int) -> Side:
        tile = tiles[number]
        own = lists.at(slice(stops[number] - len(tile), stops[number]))
        return Side(points.take(tile), tile, tags.at(tile), own)

    for i in range(len(lefts)):
        left = side(i)
        if first == second:
            searcher.search_tile(left, left)
        later = i + 1 if first == second else len(lefts)
        for j in range(later, len(tiles)):
            searcher.search_tile(left, side(j))
    return PartialLists(np.concatenate(tiles), lists)


def merge_bands(
    parts: StepResult[PartialLists], stored_points: StoredPoints, query: Query
) -> Neighbors:
    """Each vertex's nearest, from the lists that the search's tasks found."""
    lists = query.empty(stored_points.size, stored_points.metric)
    for part in parts.load_each():
        merge(lists, part.queries, part.lists)
    found = lists.is_listed()
    longest = query.neighbors
    if query.radius:
        longest = max(1, int(found.any(axis=0).sum()))
    distances = stored_points.metric.restore(lists.distances[:, :longest])
    return Neighbors(lists.vertices[:, :longest], distances, is_full=bool(found[:, -1].any()))


def _search_step(stored_points: StoredPoints, query: Query) -> Step[PartialLists]:
    """The vertices are divided into bands, which tasks share."""
    size = stored_points.size
    index = stored_points.index
    if index:
        band_rows = min(QUERY_ROWS, max(THRESHOLDS.indexed_queries, size // 32))
        parts = -(-size // (index.shards.blocks * band_rows))
        return NEIGHBORS.each(
            index.shards.blocks * parts, search_cells, stored_points, query, parts
        )
    bands = band_count(stored_points.chunks.shape, size)
    if unindexed_searcher(stored_points.metric) is MatrixSearcher:
        return NEIGHBORS.each(bands, search_precomputed, stored_points, query, bands)
    return NEIGHBORS.each(bands * (bands + 1) // 2, search_band_pair, stored_points, query, bands)


def _stored_query(run: Runner, stored_points: StoredPoints, query: Query) -> Query:
    """The query, or else the next larger one whose search the store has in full. Tasks read its
    lists whole. So unless this job planned for those, they must be a small part of the memory."""
    if query.radius is not None or run.has(_search_step(stored_points, query)):
        return query
    counts = set()
    for record in run.store.records_of(NEIGHBORS.name):
        counts.add(record["parameters"].get("query.neighbors", 0))
    memory = run.budget_for(NEIGHBORS.name).size / 8
    for count in sorted(count for count in counts if count > query.neighbors):
        larger = replace(query, neighbors=count)
        step = _search_step(stored_points, larger)
        fits = NEIGHBOR * stored_points.size * count <= memory or step.name in run.steps
        if fits and run.has(step):
            return larger
    return query


def nearest(run: Runner, stored_points: StoredPoints, query: Query) -> StoredLists:
    """Every vertex's neighbours."""
    count = min(query.neighbors, stored_points.size - 1)
    query = replace(query, neighbors=count)
    if isinstance(stored_points, Subsample):
        return StoredLists(run(NEIGHBORS.once(filter_lists, stored_points, query)), count)
    query = _stored_query(run, stored_points, query)
    parts = run(_search_step(stored_points, query))
    return StoredLists(run(NEIGHBORS.once(merge_bands, parts, stored_points, query)), count)


def _capacities(vertices: int) -> list[int]:
    """The lengths of the lists that a search within a radius tries in turn."""
    capacities = [min(FIRST_CAPACITY, vertices - 1)]
    while capacities[-1] < vertices - 1:
        capacities.append(min(4 * capacities[-1], vertices - 1))
    return capacities


def most_listed(vertices: int, memory: float) -> int:
    """For each vertex, the most neighbours that all those searches may list within this memory."""
    first, *later = _capacities(vertices)
    return first + sum(each for each in later if _GRAPH_ENTRY * vertices * each <= memory)


def within_radius(run: Runner, stored_points: StoredPoints, radius: float) -> StoredLists:
    """All neighbours within the radius, by searching with longer lists until none is full."""
    size = stored_points.size
    if isinstance(stored_points, Subsample):
        return nearest(run, stored_points, Query(size, radius))
    first, *later = _capacities(size)
    lists = nearest(run, stored_points, Query(first, radius))
    for capacity in later:
        if not lists.step.read.is_full:
            break
        query = Query(capacity, radius)
        crowded = f"Some rows have over {lists.count} neighbours, and their"
        remedy = f"limit them with {opt.radius} or {opt.neighbors}"
        run.budget.reserve(_GRAPH_ENTRY * size * capacity, f"{crowded} graph", remedy)
        disk = _cost(Sizes(stored_points.chunks.shape, size, Settings(neighbors=capacity))).disk
        run.reserve_disk(disk, [_search_step(stored_points, query)], f"{crowded} lists", remedy)
        lists = nearest(run, stored_points, query)
    return lists


def _cost(sizes: Sizes) -> Cost:
    """Only a sample shows whether an index pays, so this allows for either search."""
    bands = band_count(sizes.shape, sizes.n)
    task = sizes.searching + 2 * sizes.lists / bands
    searches = 2 if sizes.settings.algorithm.dissimilarity else 1  # Within classes, and between.
    merging = 4 * searches * sizes.lists
    planning_cells = sizes.searching + sizes.shard

    # A band's lists are stored for each band that it is paired with, and then merged.
    surely_indexed = sizes.may_have_index and sizes.shape.features <= choice.FEW_FEATURES
    copies = 1 if surely_indexed else bands
    lists = searches * (copies + 2) * sizes.lists
    index = sizes.n * sizes.indexed_row + 3 * sizes.column
    return Cost(task, max(merging, planning_cells), lists + index)


NEIGHBORS = Stage("neighbors", 7, _cost)
