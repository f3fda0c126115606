"""The generalize stage: coordinates for the rows that denoising removed, and outlier scores."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.searching import open_searcher
from isodask.inputs.stored_lists import StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.denoise import Denoised, ListedPoints, band_of, strength_bands
from isodask.recipes.eigen.classical.solution import Scaling
from isodask.store.results import StepResult
from isodask_stages import generalize
from isodask_stages.arrays import Array
from isodask_stages.denoise.snn import looseness
from isodask_stages.graph import places_in
from isodask_stages.paths.dijkstra import nearest_along
from isodask_stages.weights import barycentric_in_parts, combine


class Looseness(NamedTuple):
    """For each vertex, a factor for its outlier score."""

    factors: Array


class Restored(NamedTuple):
    coordinates: Array
    denoised: Array
    outlier_score: Array


def weigh_rows(lists: StoredLists) -> Looseness:
    return Looseness(looseness(lists.load()))


def score_and_place(
    band: int,
    stored_points: StoredPoints,
    lists: StoredLists,
    denoised: StepResult[Denoised],
    solved: StepResult[Scaling],
    loose: StepResult[Looseness],
) -> Restored:
    """For a band of vertices."""
    searcher = open_searcher(stored_points)
    points = searcher.points
    vertices = band_of(stored_points, band)
    kept = np.arange(points.size)
    if denoised.read.report.applied:
        kept = denoised.read.kept

    k = min(generalize.SUPPORT, len(kept) - 1)
    near = ListedPoints(searcher, lists.load()).nearest_among(kept, k, vertices).vertices
    off_the_plane = []
    for grams in points.own_grams(vertices, near):
        off_the_plane.append(generalize.plane_distances(grams, points.chunks.shape.features))
    scores = np.concatenate(off_the_plane) * loose.read.factors[vertices]

    coordinates = solved.read.coordinates
    places = places_in(kept, points.size)[vertices]
    is_removed = places < 0
    placed = coordinates[places]
    if is_removed.any():
        removed = vertices[is_removed]
        anchors = denoised.read.anchors[removed]
        support = nearest_along(denoised.read.graph, anchors, generalize.SUPPORT)
        support_grams = points.own_grams(removed, kept[support])
        weights = barycentric_in_parts(support_grams, generalize.SUPPORT_REGULARISATION)
        placed[is_removed] = combine(weights, coordinates[support])
    return Restored(placed, is_removed, scores)


def restore_removed(
    run: Runner,
    stored_points: StoredPoints,
    lists: StoredLists,
    denoised: StepResult[Denoised],
    solved: StepResult[Scaling],
) -> StepResult[Restored]:
    loose = run(GENERALIZE.once(weigh_rows, lists))
    bands = strength_bands(stored_points)
    return run(
        GENERALIZE.each(bands, score_and_place, stored_points, lists, denoised, solved, loose)
    )


def _cost(sizes: Sizes) -> Cost:
    task = 2 * (sizes.graph + sizes.coordinates) + max(sizes.grams, sizes.searching)
    return Cost(task, alone=4 * sizes.graph, disk=sizes.coordinates + 3 * sizes.column)


GENERALIZE = Stage("generalize", 5, _cost)
