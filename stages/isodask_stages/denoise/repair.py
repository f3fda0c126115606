"""Removing the rows and edges that short-circuit a manifold.

A graph's *misfit* is the residual variance of a quick landmark embedding in up to five dimensions.
Shortcuts raise it. docs/denoising.md gives the recipe.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.fit import QuickFit, betweenness, quick_fit
from isodask_stages.denoise.snn import (
    clustering,
    edge_strengths,
    neighborhood_graph,
    within_three_hops,
)
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import (
    Edges,
    Graph,
    among,
    build_graph,
    concatenate,
    joining_edges,
    largest_component,
    list_edges,
    places_in,
    subgraph,
    traverse,
)
from isodask_stages.neighbors.lists import NeighborLists


class RowAccess(Protocol):
    """The access to the rows themselves that a repair needs."""

    def nearest_among(self, allowed: Array, k: int) -> NeighborLists:
        """For each allowed vertex, its k nearest allowed ones."""

    def links(self, allowed: Array) -> Callable[[Array, Array], Edges]:
        """`links` for `graph.joining_edges`, among the allowed vertices and numbered by them."""

    def squares_among(self, vertices: Array) -> Array:
        """Their squared distances from each other."""


class Subgraph(NamedTuple):
    """A connected graph on some of the vertices, numbered by their position in `vertices`."""

    vertices: Array
    graph: Graph

    def only(self, chosen: Array) -> "Subgraph":
        return Subgraph(self.vertices[chosen], subgraph(self.graph, chosen))

    def beside(self, other: "Subgraph") -> "Subgraph":
        """Both graphs as one, with no edge between them."""
        tails, heads, weights = other.graph.edges()
        moved = Edges(tails + self.graph.size, heads + self.graph.size, weights)
        vertices = np.r_[self.vertices, other.vertices]
        return Subgraph(
            vertices, build_graph(len(vertices), concatenate(self.graph.edges(), moved))
        )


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


def lists_among(vertices: Array, k: int, access: RowAccess) -> NeighborLists:
    """Each one's k nearest of the others, numbered by their positions."""
    lists = access.nearest_among(vertices, min(k, len(vertices) - 1))
    return lists._replace(vertices=places_in(vertices, vertices.max() + 1)[lists.vertices])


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


def joined(kept: Subgraph, access: RowAccess) -> Subgraph:
    """The sizeable components, joined by the shortest edges between them."""
    components = traverse(kept.graph).components
    sizes = np.bincount(components)
    kept = kept.only(
        np.flatnonzero(sizes[components] >= min(DENOISING.strength_neighbors, sizes.max()))
    )
    components = traverse(kept.graph).components
    if not components.any():
        return kept
    edges = concatenate(kept.graph.edges(), joining_edges(components, access.links(kept.vertices)))
    return kept._replace(graph=build_graph(kept.graph.size, edges))


def rewired(repaired: Graph, wanted: Edges) -> Graph:
    """A graph of the wanted edges, without those that are shortcuts: whose ends are over three hops
    apart on the repaired graph. Its components are joined by edges of the repaired one."""
    allowed = wanted.where(within_three_hops(repaired, wanted.tails, wanted.heads))
    graph = build_graph(repaired.size, allowed)
    components = traverse(graph).components
    if not components.any():
        return graph
    spare = repaired.edges()

    def links(vertices: Array, components: Array) -> Edges:
        leaves_its_own = components[spare.tails] != components[spare.heads]
        return spare.where(leaves_its_own & np.isin(spare.tails, vertices))

    return build_graph(repaired.size, concatenate(allowed, joining_edges(components, links)))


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


def by_thresholds(
    plain: Graph,
    lists: NeighborLists,
    strengths: Array,
    shares: tuple[float, float],
    access: RowAccess,
) -> Subgraph | None:
    """Drop the edges and the points below these shares of their median strengths, unguarded.

    `strengths` are those of the edges in `lists`. Returns None if nothing is that weak.
    """
    edge_share, point_share = shares
    points = strengths.sum(axis=1)
    survivors = np.flatnonzero(points >= point_share * np.median(points))
    graph = plain
    if edge_share > 0 and strengths.any():
        strong = strengths >= edge_share * np.median(strengths[strengths > 0])
        edges = plain.edges()
        wanted = among(edges, list_edges(lists).where(strong.ravel()))
        graph = build_graph(plain.size, edges.where(wanted))
    if len(survivors) == plain.size and len(graph.heads) == len(plain.heads):
        return None
    kept = Subgraph(survivors, subgraph(graph, survivors))
    if len(kept.graph.heads):
        return joined(kept, access)
    return kept.only(survivors[:0])
