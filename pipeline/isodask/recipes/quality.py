"""The quality stage, for reports and `tune`. It samples, so its cost does not grow with n²."""

import numpy as np

from isodask.points import Space
from isodask.store.blocks import Block, Stored
from isodask_stages.distances import all_distances
from isodask_stages.quality import ranks, trustworthiness

SAMPLED_ROWS = 2000
_NEIGHBORS = 10


def neighborhoods_kept(space: Space, placed: Stored, dims: int, seed: int) -> Block:
    """Trustworthiness and continuity of the first `dims` coordinates, within a sample of rows."""
    sample = np.random.default_rng(seed).permutation(space.size)[:SAMPLED_ROWS]
    k = min(_NEIGHBORS, (len(sample) - 1) // 2)
    if k < 1 or (space.metric == "precomputed" and space.chunks.shape.sparse):
        return {"quality": None}
    coordinates = placed["coordinates"][sample, :dims]
    original = ranks(space.open().distances(sample, sample))
    embedded = ranks(all_distances(coordinates, coordinates, 2))
    quality = {
        "trustworthiness": trustworthiness(original, embedded, k),
        "continuity": trustworthiness(embedded, original, k),
        "neighbors": k,
        "sampled_rows": len(sample),
    }
    return {"quality": quality}
