"""Choosing a graph's layout: how far to contract it, and in what order to sweep its core."""

import numpy as np

from isodask_stages.arrays import unit_of
from isodask_stages.graph import Graph, subgraph, traverse
from isodask_stages.native.lanes import LANES
from isodask_stages.paths.contraction import contract
from isodask_stages.paths.layout import Layout, lay_out
from isodask_stages.paths.sweep import Sweeper
from isodask_stages.thresholds import THRESHOLDS

#: The number of sources from which a light contraction pays.
_LIGHT_FROM = 128
_LARGE = 2**16
#: A smaller core is swept sooner than it is ordered.
_ORDERED_CORE = 600


def effort_for(sources: int, size: int) -> int:
    """How hard it pays to contract for this many sources: not at all, lightly, or thoroughly.

    Without contraction, a sweep of a large graph takes more rounds.
    """
    if sources >= THRESHOLDS.thorough_sources:
        return 2
    light_from = _LIGHT_FROM if size >= _LARGE else 4 * _LIGHT_FROM
    return int(sources >= light_from)


def arrange(graph: Graph, effort: int, dtype: str) -> Layout:
    """The layout for distances of this type. `effort` is from `effort_for`.

    Most shortest paths lead in towards the middle of the graph and out again. With the most central
    vertices first, two rounds of the sweep follow such a path, however many edges it has.
    """
    unit = unit_of(graph.weights.max(initial=0))
    vertices = traverse(graph).order
    graph = subgraph(graph, vertices)
    graph = graph._replace(weights=graph.weights / unit)
    removed = np.zeros(graph.size, bool)
    if effort and graph.size >= THRESHOLDS.contracted_vertices:
        graph, removed = contract(graph, thorough=effort > 1, dtype=dtype)

    layout = lay_out(graph, removed, np.arange(graph.size, dtype=np.int32), unit, dtype)
    if layout.core > _ORDERED_CORE:
        probes = np.linspace(0, layout.core - 1, LANES)
        distances = Sweeper(layout).from_places(probes)[: layout.core]
        remoteness = np.einsum("ij,ij->i", distances, distances, dtype=float)
        central_first = np.argsort(remoteness, kind="stable")
        preferred = np.r_[layout.vertices[central_first], layout.vertices[layout.core :]]
        layout = lay_out(graph, removed, preferred, unit, dtype)
    return layout._replace(vertices=vertices[layout.vertices])
