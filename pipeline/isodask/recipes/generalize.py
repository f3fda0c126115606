"""The generalize stage: coordinates for the rows that denoising removed, and outlier scores."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.inputs.searching import open_searcher
from isodask.recipes.base.sizes import FLOAT64, INT32, NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.denoise import ListedPoints, strength_bands
from isodask.recipes.neighbors.search import StoredLists
from isodask.store.blocks import Block, StepResult
from isodask_stages import generalize
from isodask_stages.denoise.repair import STRENGTH_K
from isodask_stages.denoise.snn import looseness
from isodask_stages.graph import Graph, places_in
from isodask_stages.paths.dijkstra import nearest_along
from isodask_stages.weights import barycentric, combine


def weigh_rows(lists: StoredLists) -> Block:
    return {"looseness": looseness(lists.load().nearest(STRENGTH_K))}


def score_and_place(
    band: int,
    stored_points: StoredPoints,
    lists: StoredLists,
    cleaned: StepResult,
    axes: StepResult,
    weighed: StepResult,
) -> Block:
    """Coordinates and outlier scores for a band of vertices."""
    searcher = open_searcher(stored_points)
    points, coordinates = searcher.points, axes["coordinates"]
    vertices = np.array_split(np.arange(stored_points.size), strength_bands(stored_points))[band]
    applied = cleaned.values()["report"]["applied"]
    kept = cleaned["kept"] if applied else np.arange(stored_points.size)
    k = min(generalize.SUPPORT, len(kept) - 1)
    near = ListedPoints(searcher, lists.load()).nearest_among(kept, k, vertices).vertices
    grams = points.grams(lambda part: points.take(vertices[part]), near)
    scores = [
        generalize.plane_distances(part, stored_points.chunks.shape.features) for part in grams
    ]
    places = places_in(kept, stored_points.size)[vertices]
    placed, removed = coordinates[places], vertices[places < 0]
    if len(removed):
        support = nearest_along(
            cleaned.load(Graph), cleaned["anchors"][removed], generalize.SUPPORT
        )
        grams = points.grams(lambda part: points.take(removed[part]), kept[support])
        weights = [barycentric(part, generalize.SUPPORT_REGULARISATION) for part in grams]
        placed[places < 0] = combine(np.concatenate(weights), coordinates[support])
    score = np.concatenate(scores) * weighed["looseness"][vertices]
    return {"coordinates": placed, "denoised": places < 0, "outlier_score": score}


def restore_removed(
    run: Runner,
    stored_points: StoredPoints,
    lists: StoredLists,
    cleaned: StepResult,
    axes: StepResult,
) -> StepResult:
    arguments = stored_points, lists, cleaned, axes, run(GENERALIZE.once(weigh_rows, lists))
    return run(GENERALIZE.each(strength_bands(stored_points), score_and_place, *arguments))


def _cost(sizes: Sizes) -> Cost:
    lists = sizes.n * STRENGTH_K * (NEIGHBOR + INT32)
    graph_and_heap = 2 * sizes.graph
    task = lists + 2 * sizes.coordinates + graph_and_heap + sizes.grams + sizes.searching
    marks_and_scores = sizes.n * (1 + 2 * FLOAT64)
    weighing = 5 * lists  # Its graph has both directions of each pair, and is built from edges.
    return Cost(task, weighing, disk=sizes.coordinates + marks_and_scores)


GENERALIZE = Stage("generalize", 3, _cost)
