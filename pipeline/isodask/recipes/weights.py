"""The weights stage of LLE: how each row is rebuilt from its neighbours."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import pass_tasks
from isodask.recipes.neighbors.search import StoredLists
from isodask.store.blocks import Block, StepResult
from isodask_stages.thresholds import THRESHOLDS
from isodask_stages.weights import LLE_REGULARISATION, barycentric


def rebuild_rows(band: int, stored_points: StoredPoints, lists: StoredLists, bands: int) -> Block:
    """For a band of vertices, the weights that best rebuild each from its neighbours."""
    points, vertices = (
        stored_points.open(),
        np.array_split(np.arange(stored_points.size), bands)[band],
    )
    grams = points.grams(lambda part: points.take(vertices[part]), lists.vertices()[vertices])
    return {"weights": np.concatenate([barycentric(part, LLE_REGULARISATION) for part in grams])}


def reconstruction_weights(
    run: Runner, stored_points: StoredPoints, lists: StoredLists
) -> StepResult:
    bands = max(pass_tasks(stored_points), min(2, stored_points.size // THRESHOLDS.band_rows))
    return run(WEIGHTS.each(bands, rebuild_rows, stored_points, lists, bands))


def _cost(sizes: Sizes) -> Cost:
    weights = FLOAT64 * sizes.n * sizes.k
    return Cost(sizes.grams + sizes.lists + weights, disk=weights)


WEIGHTS = Stage("weights", 2, _cost)
