"""The graph stage: symmetric edges, joined components, and the graph's health."""

from collections.abc import Callable

import numpy as np

from isodask.points import Points, Space
from isodask.store.blocks import Block, Stored
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError
from isodask_stages.graph import (
    Edges,
    bridges,
    build_graph,
    concatenate,
    list_edges,
    places_in,
    traverse,
)
from isodask_stages.neighbors import Lists
from isodask_stages.supervised import Exponential

Links = Callable[[Array, Array], Edges]


def links_among(points: Points, allowed: Array, alike: Array | None = None) -> Links:
    """`links` for `bridges`, among the allowed vertices and numbered by their position there."""
    places, groups = places_in(allowed, points.size), np.full(points.size, -1)
    groups[allowed] = 0 if alike is None else alike

    def links(vertices: Array, components: Array) -> Edges:
        tags = points.own_tags(groups, components[places])
        tails, heads, weights = list_edges(points.neighbors_of(allowed[vertices], tags, 1))
        return Edges(vertices[tails], places[heads], weights)

    return links


def _supervised_bridges(
    components: Array, points: Points, labels: Array, measure: Exponential
) -> Edges:
    """Another component's least dissimilar row is its nearest, or its nearest of this class."""
    everyone = np.arange(points.size)
    searches = links_among(points, everyone), links_among(points, everyone, labels)
    return bridges(
        components,
        lambda vertices, parts: concatenate(*(each(vertices, parts) for each in searches)),
        lambda edges: measure(edges.weights, labels[edges.tails] == labels[edges.heads]),
    )


def connect(
    space: Space,
    lists: Stored,
    neighbors: int | None,
    join: bool,
    measure: Exponential | None = None,
) -> Block:
    """The graph of each vertex's first `neighbors`, or of all that its list holds."""
    graph = build_graph(space.size, list_edges(lists.load(Lists).nearest(neighbors)))
    components, degrees = traverse(graph).components, graph.degrees()
    health = {
        "vertices": space.size,
        "edges": len(graph.heads) // 2,
        "components": int(components.max()) + 1,
        "duplicates": space.vertices.values()["used"] - space.size,
        "degree_min": int(degrees.min()),
        "degree_median": float(np.median(degrees)),
        "degree_max": int(degrees.max()),
    }
    if not health["edges"]:
        raise InputError("No row has a neighbour that near. Give a larger --radius, or use -k.")
    if join and components.any():
        if space.metric == "precomputed" and space.chunks.shape.sparse:
            raise InputError(
                f"The precomputed graph has {health['components']} components, and no distances "
                "to join them by. Give more neighbours for each row, or a dense matrix."
            )
        points = space.open()
        if measure:
            joins = _supervised_bridges(components, points, space.vertices["labels"], measure)
        else:
            joins = bridges(components, links_among(points, np.arange(space.size)))
        graph = build_graph(space.size, concatenate(graph.edges(), joins))
    return {**graph._asdict(), "counts": space.vertices["counts"], "health": health}
