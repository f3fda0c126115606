"""Removing the rows and edges that short-circuit a manifold, but only where that helps.

A graph's *misfit* is the residual variance of a quick landmark embedding in one or two dimensions.
Shortcuts raise it. docs/denoising.md gives the recipe.
"""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.clusters import separate_clusters
from isodask_stages.denoise.loops import cuts_a_loop
from isodask_stages.denoise.snn import edge_strengths, within_three_hops
from isodask_stages.eigen.classical import pivot_axes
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
from isodask_stages.native import kernel
from isodask_stages.native.lanes import LANES
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.dijkstra import Anchors, anchors
from isodask_stages.paths.sweep import Sweeper, arrange, effort_for, unit_of
from isodask_stages.quality import residual_variances

#: Neighbours that a row's strength is measured on, and that the repaired graph is built from.
STRENGTH_K, REPAIR_K = 20, 10
#: A graph whose misfit is lower needs no repair.
GOOD_FIT = 0.01
_WEAK_POINT = 0.6
_MIN_PIECE = 20
_GAIN = 4
#: An edge this many times the median length leads to a far row or cluster.
_FAR_EDGE = 100
_TARGETS = 2000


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


class QuickFit(NamedTuple):
    """A quick embedding of a graph from 32 sources."""

    #: The lower of its residual variances in one and in two dimensions.
    misfit: float
    coordinates: Array
    #: vertices × sources.
    distances: Array


class Verdict(NamedTuple):
    """The outcome of denoising."""

    #: None if the plain graph stands.
    kept: Subgraph | None
    #: The misfits of the plain graph and of the repair.
    before: float
    after: float | None
    reason: str


def quick_fit(graph: Graph, seed: int, judged: Array | None = None) -> QuickFit:
    """The misfit is that among the `judged` vertices: by default, all."""
    random, layout = (
        np.random.default_rng(seed),
        arrange(graph, effort_for(LANES, graph.size), "float32"),
    )
    judged = np.arange(graph.size) if judged is None else judged
    sources = random.choice(judged, min(LANES, len(judged)), replace=False)
    places = layout.places()
    distances = Sweeper(layout).from_places(places[sources])[places, : len(sources)]
    values, axes = pivot_axes(distances[sources] ** 2, distances**2, 2)
    coordinates = axes / np.sqrt(np.where(values > 1e-6 * values[0], values, np.inf)[:2])
    targets = random.choice(judged, min(_TARGETS, len(judged)), replace=False)
    pairs = np.stack([np.repeat(targets, len(sources)), np.tile(sources, len(targets))])
    misfit = min(residual_variances(distances[targets].ravel(), pairs, coordinates))
    return QuickFit(misfit, coordinates, np.ascontiguousarray(distances))


def plain_misfit(graph: Graph, seed: int) -> float:
    """The misfit of the graph's main part. A far row or cluster would hold nearly all the variance
    of the distances, and make any graph seem to fit."""
    edges = graph.edges()
    usual = edges.weights <= _FAR_EDGE * np.median(edges.weights)
    main = None if usual.all() else largest_component(build_graph(graph.size, edges.where(usual)))
    return quick_fit(graph, seed, main).misfit


