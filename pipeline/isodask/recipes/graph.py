"""The graph stage: symmetric edges, joined components, and the graph's health."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.inputs.points import Points, StoredPoints
from isodask.inputs.searching import Searcher, open_searcher
from isodask.recipes.base.sizes import INT32, INT64, NEIGHBOR, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.neighbors.search import StoredLists, dissimilarity
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import DisconnectedGraph, InputError, opt
from isodask_stages.graph import (
    Edges,
    build_graph,
    concatenate,
    edges_between_all,
    joining_edges,
    list_edges,
    places_in,
    traverse,
)
from isodask_stages.neighbors.supervised import Dissimilarity

Links = Callable[[Array, Array], Edges]
#: Bytes for two components' link, in the table of the shortest and then in the graph.
_PAIR_JOIN = 6 * NEIGHBOR


def links_among(searcher: Searcher, allowed: Array, alike: Array | None = None) -> Links:
    """`links` for `joining_edges`, among the allowed vertices, numbered by their position."""
    places = places_in(allowed, searcher.points.size)
    groups = np.full(searcher.points.size, -1)
    groups[allowed] = 0 if alike is None else alike

    def links(vertices: Array, components: Array) -> Edges:
        tags = searcher.tags(groups, components[places])
        tails, heads, weights = list_edges(searcher.neighbors_of(allowed[vertices], tags, 1))
        return Edges(vertices[tails], places[heads], weights)

    return links


def _supervised_joins(
    components: Array, searcher: Searcher, labels: Array, measure: Dissimilarity
) -> Edges:
    """Another component's least dissimilar row is its nearest, or its nearest of this class."""
    everyone = np.arange(searcher.points.size)
    searches = links_among(searcher, everyone), links_among(searcher, everyone, labels)
    return joining_edges(
        components,
        lambda vertices, parts: concatenate(*(each(vertices, parts) for each in searches)),
        lambda edges: measure(edges.weights, labels[edges.tails] == labels[edges.heads]),
    )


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
) -> Block:
    """The graph of each vertex and its listed neighbours."""
    graph = build_graph(stored_points.size, list_edges(lists.load()))
    components, degrees = traverse(graph).components, graph.degrees()
    health = {
        "vertices": stored_points.size,
        "edges": len(graph.heads) // 2,
        "components": int(components.max()) + 1,
        "duplicates": stored_points.vertices.values()["used"] - stored_points.size,
        "degree_min": int(degrees.min()),
        "degree_median": float(np.median(degrees)),
        "degree_max": int(degrees.max()),
    }
    if not health["edges"]:
        raise InputError(
            f"No row has a neighbour that near. Give a larger {opt.radius}, or use {opt.neighbors}."
        )
    if not graph.weights.any():
        raise InputError(
            "Every row is at distance 0 from all its neighbours, so there is no shape to find. "
            f"If the values are tinier than 1e-150, change their units; or raise {opt.neighbors}."
        )
    if join and components.any():
        if stored_points.metric.is_precomputed and stored_points.chunks.shape.sparse:
            raise DisconnectedGraph(
                f"The precomputed graph has {health['components']} components, and no distances "
                "to join them by. Give more neighbours for each row, or a dense matrix."
            )
        searcher = open_searcher(stored_points)
        if join == "pairs":
            joins = _pair_joins(components, searcher.points, budget)
        elif measure:
            joins = _supervised_joins(
                components, searcher, stored_points.vertices["labels"], measure
            )
        else:
            joins = joining_edges(components, links_among(searcher, np.arange(stored_points.size)))
        graph = build_graph(stored_points.size, concatenate(graph.edges(), joins))
    return {**graph._asdict(), "counts": stored_points.vertices["counts"], "health": health}


def neighbor_graph(
    run: Runner, stored_points: StoredPoints, lists: StoredLists, settings: Settings, join: bool
) -> StepResult:
    """With `join`, a disconnected graph gets the shortest edges between its components."""
    measure = dissimilarity(run, stored_points, settings) if join else None
    lists = lists if settings.radius else replace(lists, count=min(lists.count, settings.neighbors))
    return run(
        GRAPH.once(
            connect, stored_points, lists, settings.join if join else None, measure, run.budget
        )
    )


def _cost(sizes: Sizes) -> Cost:
    pairs = sizes.n * sizes.k
    positions, edge_list, both_ways = (
        pairs * 2 * INT64,
        pairs * (INT32 + NEIGHBOR),
        pairs * 2 * NEIGHBOR,
    )
    counters = sizes.n * 5 * INT64
    building = sizes.lists + positions + edge_list + both_ways + counters
    starts_and_counts = (INT64 + INT32) * sizes.n
    disk = NEIGHBOR * sizes.most_edges + starts_and_counts
    return Cost(alone=building + sizes.searching, disk=disk)


GRAPH = Stage("graph", 2, _cost)
