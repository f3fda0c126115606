"""Dense groups of rows that lie apart from the main manifold. They are structure, not noise.

A row's *core distance* is that to its k-th neighbour. Strays are no denser than the space between
them and the manifold. From a cluster, every path to the manifold passes through sparser rows.
"""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.thresholds import DENOISING
from isodask_stages.graph import Graph, build_graph, list_edges, subgraph, traverse
from isodask_stages.heap import Heap, empty_heap, pop, push
from isodask_stages.native import kernel
from isodask_stages.neighbors.lists import NeighborLists


def separate_clusters(lists: NeighborLists, manifold: Array) -> tuple[Array, Graph]:
    """The vertices of the sizeable clusters, and the graph among them."""
    graph = build_graph(len(lists.vertices), list_edges(lists))
    core = lists.distances[:, -1]
    barriers = np.full(graph.size, np.inf)
    heap = empty_heap(len(graph.heads) + graph.size)
    _find_barriers(graph, np.ascontiguousarray(core), manifold.astype(np.int32), barriers, heap)
    barriers[manifold] = 0
    dense = np.flatnonzero(barriers > DENOISING.contrast * core)
    components = traverse(subgraph(graph, dense)).components
    members = dense[np.bincount(components)[components] >= DENOISING.strength_neighbors]
    return members, subgraph(graph, members)


@kernel
def _find_barriers(graph: Graph, core: Array, manifold: Array, barriers: Array, heap: Heap) -> int:
    """For each vertex, the largest core distance on its best way from the manifold. This is
    Dijkstra's method with a maximum in place of the sum."""
    size = 0
    for vertex in manifold:
        barriers[vertex] = core[vertex]
        size = push(heap, size, core[vertex], vertex)
    while size:
        barrier, vertex = heap.keys[0], heap.items[0]
        size = pop(heap, size)
        if barrier > barriers[vertex]:
            continue
        for head in graph.heads[graph.starts[vertex] : graph.starts[vertex + 1]]:
            if max(barrier, core[head]) < barriers[head]:
                barriers[head] = max(barrier, core[head])
                size = push(heap, size, barriers[head], head)
    return 0
