"""The undirected neighbour graph. An edge of weight zero is still an edge."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import kernel
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.union_find import unite


class Edges(NamedTuple):
    tails: Array
    heads: Array
    weights: Array

    def where(self, chosen: Array) -> "Edges":
        return Edges(self.tails[chosen], self.heads[chosen], self.weights[chosen])

    def keys(self) -> Array:
        """One number for each, which orders them by tail and then by head."""
        return self.tails.astype(np.int64) << 32 | self.heads


class Graph(NamedTuple):
    """Compressed rows: vertex v has the edges starts[v] to starts[v + 1]."""

    starts: Array
    heads: Array
    weights: Array

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def degrees(self) -> Array:
        return np.diff(self.starts)

    def edges(self) -> Edges:
        """Every edge in both directions."""
        tails = np.repeat(np.arange(self.size, dtype=np.int32), self.degrees())
        return Edges(tails, self.heads, self.weights)


def list_edges(lists: NeighborLists) -> Edges:
    tails, places = np.nonzero(lists.is_listed())
    return Edges(
        tails.astype(np.int32), lists.vertices[tails, places], lists.distances[tails, places]
    )


def among(edges: Edges, others: Edges) -> Array:
    """Whether each edge is also one of the others."""
    known = others.keys()
    if not len(known):
        return np.zeros(len(edges.tails), bool)
    known.sort()  # `np.isin` would take several times the memory.
    keys = edges.keys()
    return known.take(np.searchsorted(known, keys), mode="clip") == keys


def concatenate(*parts: Edges) -> Edges:
    return Edges(*map(np.concatenate, zip(*parts, strict=True)))


def build_graph(size: int, edges: Edges) -> Graph:
    """The graph with these edges in both directions, keeping the lightest of any repeats."""
    tails = np.ascontiguousarray(edges.tails, np.int32)
    heads = np.ascontiguousarray(edges.heads, np.int32)
    stops = np.cumsum(np.bincount(tails, minlength=size) + np.bincount(heads, minlength=size))
    graph = Graph(np.r_[0, stops], np.empty(2 * len(tails), np.int32), np.empty(2 * len(tails)))
    edges = Edges(tails, heads, np.ascontiguousarray(edges.weights, np.float64))
    count = _collect(edges, graph, graph.starts[:-1].copy(), np.full(size, -1))
    return Graph(graph.starts, graph.heads[:count], graph.weights[:count])


@kernel
def _collect(edges: Edges, graph: Graph, stops: Array, seen_at: Array) -> int:
    starts, heads, weights = graph
    for edge in range(len(edges.tails)):
        ends = edges.tails[edge], edges.heads[edge]
        for tail, head in (ends, (ends[1], ends[0])):
            heads[stops[tail]], weights[stops[tail]] = head, edges.weights[edge]
            stops[tail] += 1
    count = 0
    for vertex in range(len(stops)):
        first, starts[vertex] = starts[vertex], count
        for edge in range(first, stops[vertex]):
            head, earlier = heads[edge], seen_at[heads[edge]]
            if earlier >= starts[vertex]:
                weights[earlier] = min(weights[earlier], weights[edge])
            elif head != vertex:
                heads[count], weights[count], seen_at[head] = head, weights[edge], count
                count += 1
    starts[len(stops)] = count
    return count


def places_in(order: Array, size: int) -> Array:
    """Each vertex's position in `order`, or -1."""
    places = np.full(size, -1, np.int32)
    places[order] = np.arange(len(order))
    return places


def subgraph(graph: Graph, vertices: Array) -> Graph:
    """The graph among `vertices`, numbered by their position there."""
    capacity = int(graph.degrees()[vertices].sum())
    out = Graph(
        np.zeros(len(vertices) + 1, np.int64), np.empty(capacity, np.int32), np.empty(capacity)
    )
    count = _renumber(graph, vertices.astype(np.int32), places_in(vertices, graph.size), out)
    return Graph(out.starts, out.heads[:count], out.weights[:count])


