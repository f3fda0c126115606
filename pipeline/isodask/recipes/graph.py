"""The graph stage: symmetric edges, joined components, and the graph's health."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.inputs.points import Points
from isodask.inputs.searching import Searcher, open_searcher
from isodask.inputs.stored_lists import StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.neighbors.supervised import dissimilarity
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import DisconnectedGraph, InputError, opt
from isodask_stages.graph import (
    Edges,
    Graph,
    build_graph,
    concatenate,
    edges_between_all,
    joining_edges,
    list_edges,
    places_in,
    traverse,
)
from isodask_stages.neighbors.lists import Tags
from isodask_stages.neighbors.supervised import Dissimilarity

Links = Callable[[Array, Array], Edges]
#: Bytes for two components' link, in the table of the shortest and then in the graph.
_PAIR_JOIN = 6 * NEIGHBOR


class HasGraph(Protocol):
    """A record with a graph, and how many rows each of its vertices stands for."""

    @property
    def graph(self) -> Graph: ...

    @property
    def counts(self) -> Array: ...


class GraphHealth(NamedTuple):
    """Before any components were joined."""

    vertices: int
    edges: int
    components: int
    #: The vertices of the largest.
    largest_component: int
    duplicates: int
    degree_min: int
    degree_median: float
    degree_max: int


class NeighborGraph(NamedTuple):
    graph: Graph
    counts: Array
    health: GraphHealth


def links_among(searcher: Searcher, allowed: Array, alike: Array | None = None) -> Links:
    """`links` for `joining_edges`, among the allowed vertices, numbered by their position."""
    places = places_in(allowed, searcher.points.size)
    groups = np.full(searcher.points.size, -1)
    groups[allowed] = 0 if alike is None else alike

    def links(vertices: Array, components: Array) -> Edges:
        tags = Tags.of(searcher.points.size, groups, components[places])
        tails, heads, weights = list_edges(searcher.neighbors_of(allowed[vertices], tags, 1))
        return Edges(vertices[tails], places[heads], weights)

    return links


def _supervised_joins(
    components: Array, searcher: Searcher, labels: Array, measure: Dissimilarity
) -> Edges:
    """Another component's least dissimilar row is its nearest, or its nearest of this class."""
    everyone = np.arange(searcher.points.size)
    to_any_class = links_among(searcher, everyone)
    to_own_class = links_among(searcher, everyone, labels)

    def links(vertices: Array, components: Array) -> Edges:
        return concatenate(to_any_class(vertices, components), to_own_class(vertices, components))

    def weigh(edges: Edges) -> Array:
        return measure(edges.weights, labels[edges.tails] == labels[edges.heads])

    return joining_edges(components, links, weigh)


def _pair_joins(components: Array, points: Points, budget: Budget) -> Edges:
    count = int(components.max()) + 1
    budget.reserve(
        _PAIR_JOIN * count**2,
        f"Joining every two of {count:,} components",
        f"give more {opt.neighbors} or a larger {opt.radius}",
    )
    return edges_between_all(components, points.distances, points.chunks.shape.tile // 2 or 1)


def connect(
    stored_points: StoredPoints,
    lists: StoredLists,
    join: str | None,
    measure: Dissimilarity | None,
    budget: Budget,
) -> NeighborGraph:
    """The graph of each vertex and its listed neighbours."""
    graph = build_graph(stored_points.size, list_edges(lists.load()))
    components = traverse(graph).components
    degrees = graph.degrees()
    vertices = stored_points.vertices.read
    health = GraphHealth(
        vertices=vertices.size,
        edges=len(graph.heads) // 2,
        components=int(components.max()) + 1,
        largest_component=int(np.bincount(components).max()),
        duplicates=vertices.used - vertices.size,
        degree_min=int(degrees.min()),
        degree_median=float(np.median(degrees)),
        degree_max=int(degrees.max()),
    )
    if not health.edges:
        raise InputError(
            f"No row has a neighbour that near. Give a larger {opt.radius}, or use {opt.neighbors}."
        )
    if not graph.weights.any():
        raise InputError(
            "Every row is at distance 0 from all its neighbours, so there is no shape to find. "
            f"If the values are tinier than 1e-150, change their units; or raise {opt.neighbors}."
        )
    if join and components.any():
        if stored_points.is_graph:
            raise DisconnectedGraph(
                f"The precomputed graph has {health.components} components, and no distances "
                "to join them by. Give more neighbours for each row, or a dense matrix."
            )
        searcher = open_searcher(stored_points)
        if join == "pairs":
            joins = _pair_joins(components, searcher.points, budget)
        elif measure:
            joins = _supervised_joins(components, searcher, vertices.labels, measure)
        else:
            joins = joining_edges(components, links_among(searcher, np.arange(stored_points.size)))
        graph = build_graph(stored_points.size, concatenate(graph.edges(), joins))
    return NeighborGraph(graph, vertices.counts, health)


def neighbor_graph(
    run: Runner, stored_points: StoredPoints, lists: StoredLists, settings: Settings, join: bool
) -> StepResult[NeighborGraph]:
    """With `join`, a disconnected graph gets the shortest edges between its components."""
    if not settings.radius:
        lists = replace(lists, count=min(lists.count, settings.neighbors))
    how = measure = None
    if join:
        how = settings.join
        measure = dissimilarity(run, stored_points, settings)
    return run(GRAPH.once(connect, stored_points, lists, how, measure, run.budget))


def _cost(sizes: Sizes) -> Cost:
    return Cost(alone=3 * sizes.graph + sizes.searching, disk=sizes.graph + sizes.column)


GRAPH = Stage("graph", 4, _cost)
