"""The neighbors stage: distances, reduced at once to each vertex's nearest."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.inputs.chunks import Shape
from isodask.inputs.points import StoredPoints
from isodask.inputs.searching import (
    QUERY_ROWS,
    AllPairsSearcher,
    IndexSearcher,
    Searcher,
    open_searcher,
)
from isodask.recipes.base.sizes import FIRST_CAPACITY, FLOAT64, INT32, INT64, NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import INPUT, SAMPLED_ROWS, share
from isodask.recipes.neighbors.index import SAMPLED_FOR_A_CELL, build_index
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import opt
from isodask_stages.generalize import regression_width
from isodask_stages.metrics import Metric
from isodask_stages.neighbors import cells, choice, supervised
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists, Tags, empty_lists, merge
from isodask_stages.neighbors.supervised import Dissimilarity, Exponential, Penalty
from isodask_stages.neighbors.tiles import Side
from isodask_stages.thresholds import THRESHOLDS


@dataclass(frozen=True)
class Query:
    """What to search for: how many neighbours, and within what radius and classes."""

    neighbors: int
    radius: float | None = None
    #: "same" or "other" restricts neighbours by class.
    classes: str = "any"

    def bound(self, metric: Metric) -> float:
        """A distance that equals the radius is within it, whatever squaring it rounds off."""
        return np.inf if self.radius is None else metric.reduce(self.radius) * (1 + 1e-12)

    def empty(self, count: int, metric: Metric) -> NeighborLists:
        return empty_lists(count, self.neighbors, self.bound(metric))

    def tags(self, stored_points: StoredPoints, searcher: Searcher) -> Tags:
        if self.classes == "any":
            return searcher.tags()
        labels = stored_points.vertices["labels"]
        if self.classes == "same":
            return searcher.tags(alike=labels)
        return searcher.tags(apart=labels)


def band_count(shape: Shape, size: int) -> int:
    """The number of bands. There is a task for each pair of bands, and its lists are stored, so the
    bands are few."""
    tiles = -(-size // shape.tile)
    return min(tiles, max(4, tiles // 2), 32)


def with_index(run: Runner, stored_points: StoredPoints) -> StoredPoints:
    return replace(stored_points, index=build_index(run, NEIGHBORS, stored_points))


def search_cells(band: int, stored_points: StoredPoints, query: Query, parts: int) -> Block:
    """A part of one shard of the index against all vertices."""
    searcher = open_searcher(stored_points)
    assert isinstance(searcher, IndexSearcher)
    vertices, rows, homes = searcher.index.band(*divmod(band, parts), parts)
    tags = query.tags(stored_points, searcher)
    lists = query.empty(len(rows), stored_points.metric)
    if len(rows):
        searcher.index.search(rows, tags.at(vertices), tags, lists, homes)
    return {"queries": vertices, **lists._asdict()}


def search_precomputed(band: int, stored_points: StoredPoints, query: Query, bands: int) -> Block:
    searcher = open_searcher(stored_points)
    points = searcher.points
    tags = query.tags(stored_points, searcher)
    tiles = share(points.tiles, band, bands)
    lists, first = query.empty(sum(map(len, tiles)), stored_points.metric), 0
    for tile in tiles:
        own = lists.at(slice(first, first + len(tile)))
        searcher.search(points.take(tile), tags.at(tile), tags, own)
        first += len(tile)
    return {"queries": np.concatenate(tiles), **lists._asdict()}


def search_band_pair(pair: int, stored_points: StoredPoints, query: Query, bands: int) -> Block:
    """Two bands against each other. Each tile of distances serves its rows and its columns."""
    points = stored_points.open()
    searcher = AllPairsSearcher(points)
    tags = query.tags(stored_points, searcher)
    first, second = (int(side[pair]) for side in np.triu_indices(bands))
    lefts, rights = share(points.tiles, first, bands), share(points.tiles, second, bands)
    tiles = lefts if first == second else lefts + rights
    stops = np.cumsum([len(tile) for tile in tiles])
    lists = query.empty(int(stops[-1]), stored_points.metric)

    def side(number: int) -> Side:
        tile = tiles[number]
        own = lists.at(slice(stops[number] - len(tile), stops[number]))
        return Side(points.take(tile), tile, tags.at(tile), own)

    for i in range(len(lefts)):
        left = side(i)
        for j in range(i if first == second else len(lefts), len(tiles)):
            searcher.search_tile(left, left if i == j else side(j))
    return {"queries": np.concatenate(tiles), **lists._asdict()}


def merge_bands(parts: StepResult, stored_points: StoredPoints, query: Query) -> Block:
    """Each vertex's nearest, from the lists that the search's tasks found."""
    lists = query.empty(stored_points.size, stored_points.metric)
    for block in range(parts.blocks):
        merge(lists, parts.read(block, "queries")["queries"], parts.load(NeighborLists, block))
    found = lists.vertices != NO_NEIGHBOR
    longest = max(1, int(found.any(axis=0).sum())) if query.radius else query.neighbors
    distances = stored_points.metric.restore(lists.distances[:, :longest])
    lists = NeighborLists(lists.vertices[:, :longest], distances)
    return {**lists._asdict(), "full": bool(found[:, -1].any())}


@dataclass(frozen=True)
class StoredLists:
    """Each vertex's `count` nearest: the first of the lists that a step holds."""

    step: StepResult
    count: int

    def load(self) -> NeighborLists:
        return self.step.load(NeighborLists).nearest(self.count)

    def vertices(self) -> Array:
        return np.ascontiguousarray(self.step["vertices"][:, : self.count])


