"""The quality stage, for reports and `tune`. It samples, so its cost does not grow with n²."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.fit import Fit
from isodask.store.results import StepResult
from isodask_stages.distances.matrix import all_distances
from isodask_stages.quality import ranks, trustworthiness

_RANKED_ROWS = 2000
_NEIGHBORS = 10


class NeighborhoodQuality(NamedTuple):
    trustworthiness: float
    continuity: float
    neighbors: int
    sampled_rows: int


def rank_neighbors(
    stored_points: StoredPoints, placed: StepResult[HasCoordinates], dims: int, seed: int
) -> NeighborhoodQuality:
    sample = np.random.default_rng(seed).permutation(stored_points.size)[:_RANKED_ROWS]
    k = min(_NEIGHBORS, (len(sample) - 1) // 2)
    coordinates = placed.read.coordinates[sample, :dims]
    original = ranks(stored_points.open().distances(sample, sample))
    embedded = ranks(all_distances(coordinates, coordinates, 2))
    return NeighborhoodQuality(
        trustworthiness=trustworthiness(original, embedded, k),
        continuity=trustworthiness(embedded, original, k),
        neighbors=k,
        sampled_rows=len(sample),
    )


def neighborhoods_kept(run: Runner, fit: Fit, dims: int, seed: int) -> NeighborhoodQuality | None:
    """By the first `dims` coordinates, within a sample of rows. None if rows cannot be ranked."""
    if fit.stored_points.size < 3 or fit.stored_points.is_graph:
        return None
    return run(QUALITY.once(rank_neighbors, fit.stored_points, fit.placed, dims, seed)).load()


def _cost(sizes: Sizes) -> Cost:
    matrices = 6 * FLOAT64 * _RANKED_ROWS**2  # Distances, their order and their ranks, twice.
    return Cost(alone=matrices + sizes.reading + sizes.tile)


QUALITY = Stage("quality", 3, _cost)
