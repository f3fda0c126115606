"""Shortest paths in 16 bits: every length becomes a whole number of quantisation steps.

A sweep is bound by memory traffic, which this halves. Only the edges are rounded, each by up to
half a step, and the sums along paths are then exact.
"""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.native.lanes import LANES, UINT16_INFINITY
from isodask_stages.paths.betweenness import path_shares
from isodask_stages.paths.sweep import Layout, Sweeper
from isodask_stages.thresholds import THRESHOLDS

#: The steps in the longest path. The rest of 65,535 is for edges that were rounded up.
_LONGEST = 64_000
#: Few edges may be shorter than this many steps, as a path of them would add up their rounding.
_SHORT_EDGE, _FEW_SHORT_EDGES = 100, 2000
#: Rounding moves a row by under one step, which must be nothing beside an axis's spread.
_SHORTEST_AXIS = 2000
#: Equal edges are all rounded the same way, which does not average out. So no one length may hold
#: this share of them, as it does on a grid or in a table of small counts.
_TIED_EDGES = 0.01
#: Nor does the rounding of an edge that many paths share. That turns axes into each other whose
#: eigenvalues are within the first share, if one vertex carries the second share of the paths.
_CLOSE_AXES, _BOTTLENECK = 0.05, 0.1


def choose_step(layout: Layout, longest: float, variances: Array) -> float:
    """0 if none is fine enough. No path is longer than `longest`. `variances` are those of the
    wanted axes, and then of the next."""
    step = longest / _LONGEST
    size = len(layout.vertices)
    spread = np.sqrt(variances[-2])
    if layout.core < size or size < THRESHOLDS.quantised_vertices or spread < _SHORTEST_AXIS * step:
        return 0.0
    counts = np.bincount(quantised(layout, step).weights)
    if counts[:_SHORT_EDGE].sum() > _FEW_SHORT_EDGES or counts.max() > _TIED_EDGES * counts.sum():
        return 0.0
    has_close_axes = (variances[1:] > (1 - _CLOSE_AXES) * variances[:-1]).any()
    if has_close_axes and _has_a_bottleneck(layout):
        return 0.0
    return step


def _has_a_bottleneck(layout: Layout) -> bool:
    graph = Graph(layout.starts, layout.heads, layout.weights)
    sources = np.linspace(0, graph.size - 1, LANES).astype(np.int32)
    distances = Sweeper(layout).from_places(sources)
    return bool(path_shares(graph, distances, unit=1.0, seed=0).max() > _BOTTLENECK)


def quantised(layout: Layout, step: float) -> Layout:
    return layout._replace(
        weights=np.rint(layout.weights / step).clip(max=UINT16_INFINITY).astype(np.uint16)
    )
