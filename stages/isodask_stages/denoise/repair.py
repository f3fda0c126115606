"""Removing the rows and edges that short-circuit a manifold.

A graph's *misfit* is the residual variance of a quick landmark embedding in up to five dimensions.
Shortcuts raise it. docs/denoising.md gives the recipe.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.fit import GOOD_FIT, QuickFit, betweenness, quick_fit
from isodask_stages.denoise.snn import clustering, edge_strengths, within_three_hops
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

#: Neighbours that a row's strength is measured on, and that the repaired graph is built from.
STRENGTH_K, REPAIR_K = 20, 10
#: Among fewer rows, a neighbourhood is too large a part of them to say anything.
FEWEST_ROWS = 5 * STRENGTH_K
#: A stray has under this share of the median point strength, or of the median clustering.
_WEAK, _LOOSE = 0.6, 0.7
#: A smaller component is taken for strays.
MIN_PIECE = 20
#: The most rounds of deleting loose rows, and of deleting bottlenecks.
_ROUNDS = 6
#: The share of the rows that a repair must keep.
MUST_REMAIN = 0.75
#: The share of the rows that goes as a last resort. A few more then lose their edges.
_WEAKEST = 0.21
#: Deleting bottlenecks must lower the misfits this many times, and take at most this share of the
#: rows. With more, it would carve a slit into the manifold itself.
_BOTTLENECK_GAIN, _BOTTLENECK_ROWS = 2.5, 0.04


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
        return self.fit.plane_misfit < GOOD_FIT

    @property
    def is_nearly_flat(self) -> bool:
        return self.fit.plane_misfit < 2 * GOOD_FIT


def best_repair(
    lists: NeighborLists, strengths: Array, before: Array, access: RowAccess, seed: int
) -> Repair:
    """Leave out ever more rows, until the rest fit well in two dimensions."""
    fewest = MUST_REMAIN * len(strengths)
    # A row off the manifold shares few neighbours with its own.
    strong = np.flatnonzero(strengths >= _WEAK * np.median(strengths))
    repair = _repaired(strong, access, seed)
    candidates = [repair]
    if not repair.is_flat:
        cohesive = _cohesive(strong, lists)
        if cohesive is None:
            return repair
        repair = _repaired(cohesive, access, seed)
        candidates.append(repair)
    if repair.is_flat and repair.size >= fewest:
        return repair
    # Very many strays lower the median itself, and noise in many dimensions makes too many rows
    # weak. So nearly all rows go that may. That leaves holes, and only a sheet that then lies flat
    # shows that it did no harm.
    strongest = np.flatnonzero(strengths >= np.quantile(strengths, _WEAKEST))
    repair = _repaired(strongest, access, seed)
    if repair.is_nearly_flat:
        candidates.append(repair)
    large_enough = [each for each in candidates if each.size >= fewest]
    return max(
        large_enough or candidates, key=lambda each: each.fit.gain_over(before.clip(GOOD_FIT))
    )


def _cohesive(survivors: Array, lists: NeighborLists) -> Array | None:
    """Those that do not lie between the manifold's parts, with neighbours that are not each
    other's. Some show that only once others are gone. None if too many do, as in many
    dimensions."""
    graph = build_graph(len(lists.vertices), list_edges(lists.nearest(STRENGTH_K)))
    for _ in range(_ROUNDS):
        coefficients = clustering(subgraph(graph, survivors))
        loose = coefficients < _LOOSE * np.median(coefficients)
        if not loose.any():
            break
        survivors = survivors[~loose]
        if len(survivors) < MUST_REMAIN * graph.size:
            return None
    return survivors


def _repaired(survivors: Array, access: RowAccess, seed: int) -> Repair:
    supported = _supported_graph(survivors, access)
    largest = _without_bottlenecks(supported.only(largest_component(supported.graph)), seed)
    if largest.size >= 0.9 * len(survivors):
        return largest
    # Sampling leaves gaps along a curve, so its pieces must be joined again.
    whole = _without_bottlenecks(joined(supported, access), seed)
    return whole if whole.is_nearly_flat else largest


def _supported_graph(survivors: Array, access: RowAccess) -> Subgraph:
    """The neighbour graph of the surviving rows, without the edges whose ends are over three
    mutual-neighbour hops apart. A hop joins two rows that list each other and share two
    neighbours."""
    lists = access.nearest_among(survivors, min(REPAIR_K, len(survivors) - 1))
    lists = lists._replace(vertices=places_in(survivors, survivors[-1] + 1)[lists.vertices])
    edges = list_edges(lists)
    shared = edge_strengths(lists.vertices, np.arange(len(survivors)))[1]
    mutual = build_graph(len(survivors), edges.where(shared.ravel() >= 2))
    supported = edges.where(within_three_hops(mutual, edges.tails, edges.heads))
    return Subgraph(survivors, build_graph(len(survivors), supported))


def joined(kept: Subgraph, access: RowAccess) -> Subgraph:
    """The sizeable components, joined by the shortest edges between them."""
    components = traverse(kept.graph).components
    sizes = np.bincount(components)
    kept = kept.only(np.flatnonzero(sizes[components] >= min(MIN_PIECE, sizes.max())))
    components = traverse(kept.graph).components
    if not components.any():
        return kept
    edges = concatenate(kept.graph.edges(), joining_edges(components, access.links(kept.vertices)))
    return kept._replace(graph=build_graph(kept.graph.size, edges))


def _without_bottlenecks(start: Subgraph, seed: int) -> Repair:
    """Delete the vertex with the highest betweenness, a few times. A shortcut that survived the
    other steps carries many shortest paths. It may be several rows thick, so each round also takes
    more of the busiest neighbours."""
    first = Repair.of(start, seed)
    best = latest = first
    for count in 2 ** np.arange(_ROUNDS):
        graph = latest.kept.graph
        if latest.is_flat or graph.size <= MIN_PIECE + count:
            break
        shares = betweenness(graph, latest.fit, seed)
        busiest = shares.argmax()
        around = np.r_[busiest, graph.heads[graph.starts[busiest] : graph.starts[busiest + 1]]]
        deleted = around[np.argsort(-shares[around], kind="stable")[:count]]
        kept = latest.kept.only(np.delete(np.arange(graph.size), deleted))
        kept = kept.only(largest_component(kept.graph))
        if kept.graph.size < (1 - _BOTTLENECK_ROWS) * start.graph.size:
            break
        latest = Repair.of(kept, seed)
        if latest.fit.gain_over(first.fit.misfits) > _BOTTLENECK_GAIN:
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
    return joined(kept, access) if len(kept.graph.heads) else kept.only(survivors[:0])