def guarded_repair(
    plain: Graph,
    before: float,
    lists: NeighborLists,
    strengths: Array,
    access: RowAccess,
    seed: int,
) -> Verdict:
    """Remove the weak rows and edges, and keep the result only if it clearly helps.

    `strengths` are the rows' shared-neighbour strengths. `before` is the plain graph's misfit.
    """
    survivors = np.flatnonzero(strengths >= _WEAK_POINT * np.median(strengths))
    supported = _supported_graph(survivors, access)
    options = [_without_bottlenecks(supported.only(largest_component(supported.graph)), seed)]
    if len(options[0][0].vertices) < 0.9 * len(survivors):
        # Sampling leaves gaps along a curve, so its pieces must be joined again.
        joined = _without_bottlenecks(_joined(supported, access), seed)
        options += [joined] if joined[1].misfit < 2 * GOOD_FIT else []
    kept, fit = options[-1]
    clusters = Subgraph(*separate_clusters(lists.nearest(REPAIR_K), kept.vertices, _MIN_PIECE))
    whole = _joined(kept.beside(clusters), access) if len(clusters.vertices) else kept
    nearest = anchors(plain, whole.vertices)
    strays = nearest.distances > 2 * lists.distances[nearest.vertices, REPAIR_K - 1]
    # Leaving a cluster out lowers the misfit too, and repairs nothing. So only the rest is judged.
    judged = np.isin(nearest.vertices, kept.vertices)
    bridged, axis = False, fit.coordinates[:, 0]
    if len(clusters.vertices):
        before = quick_fit(plain, seed, np.flatnonzero(judged)).misfit
        # Strays tie a cluster to the manifold in many places, even where they do not fold it.
        bridged = fit.misfit < GOOD_FIT and strays[judged].sum() >= REPAIR_K
        axis = quick_fit(whole.graph, seed).coordinates[:, 0]
    # A cluster that the manifold touches at two ends, with no strays between, is part of a loop.
    edges = plain.edges()
    ends = [edges.tails, edges.heads]
    examined = edges.where(judged[ends].all(axis=0) | ~strays[ends].any(axis=0))
    places = places_in(whole.vertices, plain.size)[nearest.vertices]
    if before < GOOD_FIT and not bridged:
        reason = "apart from its separate clusters, the plain graph already fits well"
    elif fit.misfit >= before / _GAIN and not bridged:
        reason = "removing weak rows and edges did not lower the residual variance fourfold"
    elif len(whole.vertices) < 0.75 * plain.size:
        reason = "the repair would have removed more than a quarter of the rows"
    elif cuts_a_loop(
        examined,
        whole.graph,
        Anchors(places, nearest.distances),
        axis * unit_of(whole.graph.weights.max()),
        lambda vertices: access.squares_among(whole.vertices[vertices]),
    ):
        reason = "the repair might have cut open a closed loop"
    else:
        return Verdict(whole, before, fit.misfit, "they short-circuited the manifold")
    return Verdict(None, before, fit.misfit, reason)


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


def _joined(kept: Subgraph, access: RowAccess) -> Subgraph:
    """The sizeable components, joined by the shortest edges between them."""
    components = traverse(kept.graph).components
    sizes = np.bincount(components)
    kept = kept.only(np.flatnonzero(sizes[components] >= min(_MIN_PIECE, sizes.max())))
    components = traverse(kept.graph).components
    if not components.any():
        return kept
    edges = concatenate(kept.graph.edges(), joining_edges(components, access.links(kept.vertices)))
    return kept._replace(graph=build_graph(kept.graph.size, edges))


def _without_bottlenecks(start: Subgraph, seed: int) -> tuple[Subgraph, QuickFit]:
    """Delete the vertex with the highest betweenness, up to five times. A shortcut that survived
    the other steps carries many shortest paths."""
    kept, fit = unchanged = start, quick_fit(start.graph, seed)
    for _ in range(5):
        if fit.misfit < GOOD_FIT or kept.graph.size <= _MIN_PIECE:
            break
        busiest = _betweenness(kept.graph, fit.distances, seed).argmax()
        kept = kept.only(np.delete(np.arange(kept.graph.size), busiest))
        kept = kept.only(largest_component(kept.graph))
        if kept.graph.size < 0.9 * start.graph.size:
            return unchanged
        fit = quick_fit(kept.graph, seed)
    return (kept, fit) if fit.misfit < unchanged[1].misfit / _GAIN else unchanged


def _betweenness(graph: Graph, distances: Array, seed: int) -> Array:
    """How many of a sample of shortest paths pass through each vertex."""
    targets = np.random.default_rng(seed).integers(graph.size, size=(distances.shape[1], 256))
    visits = np.zeros(graph.size, np.int64)
    _walk_back(graph, distances, targets, unit_of(graph.weights.max()), visits)
    return visits


@kernel
def _walk_back(graph: Graph, distances: Array, targets: Array, unit: float, visits: Array) -> int:
    for lane in range(len(targets)):
        for vertex in targets[lane]:
            while vertex >= 0:
                visits[vertex] += 1
                parent, best = -1, np.inf
                for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
                    head = graph.heads[edge]
                    through = distances[head, lane] + graph.weights[edge] / unit
                    if distances[head, lane] < distances[vertex, lane] and through < best:
                        parent, best = head, through
                vertex = parent
    return 0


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
    points = strengths.sum(axis=1)
    survivors = np.flatnonzero(points >= shares[1] * np.median(points))
    graph = plain
    if shares[0] > 0 and strengths.any():
        strong = strengths >= shares[0] * np.median(strengths[strengths > 0])
        edges = plain.edges()
        wanted = among(edges, list_edges(lists).where(strong.ravel()))
        graph = build_graph(plain.size, edges.where(wanted))
    if len(survivors) == plain.size and len(graph.heads) == len(plain.heads):
        return None
    kept = Subgraph(survivors, subgraph(graph, survivors))
    return _joined(kept, access) if len(kept.graph.heads) else kept.only(survivors[:0])
