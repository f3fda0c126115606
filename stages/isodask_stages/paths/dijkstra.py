"""Dijkstra's method, for the searches that need only the vertices near their start."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.heap import Heap, empty_heap, pop, push
from isodask_stages.native import helper, kernel


class _Search(NamedTuple):
    distances: Array
    #: The seed that each vertex was reached from.
    origins: Array
    heap: Heap


def _search(graph: Graph) -> _Search:
    heap = empty_heap(len(graph.heads) + graph.size)
    return _Search(np.full(graph.size, np.inf), np.full(graph.size, -1, np.int32), heap)


@helper
def _dijkstra(graph: Graph, seeds: Array, search: _Search, settled: Array) -> int:
    """Settle as many vertices as `settled` holds, nearest first. Returns the heap's size."""
    distances, origins, heap = search
    size = count = 0
    for seed in seeds:
        distances[seed], origins[seed] = 0, seed
        size = push(heap, size, 0.0, seed)
    while size and count < len(settled):
        distance, vertex = heap.keys[0], heap.items[0]
        size = pop(heap, size)
        if distance > distances[vertex]:
            continue
        settled[count], count = vertex, count + 1
        for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
            head, further = graph.heads[edge], distance + graph.weights[edge]
            if further < distances[head]:
                distances[head], origins[head] = further, origins[vertex]
                size = push(heap, size, further, head)
    return size


class Anchors(NamedTuple):
    """For every vertex, the kept one that is nearest along the graph, and how far that is."""

    vertices: Array
    distances: Array


def anchors(graph: Graph, kept: Array) -> Anchors:
    search = _search(graph)
    _anchors(graph, kept.astype(np.int32), search, np.empty(graph.size, np.int32))
    return Anchors(search.origins, search.distances)


@kernel
def _anchors(graph: Graph, kept: Array, search: _Search, settled: Array) -> int:
    return _dijkstra(graph, kept, search, settled)


def nearest_along(graph: Graph, vertices: Array, count: int) -> Array:
    """vertices × count: each one's nearest along a connected graph, itself first."""
    out = np.empty((len(vertices), min(count, graph.size)), np.int32)
    _nearest_along(graph, vertices.astype(np.int32), _search(graph), out)
    return out


@kernel
def _nearest_along(graph: Graph, vertices: Array, search: _Search, out: Array) -> int:
    for i in range(len(vertices)):
        for vertex in search.heap.items[: _dijkstra(graph, vertices[i : i + 1], search, out[i])]:
            search.distances[vertex] = np.inf
        for vertex in out[i]:
            search.distances[vertex] = np.inf
    return 0
