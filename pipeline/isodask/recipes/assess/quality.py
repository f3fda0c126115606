"""The quality stage: which neighbours a map keeps, and the dimension of the data.

Both are measured against a sample of the vertices, so their cost does not grow with n².
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Chunks, RowBlock, Shape
from isodask.inputs.learned import Vertices
from isodask.inputs.points import Points
from isodask.inputs.stored_lists import Query, StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import MERGING_COLUMNS
from isodask.recipes.neighbors.search import NEIGHBORS, nearest, with_index
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, Rows, ceil_div, sample_of, spans
from isodask_stages.assess.dimension import LocalDimension, local_dimensions
from isodask_stages.assess.neighborhoods import count_nearer, estimated_ranks, row_scores
from isodask_stages.graph import places_in

#: The neighbours that are ranked, and the vertices that they are ranked among.
RANKED_NEIGHBORS, RANKED_AMONG = 10, 2000
#: One sample's error would shift all the rows' scores alike, so they share out several.
_SAMPLES = 4
#: The vertices that the dimension is found from.
_DIMENSION_SAMPLE = 4000
#: Each task reads the whole input, so they are few.
_MOST_BANDS = 32
#: The distances from so many rows to the sample stay in cache while they are counted.
_COUNTED_ROWS = 256


@dataclass(frozen=True)
class StoredMap:
    """The first axes of a fit."""

    fitted: StoredPoints
    placed: StepResult[HasCoordinates]
    dims: int


class RowScores(NamedTuple):
    vertices: Array
    scores: Array


class NeighborsKept(NamedTuple):
    """Each row's own terms. They are NaN for a row that was not judged."""

    trustworthiness: Array
    continuity: Array

    def means(self) -> dict[str, float]:
        """The scores of the whole map."""
        return {name: float(np.nanmean(terms)) for name, terms in self._asdict().items()}


class DimensionCurve(NamedTuple):
    #: A `LocalDimension` for each scale, as a list.
    scales: list[list[float]]


