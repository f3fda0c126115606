"""The weights stage of LLE: how each row is rebuilt from its neighbours."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_lists import StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import pass_tasks
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.thresholds import THRESHOLDS
from isodask_stages.weights import LLE_REGULARISATION, barycentric_in_parts


class Reconstruction(NamedTuple):
    #: vertices × k: the weights that best rebuild each from its neighbours.
    weights: Array


def rebuild_rows(
    band: int, stored_points: StoredPoints, lists: StoredLists, bands: int
) -> Reconstruction:
    vertices = np.array_split(np.arange(stored_points.size), bands)[band]
    grams = stored_points.open().own_grams(vertices, lists.vertices()[vertices])
    return Reconstruction(barycentric_in_parts(grams, LLE_REGULARISATION))


def reconstruction_weights(
    run: Runner, stored_points: StoredPoints, lists: StoredLists
) -> StepResult[Reconstruction]:
    bands = max(pass_tasks(stored_points), min(2, stored_points.size // THRESHOLDS.band_rows))
    return run(WEIGHTS.each(bands, rebuild_rows, stored_points, lists, bands))


def _cost(sizes: Sizes) -> Cost:
    return Cost(sizes.grams + 2 * sizes.lists, disk=sizes.lists)


WEIGHTS = Stage("weights", 3, _cost)
