"""Shortest paths by SciPy and NetworkX: slow references for the sweep, and single paths."""

from typing import Any

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph


def to_scipy(graph: Graph) -> Any:
    from scipy.sparse import csr_array

    ends = graph.heads.astype(np.int32), graph.starts.astype(np.int32)
    return csr_array((graph.weights.copy(), *ends), shape=(graph.size, graph.size))


def to_networkx(graph: Graph, names: Array | None = None) -> Any:
    import networkx

    if names is None:
        names = np.arange(graph.size)
    tails, heads, weights = graph.edges().where(graph.edges().tails < graph.heads)
    result = networkx.Graph()
    result.add_nodes_from(np.sort(names).tolist())
    result.add_weighted_edges_from(
        zip(names[tails].tolist(), names[heads].tolist(), weights.tolist(), strict=True)
    )
    return result


def path_between(graph: Graph, start: int, end: int) -> list[int]:
    """The vertices of a shortest path in a connected graph, with both ends."""
    from scipy.sparse import csgraph

    towards_end = csgraph.dijkstra(to_scipy(graph), indices=end, return_predecessors=True)[1]
    path = [start]
    while path[-1] != end:
        path.append(int(towards_end[path[-1]]))
    return path


def distances_from(graph: Graph, sources: Array, method: str) -> Array:
    """sources × vertices, by `dijkstra`, `floyd` or `networkx`."""
    from scipy.sparse import csgraph

    if method == "dijkstra":
        return csgraph.dijkstra(to_scipy(graph), indices=sources)
    if method == "floyd":
        # Floyd works on a dense matrix, in which a zero means that there is no edge.
        lifted = graph._replace(weights=np.maximum(graph.weights, np.finfo(float).tiny))
        return csgraph.floyd_warshall(to_scipy(lifted))[sources]
    import networkx

    linked = to_networkx(graph)
    out = np.full((len(sources), graph.size), np.inf)
    for row, source in zip(out, sources.tolist(), strict=True):
        lengths = networkx.single_source_dijkstra_path_length(linked, source)
        row[list(lengths)] = list(lengths.values())
    return out