def _search_step(stored_points: StoredPoints, query: Query) -> Step:
    """The vertices are divided into bands, which tasks share."""
    size = stored_points.size
    if index := stored_points.index:
        band_rows = min(QUERY_ROWS, max(THRESHOLDS.indexed_queries, size // 32))
        parts = -(-size // (index.shards.blocks * band_rows))
        return NEIGHBORS.each(
            index.shards.blocks * parts, search_cells, stored_points, query, parts
        )
    bands = band_count(stored_points.chunks.shape, size)
    if stored_points.metric.is_precomputed:
        return NEIGHBORS.each(bands, search_precomputed, stored_points, query, bands)
    return NEIGHBORS.each(bands * (bands + 1) // 2, search_band_pair, stored_points, query, bands)


def _stored_query(run: Runner, stored_points: StoredPoints, query: Query) -> Query:
    """The query, or else the next larger one whose search the store has in full. Tasks read its
    lists whole, which the plan did not allow for, so they must be a small part of the memory."""
    if query.radius is not None or run.has(_search_step(stored_points, query)):
        return query
    store = run.store
    records = (store.record(name) for name in store.step_names() if name.startswith(NEIGHBORS.name))
    counts = {record["parameters"].get("query.neighbors", 0) for record in records if record}
    most = run.budget.size / 8 / run.workers_for(NEIGHBORS.name) / (NEIGHBOR * stored_points.size)
    larger = (replace(query, neighbors=k) for k in sorted(counts) if query.neighbors < k <= most)
    return next((each for each in larger if run.has(_search_step(stored_points, each))), query)


def nearest(run: Runner, stored_points: StoredPoints, query: Query) -> StoredLists:
    """Every vertex's neighbours."""
    count = min(query.neighbors, stored_points.size - 1)
    query = _stored_query(run, stored_points, replace(query, neighbors=count))
    parts = run(_search_step(stored_points, query))
    return StoredLists(run(NEIGHBORS.once(merge_bands, parts, stored_points, query)), count)


def within_radius(run: Runner, stored_points: StoredPoints, radius: float) -> StoredLists:
    """All neighbours within the radius, by searching with longer lists until none is full."""
    capacity = FIRST_CAPACITY
    while (lists := nearest(run, stored_points, Query(capacity, radius))).step.values()["full"]:
        if capacity >= stored_points.size - 1:
            break
        purpose = f"Some rows have over {capacity} neighbours, and their graph"
        capacity = min(4 * capacity, stored_points.size - 1)
        run.budget.reserve(
            100.0 * stored_points.size * capacity,
            purpose,
            f"limit them with {opt.radius} or {opt.neighbors}",
        )
    return lists


def neighborhoods(run: Runner, stored_points: StoredPoints, settings: Settings) -> StoredLists:
    """Each vertex's neighbours, in whichever way the settings ask for them."""
    if measure := dissimilarity(run, stored_points, settings):
        queries = (Query(settings.neighbors, None, classes) for classes in ("same", "other"))
        within, between = (nearest(run, stored_points, query) for query in queries)
        chosen = run(NEIGHBORS.once(choose_by_class, within, between, measure))
        return StoredLists(chosen, within.count)
    if settings.radius is not None:
        return within_radius(run, stored_points, settings.radius)
    return nearest(run, stored_points, Query(settings.neighbors))


def sample_distances(stored_points: StoredPoints, seed: int) -> Block:
    """The mean and the largest distance within a sample of the vertices."""
    sample = np.random.default_rng(seed).permutation(stored_points.size)[:SAMPLED_ROWS]
    distances = stored_points.open().distances(sample, sample)
    np.fill_diagonal(distances, 0)
    # Rounded, because the last bits depend on the order of the rows.
    mean, largest = distances.sum() / (len(sample) * (len(sample) - 1)), distances.max()
    return {"mean": float(f"{mean:.10g}"), "largest": float(f"{largest:.10g}")}


#: Each makes a dissimilarity from the settings, and the mean and the largest of the distances.
DISSIMILARITIES: dict[str, Callable[[Settings, float, float], Dissimilarity]] = {
    "exponential": lambda s, mean, _: Exponential(s.alpha, s.beta or mean**2 or 1.0),
    "penalty": lambda s, _, largest: Penalty(s.alpha * largest),
}


def dissimilarity(
    run: Runner, stored_points: StoredPoints, settings: Settings
) -> Dissimilarity | None:
    """How the labels alter the distances. None if they do not."""
    if (name := settings.algorithm.dissimilarity) is None:
        return None
    spread = run(INPUT.once(sample_distances, stored_points, settings.seed)).values()
    return DISSIMILARITIES[name](settings, spread["mean"], spread["largest"])


def choose_by_class(within: StoredLists, between: StoredLists, measure: Dissimilarity) -> Block:
    same, other = within.load(), between.load()
    bandwidth = regression_width(np.minimum(same.distances[:, 0], other.distances[:, 0]))
    return {**supervised.choose(same, other, measure)._asdict(), "bandwidth": bandwidth}


def _index_cost(sizes: Sizes) -> Cost:
    features, width = sizes.shape.features, choice.widest_sketch(sizes.shape.features)
    sample = FLOAT64 * features * choice.sample_size(sizes.n, features)
    clustered = FLOAT64 * width * SAMPLED_FOR_A_CELL * cells.cell_count(sizes.n)
    planning, sorting = sizes.reading + 3 * sample + clustered, sizes.n * 8 * INT64
    rows_and_sketches = FLOAT64 * (features + width) * min(sizes.n, 1.25 * sizes.shape.step)
    homes_and_order = sizes.n * (3 * INT32 + FLOAT64)
    return Cost(
        sizes.reading + rows_and_sketches + sizes.shard,
        max(planning, sorting),
        sizes.n * sizes.indexed_row + homes_and_order,
    )


def _cost(sizes: Sizes) -> Cost:
    """Only a sample shows whether an index pays, so this allows for either search."""
    lists, bands = sizes.lists, band_count(sizes.shape, sizes.n)
    index = _index_cost(sizes) if sizes.may_have_index else Cost()
    surely_indexed = sizes.may_have_index and sizes.shape.features <= choice.FEW_FEATURES
    # A band's lists are stored once, or once for each band that it is paired with. Then merged.
    once = surely_indexed or sizes.settings.distance.is_precomputed
    task = max(sizes.searching + 2 * lists / bands, index.task)
    # By class there are two searches, which are stacked, scored and sorted.
    searches, merging = (
        (2, 9 * lists) if sizes.settings.algorithm.dissimilarity else (1, 2.5 * lists)
    )
    found = lists + INT64 * sizes.n  # With the vertex that each list belongs to.
    paired = 0 if once else searches * (bands * found + lists)
    disk = max(index.disk + searches * (found + lists), paired) + (searches - 1) * lists
    return Cost(task, max(merging, index.alone), disk)


NEIGHBORS = Stage("neighbors", 4, _cost)