@kernel
def _renumber(graph: Graph, vertices: Array, places: Array, out: Graph) -> int:
    count = 0
    for place, vertex in enumerate(vertices):
        for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
            if places[graph.heads[edge]] >= 0:
                out.heads[count], out.weights[count] = (
                    places[graph.heads[edge]],
                    graph.weights[edge],
                )
                count += 1
        out.starts[place + 1] = count
    return count


class Traversal(NamedTuple):
    """A breadth-first search of every component, each from its lowest vertex."""

    order: Array
    components: Array
    hops: Array


def traverse(graph: Graph) -> Traversal:
    found = Traversal(*np.full((3, graph.size), -1, np.int32))
    _traverse(graph, found)
    return found


@kernel
def _traverse(graph: Graph, found: Traversal) -> int:
    order, components, hops = found
    done = queued = count = 0
    for root in range(len(order)):
        if components[root] >= 0:
            continue
        order[queued], components[root], hops[root] = root, count, 0
        queued += 1
        while done < queued:
            vertex = order[done]
            done += 1
            for head in graph.heads[graph.starts[vertex] : graph.starts[vertex + 1]]:
                if components[head] < 0:
                    order[queued], components[head], hops[head] = head, count, hops[vertex] + 1
                    queued += 1
        count += 1
    return count


def largest_component(graph: Graph) -> Array:
    components = traverse(graph).components
    return np.flatnonzero(components == np.bincount(components).argmax())


def joining_edges(
    components: Array,
    links: Callable[[Array, Array], Edges],
    weigh: Callable[[Edges], Array] = lambda edges: edges.weights,
) -> Edges:
    """The minimum spanning tree over the components, by Borůvka's method.

    `links(vertices, components)` gives edges from each of the vertices to its nearest in another
    component. The largest component never searches, and each round halves the number of others.
    `weigh` gives the links other weights than their lengths, which then only break ties.
    """
    found = []
    sizes = np.bincount(components)
    while sizes.max() < len(components):
        edges = links(np.flatnonzero(components != sizes.argmax()), components)
        low, high = np.sort(edges[:2], axis=0)
        lengths = edges.weights
        edges = edges._replace(weights=weigh(edges))
        edges = edges.where(np.lexsort((high, low, lengths, edges.weights)))
        edges = edges.where(np.sort(np.unique(components[edges.tails], return_index=True)[1]))
        left, right = components[edges.tails], components[edges.heads]
        roots, used = unite(left, right, len(sizes), largest=len(sizes))
        found.append(edges.where(used))
        components = roots[components]
        sizes = np.bincount(components)
    return concatenate(*found)


def edges_between_all(
    components: Array, distances: Callable[[Array, Array], Array], tile: int
) -> Edges:
    """The shortest edge between every two components. `distances` gives a matrix for two groups of
    up to `tile` vertices. Pairs within the largest component are never measured."""
    sizes = np.bincount(components)
    order = np.arange(len(components), dtype=np.int32)
    order = order[np.argsort(components == sizes.argmax(), kind="stable")]
    outside = order[: -sizes.max()]
    shape = (len(sizes), len(sizes))
    shortest = Edges(np.zeros(shape, np.int32), np.zeros(shape, np.int32), np.full(shape, np.inf))
    for top in range(0, len(outside), tile):
        tails = outside[top : top + tile]
        for first in range(top, len(order), tile):
            heads = order[first : first + tile]
            found = np.ascontiguousarray(distances(tails, heads))
            _keep_shortest(tails, heads, found, components.astype(np.int32), shortest)
    return shortest.where(np.triu(np.ones(shape, bool), 1))


@kernel
def _keep_shortest(
    tails: Array, heads: Array, distances: Array, components: Array, shortest: Edges
) -> int:
    for i, tail in enumerate(tails):
        for j, head in enumerate(heads):
            one, other = components[tail], components[head]
            pair = min(one, other), max(one, other)
            if distances[i, j] < shortest.weights[pair]:
                shortest.tails[pair], shortest.heads[pair] = tail, head
                shortest.weights[pair] = distances[i, j]
    return 0