def ranked_count(size: int) -> int:
    """The measure is defined for fewer neighbours than half the rows."""
    return min(RANKED_NEIGHBORS, (size - 1) // 2)


def _bands(shape: Shape, size: int) -> int:
    """A task holds its band's rows, so those are no more than a chunk."""
    return max(ceil_div(size, shape.step), min(_MOST_BANDS, ceil_div(size, shape.tile)))


def _count_nearer(
    points: Points, rows: Rows, vertices: Array, distances: Array, sample: Array
) -> Array:
    """For each of these rows' distances, how many of the sample are nearer to the row."""
    counts = np.zeros(distances.shape)
    for tile in points.tiles_of(sample):
        to_sample = points.measurer(sample[tile])
        for part in spans(len(vertices), _COUNTED_ROWS):
            count_nearer(to_sample(rows[part], vertices[part]), distances[part], counts[part])
    return counts


def rank_listed(band: int, space: StoredPoints, lists: StoredLists, seed: int) -> RowScores:
    """How near a band's neighbours in one space are in this other one."""
    points = space.open()
    vertices = np.concatenate(points.share(band, _bands(space.chunks.shape, space.size)))
    listed = lists.vertices()[vertices]
    rows = points.take_many(vertices)
    distances = points.to_listed(rows, listed)

    shuffled = sample_of(space.size, space.size, seed)
    ranks = np.empty(listed.shape)
    for group in range(_SAMPLES):
        sample = np.roll(shuffled, -group * RANKED_AMONG)[:RANKED_AMONG]
        own = np.flatnonzero(vertices % _SAMPLES == group)
        counts = _count_nearer(points, rows[own], vertices[own], distances[own], sample)
        is_sampled = places_in(sample, space.size) >= 0
        ranks[own] = estimated_ranks(counts, vertices[own], listed[own], is_sampled)
    ranks[distances == 0] = 1  # A copy is no stranger, however many others it ties with.
    return RowScores(vertices, row_scores(ranks, space.size).clip(0, 1))


def _scores(run: Runner, listed_in: StoredPoints, ranked_in: StoredPoints, seed: int) -> Array:
    lists = nearest(run, listed_in, Query(ranked_count(listed_in.size)))
    bands = _bands(ranked_in.chunks.shape, ranked_in.size)
    found = run(QUALITY.each(bands, rank_listed, ranked_in, lists, seed)).read
    return found.scores[np.argsort(found.vertices)]


def copy_axes(chunk: int, drawn: StoredMap, judged: StoredPoints, shape: Shape) -> RowBlock:
    """In units that keep their squares in range."""
    coordinates = drawn.placed.read.coordinates[:, : drawn.dims]
    rows = judged.vertices.read.rows[shape.span(chunk)]
    vertices = drawn.fitted.vertices.read.of_rows[rows]
    return RowBlock(coordinates[vertices] / np.abs(coordinates).max(initial=1e-300))


def number_rows(size: int) -> Vertices:
    return Vertices.of(np.ones(size, bool))


def _in_the_map(run: Runner, drawn: StoredMap, judged: StoredPoints) -> StoredPoints:
    """The coordinates of these points as an input of their own, to be searched as any is."""
    shape = Shape(judged.size, drawn.dims, None, int(FLOAT64))
    chunks = Chunks(shape, run(QUALITY.each(shape.chunks, copy_axes, drawn, judged, shape)))
    vertices = run(QUALITY.once(number_rows, judged.size))
    return with_index(run, StoredPoints(chunks, vertices, judged.size))


def can_be_ranked(points: StoredPoints) -> bool:
    """That takes the distance between any two of them, and a third to compare it with."""
    return points.size > 2 and not (points.is_graph or points.missing_pairs)


def neighbors_kept(
    run: Runner, drawn: StoredMap, judged: StoredPoints, seed: int
) -> NeighborsKept | None:
    """Among these points, whose rows the map has."""
    if not can_be_ranked(judged):
        return None
    in_map = _in_the_map(run, drawn, judged)
    in_data = judged if judged.index else with_index(run, judged)
    vertices = judged.vertices.load()
    return NeighborsKept(
        trustworthiness=vertices.per_row(_scores(run, in_map, in_data, seed)),
        continuity=vertices.per_row(_scores(run, in_data, in_map, seed)),
    )


def draw_sample(stored_points: StoredPoints, seed: int) -> Vertices:
    sample = sample_of(stored_points.size, RANKED_AMONG, seed)
    return stored_points.vertices.load().only(np.sort(sample))


def sampled(run: Runner, stored_points: StoredPoints, seed: int) -> StoredPoints:
    """So few that all their ranks are exact."""
    return stored_points.with_vertices(run(QUALITY.once(draw_sample, stored_points, seed)))


def measure_dimension(stored_points: StoredPoints, seed: int) -> DimensionCurve:
    sample = sample_of(stored_points.size, _DIMENSION_SAMPLE, seed)
    distances = stored_points.open().distances(sample, sample)
    return DimensionCurve([list(scale) for scale in local_dimensions(distances)])


def dimension_curve(run: Runner, stored_points: StoredPoints, seed: int) -> list[LocalDimension]:
    if not can_be_ranked(stored_points):
        return []
    scales = run(QUALITY.once(measure_dimension, stored_points, seed)).read.scales
    return [LocalDimension(int(n), int(d), *shares) for n, d, *shares in scales]


def searching_cost(sizes: Sizes) -> Cost:
    """Of the search for the neighbours that are ranked, in the data and in two maps."""
    settings = Settings(neighbors=RANKED_NEIGHBORS)
    distance = {name: getattr(sizes.settings, name) for name in ("metric", "p", "metric_params")}
    in_data = NEIGHBORS.cost(replace(sizes, settings=replace(settings, **distance)))
    in_map = NEIGHBORS.cost(Sizes(sizes.shape.projected(sizes.d), sizes.n, settings))
    return in_data.then(in_map).then(in_map)


def _cost(sizes: Sizes) -> Cost:
    band = min(sizes.n, sizes.shape.step)
    rows = 2.5 * max(sizes.tile * ceil_div(band, sizes.shape.tile), FLOAT64 * band * sizes.d)
    lists = 3 * RANKED_NEIGHBORS * sizes.column / 2
    ranks = 8 * FLOAT64 * RANKED_NEIGHBORS * band
    task = sizes.searching + rows + lists + ranks + 3 * sizes.coordinates

    sample = min(sizes.n, _DIMENSION_SAMPLE)
    distances = FLOAT64 * sample * (sample + 3 * min(sample, sizes.shape.tile))
    merging = MERGING_COLUMNS * sizes.column  # The rows of a linear method.
    alone = sizes.searching + max(distances, merging)
    return Cost(task, alone, disk=2 * sizes.coordinates + 12 * sizes.column + merging)


QUALITY = Stage("quality", 5, _cost)
