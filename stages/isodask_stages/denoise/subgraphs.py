"""Connected graphs on the rows that remain."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.snn import within_three_hops
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import (
    Edges,
    Graph,
    build_graph,
    concatenate,
    joining_edges,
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


def lists_among(vertices: Array, k: int, access: RowAccess) -> NeighborLists:
    """Each one's k nearest of the others, numbered by their positions."""
    lists = access.nearest_among(vertices, min(k, len(vertices) - 1))
    return lists._replace(vertices=places_in(vertices, vertices.max() + 1)[lists.vertices])


def joined(kept: Subgraph, access: RowAccess) -> Subgraph:
    """The sizeable components, joined by the shortest edges between them."""
    components = traverse(kept.graph).components
    sizes = np.bincount(components)
    fewest = min(DENOISING.strength_neighbors, sizes.max())
    kept = kept.only(np.flatnonzero(sizes[components] >= fewest))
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
