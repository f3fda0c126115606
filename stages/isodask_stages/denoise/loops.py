"""Whether a repair cut a closed loop open. That lowers the residual variance too, but is harm.

A repair tears some edges of the plain graph: their ends are far apart along the repaired one. A
torn shortcut left the manifold sideways, across empty space. A torn loop ran along it.
"""

from collections.abc import Callable

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Edges, Graph
from isodask_stages.paths.dijkstra import Anchors, nearest_along

_WHOLE_SPAN = 0.9
_TORN = 0.25
#: A loop was torn if both sides run along the tear this much, or one side that much, as where the
#: loop meets a branch. On synthetic draws, 1 in 100 torn shortcuts passed either, and all loops.
_BOTH_ALONG, _ONE_ALONG = 0.525, 0.9
_TEARS = 25


def cuts_a_loop(
    plain: Edges, repaired: Graph, anchors: Anchors, axis: Array, squares: Callable[[Array], Array]
) -> bool:
    """`plain` has the edges to examine. `anchors` maps their ends to the repaired graph's
    vertices, `axis` is the first coordinate of those, and `squares` gives the squared distances
    among some."""
    tails, heads, weights = plain
    ends = np.stack([anchors.vertices[tails], anchors.vertices[heads]])
    spans, ways = axis[ends[0]] - axis[ends[1]], anchors.distances[[tails, heads]].sum(0) + weights
    # A way through a stray that is half as long as the manifold's own was no tear.
    spans = np.where(spans > 2 * ways, spans, 0) / np.ptp(axis)
    torn = np.unique(ends[:, spans > _TORN], axis=1).T
    if not len(torn):
        return False
    torn = torn[np.unique(np.linspace(0, len(torn) - 1, _TEARS).astype(int))]
    size = min(200, max(30, repaired.size // 50), repaired.size // 4)
    patches = (nearest_along(repaired, pair, size) for pair in torn)
    spreads = [_spread_along_tear(squares(patch.ravel())) for patch in patches]
    both, one = np.median(spreads, axis=0)
    return bool(spans.max() >= _WHOLE_SPAN or both >= _BOTH_ALONG or one >= _ONE_ALONG)


def _spread_along_tear(squares: Array) -> list[float]:
    """For two patches of rows: how far each spreads towards the other, as a share of its widest
    spread, the lower first. It is near 0 if the tear is sideways, and near 1 if it is along."""
    half = len(squares) // 2
    towards = squares[:, :half].mean(axis=1) - squares[:, half:].mean(axis=1)
    # That is 2 x · (centre − centre) + a constant, so its two means differ by twice the gap².
    gap = np.sqrt(max(towards[half:].mean() - towards[:half].mean(), 1e-300) / 2)
    shares = []
    for own in (slice(half), slice(half, None)):
        among = squares[own, own]
        centred = among - among.mean(axis=0) - among.mean(axis=1)[:, None] + among.mean()
        widest = np.sqrt(np.linalg.eigvalsh(-0.5 * centred)[-1] / half)
        shares.append(towards[own].std() / (2 * gap * widest))
    return sorted(shares)
