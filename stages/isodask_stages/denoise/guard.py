"""Whether a repair is adopted. Harm is worse than a missed repair."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, unit_of
from isodask_stages.denoise.clusters import separate_clusters
from isodask_stages.denoise.fit import QuickFit, betweenness, quick_fit
from isodask_stages.denoise.loops import cuts_a_loop
from isodask_stages.denoise.repair import Repair, best_repair
from isodask_stages.denoise.subgraphs import RowAccess, Subgraph, joined
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import Graph, places_in
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.dijkstra import Anchors, anchors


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
    #: The manifold joined with the clusters: the repair as it would be adopted.
    whole: Subgraph
    #: For each vertex of the plain graph, the nearest that stays.
    nearest: Anchors
    #: How many of those that are removed lie far from the manifold.
    strays: int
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


def _propose(
    plain: Graph, lists: NeighborLists, repair: Repair, access: RowAccess, seed: int
) -> _Proposal:
    manifold = repair.kept
    lists = lists.nearest(DENOISING.repair_neighbors)
    clusters = Subgraph(*separate_clusters(lists, manifold.vertices))
    whole = manifold
    if len(clusters.vertices):
        whole = joined(manifold.beside(clusters), access)
    nearest = anchors(plain, whole.vertices)
    is_far = nearest.distances > DENOISING.contrast * lists.distances[nearest.vertices, -1]
    is_stray = is_far & np.isin(nearest.vertices, manifold.vertices)
    return _Proposal(
        plain=plain,
        manifold=manifold,
        fit=repair.fit,
        clusters=clusters,
        whole=whole,
        nearest=nearest,
        strays=int(is_stray.sum()),
        plain_misfits=quick_fit(plain, seed, manifold.vertices).misfits,
        access=access,
        seed=seed,
    )


def _gains_little(proposal: _Proposal) -> bool:
    # Strays tie a cluster to the manifold in many places, even where they do not fold it.
    is_flat = proposal.fit.plane_misfit < DENOISING.good_fit
    if proposal.has_clusters and is_flat and proposal.strays >= DENOISING.repair_neighbors:
        return False
    return proposal.fit.gain_over(proposal.plain_misfits) <= DENOISING.gain


def _removes_too_much(proposal: _Proposal) -> bool:
    return len(proposal.whole.vertices) < DENOISING.must_remain * proposal.plain.size


def _pulls_apart(proposal: _Proposal) -> bool:
    if len(proposal.clusters.vertices) >= len(proposal.manifold.vertices):
        return True
    if proposal.fit.line_misfit <= DENOISING.curve_fit:
        return False
    shares = betweenness(proposal.manifold.graph, proposal.fit, proposal.seed)
    return bool(shares.max() > DENOISING.neck)


def _opens_a_loop(proposal: _Proposal) -> bool:
    whole, fit, nearest = proposal.whole, proposal.fit, proposal.nearest
    coordinates = fit.coordinates
    if proposal.has_clusters:
        coordinates = quick_fit(whole.graph, proposal.seed).coordinates
    places = places_in(whole.vertices, proposal.plain.size)[nearest.vertices]
    return cuts_a_loop(
        proposal.plain.edges(),
        whole.graph,
        Anchors(places, nearest.distances),
        coordinates[:, : fit.dims] * unit_of(whole.graph.weights.max()),
        lambda vertices: proposal.access.squares_among(whole.vertices[vertices]),
        is_strip=fit.line_misfit < DENOISING.good_fit,
    )


#: The first that holds declines the repair, and gives the user its reason.
_VETOES = (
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
