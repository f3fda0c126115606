"""Denoising by the user's own thresholds."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.denoise.subgraphs import RowAccess, Subgraph, joined
from isodask_stages.graph import Graph, among, build_graph, list_edges, subgraph
from isodask_stages.neighbors.lists import NeighborLists


def by_thresholds(
    plain: Graph,
    lists: NeighborLists,
    strengths: Array,
    edge_share: float,
    point_share: float,
    access: RowAccess,
) -> Subgraph | None:
    """Drop the edges and the points below these shares of their median strengths, unguarded.

    `strengths` are those of the edges in `lists`. Returns None if nothing is that weak.
    """
    points = strengths.sum(axis=1)
    survivors = np.flatnonzero(points >= point_share * np.median(points))
    graph = plain
    if edge_share > 0 and strengths.any():
        strong = strengths >= edge_share * np.median(strengths[strengths > 0])
        edges = plain.edges()
        wanted = among(edges, list_edges(lists).where(strong.ravel()))
        graph = build_graph(plain.size, edges.where(wanted))
    if len(survivors) == plain.size and len(graph.heads) == len(plain.heads):
        return None
    kept = Subgraph(survivors, subgraph(graph, survivors))
    if len(kept.graph.heads):
        return joined(kept, access)
    return kept.only(survivors[:0])
