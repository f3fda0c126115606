"""Where the shortest paths crowd."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.native import kernel

_PATHS_FROM_A_SOURCE = 256


def path_shares(graph: Graph, distances: Array, unit: float, seed: int) -> Array:
    """The share of a sample of shortest paths that pass through each vertex. `distances` are
    vertices × sources, in this unit."""
    size = distances.shape[1], _PATHS_FROM_A_SOURCE
    targets = np.random.default_rng(seed).integers(graph.size, size=size)
    visits = np.zeros(graph.size, np.int64)
    _walk_back(graph, distances, targets, unit, visits)
    return visits / targets.size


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
