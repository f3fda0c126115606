"""From a map of some landmarks to one of all vertices, which are placed as new rows would be."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.learned import Vertices
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.stress.stage import STRESS, Ordination
from isodask.recipes.stress.triangle import PAIR_DISTANCES
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div
from isodask_stages.stress.placing import place_by_stress, rows_at_once

_MOST_BANDS = 128


class PlacedBand(NamedTuple):
    vertices: Array
    places: Array


def draw_landmarks(whole: StoredPoints, count: int, seed: int) -> Vertices:
    """Each row has the same chance. A vertex of many rows is nearly sure to be drawn, and so
    counts for only as many as a sample of the rows would have."""
    vertices = whole.vertices.load()
    times = np.random.default_rng(seed).exponential(size=whole.size) / vertices.counts
    cutoff = np.partition(times, count)[count]
    drawn = vertices.only(np.flatnonzero(times < cutoff))
    relative_chances = np.expm1(-cutoff * drawn.counts) / np.expm1(-cutoff)
    return drawn._replace(counts=np.round(drawn.counts / relative_chances).astype(np.int32))


def landmarks_of(run: Runner, whole: StoredPoints, count: int, seed: int) -> StoredPoints:
    return whole.with_vertices(run(PAIR_DISTANCES.once(draw_landmarks, whole, count, seed)))


def _sources(whole: StoredPoints, landmarks: StoredPoints) -> Array:
    return whole.vertices.read.of_rows[landmarks.vertices.read.rows]


def _band_count(whole: StoredPoints) -> int:
    return min(_MOST_BANDS, ceil_div(whole.size, 2 * whole.chunks.shape.tile))


def place_band(
    band: int, whole: StoredPoints, landmarks: StoredPoints, solved: StepResult[Ordination]
) -> PlacedBand:
    points = whole.open()
    fixed_map = solved.load().fixed_map()
    sources = _sources(whole, landmarks)
    vertices = np.concatenate(points.share(band, _band_count(whole)))
    to_sources = points.distance_function(sources)
    places = []
    for tile in points.tiles_of(vertices, min(rows_at_once(len(sources)), whole.chunks.shape.tile)):
        own = vertices[tile]
        places.append(place_by_stress(to_sources(points.take(own), own), fixed_map))
    return PlacedBand(vertices, np.vstack(places))


def join_bands(
    whole: StoredPoints,
    landmarks: StoredPoints,
    solved: StepResult[Ordination],
    bands: StepResult[PlacedBand],
) -> Ordination:
    """The landmarks stay where they are."""
    among_landmarks = solved.load()
    coordinates = bands.read.places[np.argsort(bands.read.vertices)]
    sources = _sources(whole, landmarks)
    coordinates[sources] = among_landmarks.coordinates
    return among_landmarks._replace(coordinates=coordinates, sources=sources)


def extend(
    run: Runner, whole: StoredPoints, landmarks: StoredPoints, solved: StepResult[Ordination]
) -> StepResult[Ordination]:
    """A vertex that has no dissimilarity to any landmark gets NaN."""
    bands = run(STRESS.each(_band_count(whole), place_band, whole, landmarks, solved))
    return run(STRESS.once(join_bands, whole, landmarks, solved, bands))
