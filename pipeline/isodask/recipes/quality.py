"""The quality stage, for reports and `tune`. It samples, so its cost does not grow with n²."""

import numpy as np

from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.store.blocks import Block, StepResult
from isodask_stages.distances.matrix import all_distances
from isodask_stages.quality import ranks, trustworthiness

_RANKED_ROWS = 2000
_NEIGHBORS = 10


def neighborhoods_kept(
    stored_points: StoredPoints, placed: StepResult, dims: int, seed: int
) -> Block:
    """Trustworthiness and continuity of the first `dims` coordinates, within a sample of rows."""
    sample = np.random.default_rng(seed).permutation(stored_points.size)[:_RANKED_ROWS]
    k = min(_NEIGHBORS, (len(sample) - 1) // 2)
    if k < 1 or (stored_points.metric.is_precomputed and stored_points.chunks.shape.sparse):
        return {"quality": None}
    coordinates = placed["coordinates"][sample, :dims]
    original = ranks(stored_points.open().distances(sample, sample))
    embedded = ranks(all_distances(coordinates, coordinates, 2))
    quality = {
        "trustworthiness": trustworthiness(original, embedded, k),
        "continuity": trustworthiness(embedded, original, k),
        "neighbors": k,
        "sampled_rows": len(sample),
    }
    return {"quality": quality}


def _cost(sizes: Sizes) -> Cost:
    matrices = 5.6 * FLOAT64 * _RANKED_ROWS**2  # Distances, their order and their ranks, twice.
    return Cost(alone=matrices + sizes.reading + 2 * sizes.tile)


QUALITY = Stage("quality", 2, _cost)
