"""The neighbors stage: distances, reduced at once to each vertex's nearest."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.inputs.points import Points, StoredPoints, wants_tree
from isodask.recipes.prepare import INPUT, SAMPLED_ROWS, share
from isodask.recipes.sizes import FIRST_CAPACITY, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.generalize import regression_width
from isodask_stages.metrics import METRICS
from isodask_stages.neighbors import supervised
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists, Tags, empty_lists, merge
from isodask_stages.neighbors.supervised import Dissimilarity, Exponential, Penalty
from isodask_stages.neighbors.tiles import Side, search_tile


@dataclass(frozen=True)
class Query:
    """What to search for: how many neighbours, and within what radius and classes."""

    neighbors: int
    radius: float | None = None
    #: "same" or "other" restricts neighbours by class.
    classes: str = "any"

    def bound(self, metric: str) -> float:
        """A distance that equals the radius is within it, whatever squaring it rounds off."""
        return np.inf if self.radius is None else METRICS[metric].reduce(self.radius) * (1 + 1e-12)

    def empty(self, count: int, metric: str) -> NeighborLists:
        return empty_lists(count, self.neighbors, self.bound(metric))

    def tags(self, stored_points: StoredPoints, points: Points) -> Tags:
        if self.classes == "any":
            return points.own_tags()
        labels = stored_points.vertices["labels"]
        return points.own_tags(labels) if self.classes == "same" else points.own_tags(None, labels)


def build_kd_tree(stored_points: StoredPoints) -> Block:
    tree = stored_points.open().tree
    assert tree is not None
    return tree._asdict()


def with_kd_tree(run: Runner, stored_points: StoredPoints) -> StoredPoints:
    if not wants_tree(stored_points.chunks, stored_points.size, stored_points.metric):
        return stored_points
    return replace(stored_points, tree=run(INPUT.once(build_kd_tree, stored_points)))


def band_count(shape: Shape, size: int) -> int:
    """The number of bands. There is a task for each pair of bands, and its lists are stored, so the
    bands are few."""
    tiles = -(-size // shape.tile)
    return min(tiles, max(4, tiles // 2), 32)


def search_band(band: int, stored_points: StoredPoints, query: Query, bands: int) -> Block:
    """Some vertices against all, by the tree or in a precomputed matrix."""
    points = stored_points.open()
    tags = query.tags(stored_points, points)
    parts: list[tuple[Array, Array | None]]
    if points.tree is None:
        parts = [(tile, None) for tile in share(points.tiles, band, bands)]
    else:
        own = slice(band * stored_points.size // bands, (band + 1) * stored_points.size // bands)
        parts = [(points.tree.vertices[own], points.tree.rows[own])]
    vertices = np.concatenate([tile for tile, _ in parts])
    lists, first = query.empty(len(vertices), stored_points.metric), 0
    for tile, rows in parts:
        rows = points.take(tile) if rows is None else rows
        points.search(rows, tags.at(tile), tags, lists.at(slice(first, first + len(tile))))
        first += len(tile)
    return {"queries": vertices, **lists._asdict()}


def search_band_pair(pair: int, stored_points: StoredPoints, query: Query, bands: int) -> Block:
    """Two bands against each other. Each tile of distances serves its rows and its columns."""
    points = stored_points.open()
    tags = query.tags(stored_points, points)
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
            search_tile(left, left if i == j else side(j), points.power)
    return {"queries": np.concatenate(tiles), **lists._asdict()}


def merge_bands(parts: StepResult, stored_points: StoredPoints, query: Query) -> Block:
    """Each vertex's nearest, from the lists that the search's tasks found."""
    lists = query.empty(stored_points.size, stored_points.metric)
    for block in range(parts.blocks):
        merge(lists, parts.read(block, "queries")["queries"], parts.load(NeighborLists, block))
    found = lists.vertices != NO_NEIGHBOR
    if query.classes == "any" and query.radius is None and not lists.distances[found].any():
        raise InputError(
            "Every row is at distance 0 from all its neighbours, so there is no shape to find. "
            f"If the values are tinier than 1e-150, change their units; or raise {opt.neighbors}."
        )
    longest = max(1, int(found.any(axis=0).sum())) if query.radius else query.neighbors
    distances = METRICS[stored_points.metric].restore(lists.distances[:, :longest])
    lists = NeighborLists(lists.vertices[:, :longest], distances)
    return {**lists._asdict(), "full": bool(found[:, -1].any())}


def nearest(run: Runner, stored_points: StoredPoints, query: Query) -> StepResult:
    """Search for every vertex's neighbours. The rows are divided into bands, which tasks share."""
    query = replace(query, neighbors=min(query.neighbors, stored_points.size - 1))
    bands = band_count(stored_points.chunks.shape, stored_points.size)
    if stored_points.tree or stored_points.metric == "precomputed":
        parts = NEIGHBORS.each(bands, search_band, stored_points, query, bands)
    else:
        parts = NEIGHBORS.each(
            bands * (bands + 1) // 2, search_band_pair, stored_points, query, bands
        )
    return run(NEIGHBORS.once(merge_bands, run(parts), stored_points, query))


def within_radius(run: Runner, stored_points: StoredPoints, radius: float) -> StepResult:
    """All neighbours within the radius, by searching with longer lists until none is full."""
    capacity = FIRST_CAPACITY
    while (lists := nearest(run, stored_points, Query(capacity, radius))).values()["full"]:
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


def neighborhoods(run: Runner, stored_points: StoredPoints, settings: Settings) -> StepResult:
    """Each vertex's neighbours, in whichever way the settings ask for them."""
    if measure := dissimilarity(run, stored_points, settings):
        queries = (Query(settings.neighbors, None, classes) for classes in ("same", "other"))
        within, between = (nearest(run, stored_points, query) for query in queries)
        return run(NEIGHBORS.once(choose_by_class, within, between, measure))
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


def choose_by_class(within: StepResult, between: StepResult, measure: Dissimilarity) -> Block:
    same, other = within.load(NeighborLists), between.load(NeighborLists)
    bandwidth = regression_width(np.minimum(same.distances[:, 0], other.distances[:, 0]))
    return {**supervised.choose(same, other, measure)._asdict(), "bandwidth": bandwidth}


def _cost(sizes: Sizes) -> Cost:
    lists, bands = sizes.lists, band_count(sizes.shape, sizes.n)
    precomputed = sizes.settings.metric == "precomputed"
    # A band's lists are stored once, or once for each band that it is paired with. Then merged.
    stored = lists * (2 if sizes.has_tree or precomputed else 1 + bands)
    numbered_entries = 5 * sizes.tile * precomputed  # With their rows, columns and tags.
    task = sizes.searching + 2 * lists / bands + numbered_entries
    if sizes.settings.algorithm.dissimilarity:  # Two searches, stacked, scored and sorted.
        return Cost(task, 9 * lists, 2 * stored + lists)
    return Cost(task, 2.5 * lists, stored)


NEIGHBORS = Stage("neighbors", 2, _cost)
