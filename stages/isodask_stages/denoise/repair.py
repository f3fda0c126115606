"""The candidate repairs: graphs without the rows and edges that short-circuit a manifold.

A graph's *misfit* is the residual variance of a quick landmark embedding in up to five dimensions.
Shortcuts raise it. Three choices of rows to leave out are tried in turn: those that share few
neighbours, also those that lie between the manifold's parts, and a fixed share of the weakest.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.fit import QuickFit, betweenness, quick_fit
from isodask_stages.denoise.snn import (
    clustering,
    edge_strengths,
    neighborhood_graph,
    within_three_hops,
)
from isodask_stages.denoise.subgraphs import RowAccess, Subgraph, joined, lists_among
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import (
    build_graph,
    largest_component,
    list_edges,
    subgraph,
)
from isodask_stages.neighbors.lists import NeighborLists


class Repair(NamedTuple):
    kept: Subgraph
    fit: QuickFit

    @classmethod
    def of(cls, kept: Subgraph, seed: int) -> "Repair":
        return cls(kept, quick_fit(kept.graph, seed))

    @property
    def size(self) -> int:
        return len(self.kept.vertices)

    @property
    def is_flat(self) -> bool:
        return self.fit.plane_misfit < DENOISING.good_fit

    @property
    def is_nearly_flat(self) -> bool:
        return self.fit.plane_misfit < 2 * DENOISING.good_fit


def best_repair(
    lists: NeighborLists, strengths: Array, before: Array, access: RowAccess, seed: int
) -> Repair:
    """The first candidate that keeps enough rows and lies flat, or else the one that gains most
    over the misfits `before`."""
    fewest = DENOISING.must_remain * len(strengths)
    tried = []
    for repair in _candidates(lists, strengths, access, seed):
        if repair.is_flat and repair.size >= fewest:
            return repair
        tried.append(repair)
    large_enough = [repair for repair in tried if repair.size >= fewest]
    return max(large_enough or tried, key=lambda repair: repair.fit.gain_over(before))


def _candidates(
    lists: NeighborLists, strengths: Array, access: RowAccess, seed: int
) -> Iterator[Repair]:
    # A row off the manifold shares few neighbours with its own.
    strong = np.flatnonzero(strengths >= DENOISING.weak * np.median(strengths))
    yield _repaired(strong, access, seed)

    cohesive = _cohesive(strong, lists)
    if len(cohesive) >= DENOISING.must_remain * len(strengths):
        yield _repaired(cohesive, access, seed)

    # Very many strays lower the median itself, and noise in many dimensions makes too many rows
    # weak. So nearly all rows go that may. That leaves holes, and only a sheet that then lies
    # nearly flat shows that it did no harm.
    strongest = np.flatnonzero(strengths >= np.quantile(strengths, DENOISING.weakest))
    last_resort = _repaired(strongest, access, seed)
    if last_resort.is_nearly_flat:
        yield last_resort


def _cohesive(survivors: Array, lists: NeighborLists) -> Array:
    """Those that do not lie between the manifold's parts, with neighbours that are not each
    other's. Some show that only once others are gone."""
    graph = neighborhood_graph(lists)
    for _ in range(DENOISING.rounds):
        coefficients = clustering(subgraph(graph, survivors))
        is_loose = coefficients < DENOISING.loose * np.median(coefficients)
        if not is_loose.any():
            break
        survivors = survivors[~is_loose]
    return survivors


def _repaired(survivors: Array, access: RowAccess, seed: int) -> Repair:
    supported = _supported_graph(survivors, access)
    largest = _without_bottlenecks(supported.only(largest_component(supported.graph)), seed)
    if largest.size >= DENOISING.main_component * len(survivors):
        return largest
    # Sampling leaves gaps along a curve, so its pieces must be joined again.
    whole = _without_bottlenecks(joined(supported, access), seed)
    return whole if whole.is_nearly_flat else largest


def _supported_graph(survivors: Array, access: RowAccess) -> Subgraph:
    """The neighbour graph of the surviving rows, without the edges whose ends are over three
    mutual-neighbour hops apart. A hop joins two rows that list each other and share two
    neighbours."""
    lists = lists_among(survivors, DENOISING.repair_neighbors, access)
    edges = list_edges(lists)
    shared = edge_strengths(lists.vertices, np.arange(len(survivors)))[1]
    mutual = build_graph(len(survivors), edges.where(shared.ravel() >= 2))
    supported = edges.where(within_three_hops(mutual, edges.tails, edges.heads))
    return Subgraph(survivors, build_graph(len(survivors), supported))


def _without_bottlenecks(start: Subgraph, seed: int) -> Repair:
    """Delete the vertex with the highest betweenness, a few times. A shortcut that survived the
    other steps carries many shortest paths. It may be several rows thick, so each round also takes
    more of the busiest neighbours."""
    first = Repair.of(start, seed)
    best = latest = first
    for count in 2 ** np.arange(DENOISING.rounds):
        graph = latest.kept.graph
        if latest.is_flat or graph.size <= DENOISING.strength_neighbors + count:
            break
        shares = betweenness(graph, latest.fit, seed)
        busiest = shares.argmax()
        around = np.r_[busiest, graph.heads[graph.starts[busiest] : graph.starts[busiest + 1]]]
        deleted = around[np.argsort(-shares[around], kind="stable")[:count]]
        kept = latest.kept.only(np.delete(np.arange(graph.size), deleted))
        kept = kept.only(largest_component(kept.graph))
        if kept.graph.size < (1 - DENOISING.bottleneck_rows) * start.graph.size:
            break
        latest = Repair.of(kept, seed)
        if latest.fit.gain_over(first.fit.misfits) > DENOISING.bottleneck_gain:
            best = latest
    return best
