"""Whether a repair is adopted. Harm is worse than a missed repair."""

from dataclasses import dataclass
from functools import cached_property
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
    Repair,
    RowAccess,
    Subgraph,
    best_repair,
    joined,
)
from isodask_stages.graph import Edges, Graph, places_in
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


@dataclass(frozen=True)
class _Proposal:
    """A repair, with what the vetoes need to judge it."""

    plain: Graph
    #: The repaired manifold, and how well it fits.
    manifold: Subgraph
    fit: QuickFit
    #: Dense groups that lie apart from the manifold. They are structure, and stay.
    clusters: Subgraph
    #: The manifold joined with the clusters: the graph that would be embedded.
    whole: Subgraph
    #: For each vertex of the plain graph: the nearest that stays, and whether that is far.
    nearest: Anchors
    is_stray: Array
    #: The misfits of the plain graph among the manifold's rows. Leaving out a cluster or a dead end
    #: lowers a misfit too, and repairs nothing. On the same rows, only a shortcut makes it higher.
    plain_misfits: Array
    access: RowAccess
    seed: int

    @property
    def plain_misfit(self) -> float:
        """In as many dimensions as the repair is judged in."""
        return float(self.plain_misfits[self.fit.dims - 1])

    @property
    def has_clusters(self) -> bool:
        return len(self.clusters.vertices) > 0

    @property
    def is_curve(self) -> bool:
        return self.fit.line_misfit <= _CURVE

    @cached_property
    def is_nearest_to_manifold(self) -> Array:
        """For each vertex of the plain graph."""
        return np.isin(self.nearest.vertices, self.manifold.vertices)

    @property
    def frees_a_cluster(self) -> bool:
        """Strays tie a cluster to the manifold in many places, even where they do not fold it."""
        if not self.has_clusters or self.fit.plane_misfit >= GOOD_FIT:
            return False
        return bool(self.is_stray[self.is_nearest_to_manifold].sum() >= REPAIR_K)


def _propose(
    plain: Graph, lists: NeighborLists, repair: Repair, access: RowAccess, seed: int
) -> _Proposal:
    manifold = repair.kept
    clusters = Subgraph(*separate_clusters(lists.nearest(REPAIR_K), manifold.vertices, MIN_PIECE))
    whole = manifold
    if len(clusters.vertices):
        whole = joined(manifold.beside(clusters), access)
    nearest = anchors(plain, whole.vertices)
    return _Proposal(
        plain=plain,
        manifold=manifold,
        fit=repair.fit,
        clusters=clusters,
        whole=whole,
        nearest=nearest,
        is_stray=nearest.distances > 2 * lists.distances[nearest.vertices, REPAIR_K - 1],
        plain_misfits=quick_fit(plain, seed, manifold.vertices).misfits,
        access=access,
        seed=seed,
    )


def _is_needless(proposal: _Proposal) -> bool:
    return proposal.plain_misfit < GOOD_FIT and not proposal.frees_a_cluster


def _gains_little(proposal: _Proposal) -> bool:
    gain = proposal.fit.gain_over(proposal.plain_misfits)
    return not (gain > _GAIN or proposal.frees_a_cluster)


def _removes_too_much(proposal: _Proposal) -> bool:
    return len(proposal.whole.vertices) < MUST_REMAIN * proposal.plain.size


def _pulls_apart(proposal: _Proposal) -> bool:
    if len(proposal.clusters.vertices) >= len(proposal.manifold.vertices):
        return True
    if proposal.is_curve:
        return False
    return bool(betweenness(proposal.manifold.graph, proposal.fit, proposal.seed).max() > _NECK)


def _examined_edges(proposal: _Proposal) -> Edges:
    """Those of the plain graph that may be part of a loop."""
    edges = proposal.plain.edges()
    if proposal.is_curve:  # A few rows in a gap pass for strays, so all edges count.
        return edges
    is_inner, is_stray = proposal.is_nearest_to_manifold, proposal.is_stray
    within_manifold = is_inner[edges.tails] & is_inner[edges.heads]
    # A cluster that the manifold touches at two ends, with no strays between, is part of a loop.
    without_strays = ~(is_stray[edges.tails] | is_stray[edges.heads])
    return edges.where(within_manifold | without_strays)


def _opens_a_loop(proposal: _Proposal) -> bool:
    whole, fit, nearest = proposal.whole, proposal.fit, proposal.nearest
    coordinates = fit.coordinates
    if proposal.has_clusters:
        coordinates = quick_fit(whole.graph, proposal.seed).coordinates
    places = places_in(whole.vertices, proposal.plain.size)[nearest.vertices]
    return cuts_a_loop(
        _examined_edges(proposal),
        whole.graph,
        Anchors(places, nearest.distances),
        coordinates[:, : fit.dims] * unit_of(whole.graph.weights.max()),
        lambda vertices: proposal.access.squares_among(whole.vertices[vertices]),
        is_strip=fit.line_misfit < GOOD_FIT or proposal.has_clusters,
    )


#: The first that holds declines the repair, and gives the user its reason.
_VETOES = (
    (
        _is_needless,
        "apart from any separate clusters and dead ends, the plain graph already fits well",
    ),
    (_gains_little, "removing weak rows and edges did not lower the residual variance fourfold"),
    (_removes_too_much, "the repair would have removed more than a quarter of the rows"),
    (_pulls_apart, "the repair would only have pulled clusters or branches apart"),
    (_opens_a_loop, "the repair might have cut open a closed loop"),
)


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
    repair = best_repair(lists, strengths, before, access, seed)
    proposal = _propose(plain, lists, repair, access, seed)
    misfits = proposal.plain_misfit, repair.fit.misfit
    for vetoes, reason in _VETOES:
        if vetoes(proposal):
            return Verdict(None, *misfits, reason)
    return Verdict(proposal.whole, *misfits, "they short-circuited the manifold")
