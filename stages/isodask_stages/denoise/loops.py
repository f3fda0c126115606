"""Whether a repair cut a closed loop open. That lowers the residual variance too, but is harm.

A repair tears some edges of the plain graph: their ends are far apart along the repaired one. A
torn shortcut left the manifold sideways, across empty space. A torn loop ran along it.
"""

from collections.abc import Callable

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import Edges, Graph
from isodask_stages.paths.dijkstra import Anchors, nearest_along

#: To save time: the most tears that are examined, and the most rows in a patch beside one.
_TEARS, _PATCH_ROWS = 25, 200


def cuts_a_loop(
    plain: Edges,
    repaired: Graph,
    anchors: Anchors,
    coordinates: Array,
    squares: Callable[[Array], Array],
    is_strip: bool,
) -> bool:
    """`anchors` maps the ends of the `plain` edges to the repaired graph's vertices, `coordinates`
    embeds those, and `squares` gives the squared distances among some.

    A noisy curve or strip shows its direction poorly, and may meet its own side. So it was a loop
    also if a tear spans nearly all of it, or leaves it straight on at one end.
    """
    tails, heads, weights = plain
    ends = np.stack([anchors.vertices[tails], anchors.vertices[heads]])
    spans = np.sqrt(sum((axis[ends[0]] - axis[ends[1]]) ** 2 for axis in coordinates.T))
    ways = anchors.distances[[tails, heads]].sum(0) + weights
    # A way through a stray that is half as long as the manifold's own was no tear.
    spans = np.where(spans > 2 * ways, spans, 0) / np.ptp(coordinates[:, 0])
    torn = np.unique(np.sort(ends[:, spans > DENOISING.torn], axis=0), axis=1).T
    if not len(torn):
        return False
    widest = np.ptp(coordinates[torn, 0], axis=1).max() / np.ptp(coordinates[:, 0])
    torn = torn[np.unique(np.linspace(0, len(torn) - 1, _TEARS).astype(int))]
    # A patch must be a small part of a loop, or its bend would hide its direction.
    size = min(_PATCH_ROWS, repaired.size // 20)
    cosines = []
    for pair in torn:
        patches = nearest_along(repaired, pair, size)
        cosines.append(_cosines(squares(patches.ravel()), coordinates.shape[1]))
    on_both_sides, on_one_side = np.median(cosines, axis=0)
    if on_both_sides >= DENOISING.along:
        return True
    return bool(is_strip and max(on_one_side, widest) >= DENOISING.nearly_all)


def _cosines(squares: Array, dims: int) -> list[float]:
    """For two patches of rows: the cosine between each one's tangent space and the line that joins
    their centres, the lower first. It is near 0 if the tear is sideways, and near 1 if along."""
    half = len(squares) // 2
    towards = squares[:, :half].mean(axis=1) - squares[:, half:].mean(axis=1)
    # That is 2 x · (centre − centre) + a constant, so its two means differ by twice the gap².
    gap = np.sqrt(max(towards[half:].mean() - towards[:half].mean(), 1e-300) / 2)
    cosines = []
    for own in (slice(half), slice(half, None)):
        among = squares[own, own]
        centred = among - among.mean(axis=0) - among.mean(axis=1)[:, None] + among.mean()
        values, vectors = np.linalg.eigh(-0.5 * centred)
        tangent = np.flatnonzero(values > 1e-9 * values[-1])[-dims:]
        along = towards[own] @ vectors[:, tangent] / np.sqrt(values[tangent])
        cosines.append(float(np.linalg.norm(along) / (2 * gap)))
    return sorted(cosines)
