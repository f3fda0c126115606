"""Shared nearest neighbours: how strongly two rows, or one, belong to their surroundings."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import Graph, build_graph, list_edges
from isodask_stages.native import kernel
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists


def edge_strengths(neighbors: Array, rows: Array) -> tuple[Array, Array]:
    """For each neighbour of these rows: Σ (k + 1 − m)(k + 1 − m′) over the neighbours that the
    two share, with ranks m and m′, and the number shared. Both are 0 unless the pair is mutual."""
    strengths, shared = np.zeros((2, len(rows), neighbors.shape[1]), np.int64)
    scores = np.zeros(len(neighbors), np.int32)
    _edge_strengths(neighbors, rows.astype(np.int32), scores, strengths, shared)
    return strengths, shared


@kernel
def _edge_strengths(
    neighbors: Array, rows: Array, scores: Array, strengths: Array, shared: Array
) -> int:
    k = neighbors.shape[1]
    for i, row in enumerate(rows):
        known = k
        while known and neighbors[row, known - 1] == NO_NEIGHBOR:
            known -= 1
        own = neighbors[row, :known]
        for rank, neighbor in enumerate(own):
            scores[neighbor] = k - rank
        for place, other in enumerate(own):
            mutual, strength, count = False, 0, 0
            for rank, neighbor in enumerate(neighbors[other]):
                if neighbor != NO_NEIGHBOR:
                    mutual |= neighbor == row
                    strength += scores[neighbor] * (k - rank)
                    count += scores[neighbor] > 0
            if not mutual:
                strength, count = 0, 0
            strengths[i, place] = strength
            shared[i, place] = count
        for neighbor in own:
            scores[neighbor] = 0
    return 0


def neighborhood_graph(lists: NeighborLists) -> Graph:
    """The graph that clustering coefficients are measured on."""
    return build_graph(len(lists.vertices), list_edges(lists.nearest(DENOISING.strength_neighbors)))


def clustering(graph: Graph) -> Array:
    """Each vertex's clustering coefficient: the share of the pairs of its neighbours that are
    joined."""
    joined = np.zeros(graph.size, np.int64)
    degrees = graph.degrees()
    _count_joined(graph, np.full(graph.size, -1, np.int32), joined)
    return joined / np.maximum(degrees * (degrees - 1.0), 1)


@kernel
def _count_joined(graph: Graph, marks: Array, joined: Array) -> int:
    starts, ends = graph.starts, graph.heads
    for vertex in range(len(joined)):
        for neighbor in ends[starts[vertex] : starts[vertex + 1]]:
            marks[neighbor] = vertex
        for neighbor in ends[starts[vertex] : starts[vertex + 1]]:
            for other in ends[starts[neighbor] : starts[neighbor + 1]]:
                joined[vertex] += marks[other] == vertex
    return 0


def looseness(lists: NeighborLists) -> Array:
    """A factor for each row's outlier score: 1 for a usual clustering coefficient, and steeply more
    for a low one. In many dimensions a blend lies no further from the manifold than other rows."""
    coefficients = clustering(neighborhood_graph(lists)).clip(1e-3)
    usual = DENOISING.usual_clustering * np.median(coefficients)
    return (usual / coefficients).clip(1) ** DENOISING.looseness_power


def within_three_hops(graph: Graph, tails: Array, heads: Array) -> Array:
    """Whether each pair is that close in the graph. Pairs should be grouped by their tail."""
    close = np.zeros(len(tails), bool)
    _within_three_hops(graph, tails, heads, np.full(graph.size, -1, np.int32), close)
    return close


@kernel
def _within_three_hops(graph: Graph, tails: Array, heads: Array, marks: Array, close: Array) -> int:
    starts, ends = graph.starts, graph.heads
    for pair, tail in enumerate(tails):
        if pair == 0 or tail != tails[pair - 1]:
            marks[tail] = tail
            for first in ends[starts[tail] : starts[tail + 1]]:
                marks[first] = tail
                for second in ends[starts[first] : starts[first + 1]]:
                    marks[second] = tail
        for last in ends[starts[heads[pair]] : starts[heads[pair] + 1]]:
            close[pair] |= marks[last] == tail
    return 0
