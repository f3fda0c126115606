"""Whether a repair is adopted. Harm is worse than a missed repair."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.clusters import separate_clusters
from isodask_stages.denoise.fit import GOOD_FIT, QuickFit, betweenness, quick_fit
from isodask_stages.denoise.loops import cuts_a_loop
from isodask_stages.denoise.repair import (
    MIN_PIECE,
    MUST_REMAIN,
    REPAIR_K,
    RowAccess,
    Subgraph,
    best_repair,
    joined,
)
from isodask_stages.graph import Graph, places_in
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.dijkstra import Anchors, anchors
from isodask_stages.paths.sweep import unit_of

#: A repair must lower the misfits this many times.
_GAIN = 4
#: Only on a curve, whose misfit in one dimension is under the first, does one vertex rightly
#: carry the second share of all paths. On a sheet or a solid, the busiest carries 0.05 to 0.3.
_CURVE, _NECK = GOOD_FIT / 25, 0.4


class Verdict(NamedTuple):
    """The outcome of denoising."""

    #: None if the plain graph stands.
    kept: Subgraph | None
    #: The misfits of the plain graph and of the repair.
    before: float
    after: float | None
    reason: str


def guarded_repair(
    plain: Graph,
    before: Array,
    lists: NeighborLists,
    strengths: Array,
    access: RowAccess,
    seed: int,
) -> Verdict:
    """Remove the stray rows and edges, and keep the result only if it clearly helps.

    `strengths` are the rows' shared-neighbour strengths. `before` has the plain graph's misfits.
    """
    kept, fit = best_repair(lists, strengths, before, access, seed)
    clusters = Subgraph(*separate_clusters(lists.nearest(REPAIR_K), kept.vertices, MIN_PIECE))
    whole = joined(kept.beside(clusters), access) if len(clusters.vertices) else kept
    nearest = anchors(plain, whole.vertices)
    strays = nearest.distances > 2 * lists.distances[nearest.vertices, REPAIR_K - 1]
    # Leaving out a cluster or a dead end lowers the misfit too, and repairs nothing. So both graphs
    # are judged on the same rows: only a shortcut between those makes the plain graph fit worse.
    before = quick_fit(plain, seed, kept.vertices).misfits
    judged = np.isin(nearest.vertices, kept.vertices)
    bridged, coordinates = False, fit.coordinates
    if len(clusters.vertices):
        # Strays tie a cluster to the manifold in many places, even where they do not fold it.
        bridged = fit.misfits[1] < GOOD_FIT and strays[judged].sum() >= REPAIR_K
        coordinates = quick_fit(whole.graph, seed).coordinates
    # A cluster that the manifold touches at two ends, with no strays between, is part of a loop.
    edges = plain.edges()
    ends = [edges.tails, edges.heads]
    # On a curve, a few rows in a gap pass for strays, so all edges count.
    examined = edges.where(judged[ends].all(axis=0) | ~strays[ends].any(axis=0) | _is_curve(fit))
    places = places_in(whole.vertices, plain.size)[nearest.vertices]
    misfits = float(before[fit.dims - 1]), fit.misfit
    if misfits[0] < GOOD_FIT and not bridged:
        reason = "apart from any separate clusters and dead ends, the plain graph already fits well"
    elif not (fit.gain_over(before) > _GAIN or bridged):
        reason = "removing weak rows and edges did not lower the residual variance fourfold"
    elif len(whole.vertices) < MUST_REMAIN * plain.size:
        reason = "the repair would have removed more than a quarter of the rows"
    elif len(clusters.vertices) >= len(kept.vertices) or _has_a_neck(kept.graph, fit, seed):
        reason = "the repair would only have pulled clusters or branches apart"
    elif cuts_a_loop(
        examined,
        whole.graph,
        Anchors(places, nearest.distances),
        coordinates[:, : fit.dims] * unit_of(whole.graph.weights.max()),
        lambda vertices: access.squares_among(whole.vertices[vertices]),
        is_strip=fit.misfits[0] < GOOD_FIT or len(clusters.vertices) > 0,
    ):
        reason = "the repair might have cut open a closed loop"
    else:
        return Verdict(whole, *misfits, "they short-circuited the manifold")
    return Verdict(None, *misfits, reason)


def _is_curve(fit: QuickFit) -> bool:
    return bool(fit.misfits[0] <= _CURVE)


def _has_a_neck(graph: Graph, fit: QuickFit, seed: int) -> bool:
    return bool(not _is_curve(fit) and betweenness(graph, fit, seed).max() > _NECK)
