"""The neighbors stage: distances, reduced at once to each vertex's nearest."""

from dataclasses import dataclass, replace

import numpy as np

from isodask.chunks import Shape
from isodask.engine.runner import Runner
from isodask.engine.steps import each, once
from isodask.points import Points, Space, wants_tree
from isodask.recipes.prepare import share
from isodask.settings import Settings
from isodask.store.blocks import Block, Stored
from isodask_stages import supervised
from isodask_stages.arrays import Array
from isodask_stages.distances import reduce, restore
from isodask_stages.errors import InputError
from isodask_stages.generalize import regression_width
from isodask_stages.neighbors import NOBODY, Lists, Side, Tags, empty_lists, merge, search_tile
from isodask_stages.supervised import Exponential, Penalty

#: An ε-search starts with lists this long, and quadruples them while any is full.
FIRST_ROOM = 32
_SAMPLE = 2048


@dataclass(frozen=True)
class Query:
    neighbors: int
    radius: float | None = None
    #: "same" or "other" restricts neighbours by class.
    classes: str = "any"

    def bound(self, metric: str) -> float:
        """A distance that equals the radius is within it, whatever squaring it rounds off."""
        return np.inf if self.radius is None else reduce(self.radius, metric) * (1 + 1e-12)

    def empty(self, count: int, metric: str) -> Lists:
        return empty_lists(count, self.neighbors, self.bound(metric))

    def tags(self, space: Space, points: Points) -> Tags:
        if self.classes == "any":
            return points.own_tags()
        labels = space.vertices["labels"]
        return points.own_tags(labels) if self.classes == "same" else points.own_tags(None, labels)


def plant_tree(space: Space) -> Block:
    tree = space.open().tree
    assert tree is not None
    return tree._asdict()


def indexed(run: Runner, space: Space) -> Space:
    if not wants_tree(space.chunks, space.size, space.metric):
        return space
    return replace(space, tree=run(once("input", plant_tree, space)))


def band_count(shape: Shape, size: int) -> int:
    """Bands of tiles. Each pair of bands is a task, whose lists are stored, so they are few."""
    tiles = -(-size // shape.tile)
    return min(tiles, max(4, tiles // 2), 32)


def search_band(band: int, space: Space, query: Query, bands: int) -> Block:
    """Some vertices against all, by the tree or in a precomputed matrix."""
    points = space.open()
    tags = query.tags(space, points)
    parts: list[tuple[Array, Array | None]]
    if points.tree is None:
        parts = [(tile, None) for tile in share(points.tiles, band, bands)]
    else:
        own = slice(band * space.size // bands, (band + 1) * space.size // bands)
        parts = [(points.tree.vertices[own], points.tree.rows[own])]
    vertices = np.concatenate([tile for tile, _ in parts])
    lists, first = query.empty(len(vertices), space.metric), 0
    for tile, rows in parts:
        rows = points.take(tile) if rows is None else rows
        points.search(rows, tags.at(tile), tags, lists.at(slice(first, first + len(tile))))
        first += len(tile)
    return {"queries": vertices, **lists._asdict()}


def search_band_pair(pair: int, space: Space, query: Query, bands: int) -> Block:
    """Two bands against each other. Each tile of distances serves its rows and its columns."""
    points = space.open()
    tags = query.tags(space, points)
    first, second = (int(side[pair]) for side in np.triu_indices(bands))
    lefts, rights = share(points.tiles, first, bands), share(points.tiles, second, bands)
    tiles = lefts if first == second else lefts + rights
    stops = np.cumsum([len(tile) for tile in tiles])
    lists = query.empty(int(stops[-1]), space.metric)

    def side(number: int) -> Side:
        tile = tiles[number]
        own = lists.at(slice(stops[number] - len(tile), stops[number]))
        return Side(points.take(tile), tile, tags.at(tile), own)

    for i in range(len(lefts)):
        left = side(i)
        for j in range(i if first == second else len(lefts), len(tiles)):
            search_tile(left, left if i == j else side(j), points.power)
    return {"queries": np.concatenate(tiles), **lists._asdict()}


def merge_bands(parts: Stored, space: Space, query: Query) -> Block:
    lists = query.empty(space.size, space.metric)
    for block in range(parts.blocks):
        merge(lists, parts.read(block, "queries")["queries"], parts.load(Lists, block))
    found = lists.vertices != NOBODY
    if query.classes == "any" and query.radius is None and not lists.distances[found].any():
        raise InputError(
            "Every row is at distance 0 from all its neighbours, so there is no shape to find. "
            "If the values are tinier than 1e-150, change their units; or raise --neighbors."
        )
    longest = max(1, int(found.any(axis=0).sum())) if query.radius else query.neighbors
    lists = Lists(lists.vertices[:, :longest], restore(lists.distances[:, :longest], space.metric))
    return {**lists._asdict(), "full": bool(found[:, -1].any())}


def nearest(run: Runner, space: Space, query: Query) -> Stored:
    query = replace(query, neighbors=min(query.neighbors, space.size - 1))
    bands = band_count(space.chunks.shape, space.size)
    if space.tree or space.metric == "precomputed":
        parts = each("neighbors", bands, search_band, space, query, bands)
    else:
        parts = each("neighbors", bands * (bands + 1) // 2, search_band_pair, space, query, bands)
    return run(once("neighbors", merge_bands, run(parts), space, query))


def within_radius(run: Runner, space: Space, radius: float) -> Stored:
    room = FIRST_ROOM
    while (lists := nearest(run, space, Query(room, radius))).values()["full"]:
        if room >= space.size - 1:
            break
        purpose = f"Some rows have over {room} neighbours, and their graph"
        room = min(4 * room, space.size - 1)
        run.budget.reserve(100.0 * space.size * room, purpose, "limit them with --radius or -k")
    return lists


def neighborhoods(run: Runner, space: Space, settings: Settings) -> Stored:
    if settings.radius is not None:
        return within_radius(run, space, settings.radius)
    return nearest(run, space, Query(settings.neighbors))


def sample_distances(space: Space, seed: int) -> Block:
    sample = np.random.default_rng(seed).permutation(space.size)[:_SAMPLE]
    distances = space.open().distances(sample, sample)
    np.fill_diagonal(distances, 0)
    # Rounded, because the last bits depend on the order of the rows.
    mean, largest = distances.sum() / (len(sample) * (len(sample) - 1)), distances.max()
    return {"mean": float(f"{mean:.10g}"), "largest": float(f"{largest:.10g}")}


def dissimilarity(run: Runner, space: Space, settings: Settings) -> Exponential | Penalty:
    spread = run(once("input", sample_distances, space, settings.seed)).values()
    if settings.method == "slle":
        return Penalty(settings.alpha * spread["largest"])
    return Exponential(settings.alpha, settings.beta or spread["mean"] ** 2 or 1.0)


def choose_by_class(within: Stored, between: Stored, measure: Exponential | Penalty) -> Block:
    same, other = within.load(Lists), between.load(Lists)
    bandwidth = regression_width(np.minimum(same.distances[:, 0], other.distances[:, 0]))
    return {**supervised.choose(same, other, measure)._asdict(), "bandwidth": bandwidth}


def least_dissimilar(run: Runner, space: Space, k: int, measure: Exponential | Penalty) -> Stored:
    within, between = (nearest(run, space, Query(k, None, kind)) for kind in ("same", "other"))
    return run(once("neighbors", choose_by_class, within, between, measure))
