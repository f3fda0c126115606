"""Shortest paths in 16 bits: every length becomes a whole number of quantisation steps.

A sweep is bound by memory traffic, which this halves. Only the edges are rounded, each by up to
half a step, and the sums along paths are then exact.
"""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import build_graph
from isodask_stages.native.lanes import LANES, UINT16_INFINITY
from isodask_stages.paths.betweenness import path_shares
from isodask_stages.paths.layout import Layout
from isodask_stages.paths.sweep import Sweeper
from isodask_stages.thresholds import THRESHOLDS

#: The steps in the longest path. The rest of 65,535 is for edges that were rounded up.
_LONGEST = 64_000
#: Few edges may be shorter than this many steps, as a path of them would add up their rounding.
_SHORT_EDGE, _FEW_SHORT_EDGES = 100, 1000
#: Rounding moves a row by under one step, which must be nothing beside an axis's spread. From
#: landmarks, it need only be less than their own error.
_SHORTEST_EXACT_AXIS, _SHORTEST_APPROXIMATE_AXIS = 2000, 200
#: Equal edges are all rounded the same way, which does not average out. So no one length may hold
#: this share of them, as it does on a grid or in a table of small counts.
_TIED_EDGES = 0.01
#: Nor does the rounding of an edge that many paths share. That turns axes into each other whose
#: eigenvalues are within the first share, if one vertex carries the second share of the paths.
_CLOSE_AXES, _BOTTLENECK = 0.05, 0.1


def choose_step(layout: Layout, longest: float) -> float:
    """0 if the graph's edges are not fit for rounding. No path is longer than `longest`."""
    size = len(layout.vertices)
    is_mostly_contracted = layout.core < size / 2
    if layout.dtype != np.float32 or is_mostly_contracted or size < THRESHOLDS.quantised_vertices:
        return 0.0
    step = longest / _LONGEST
    counts = np.bincount(_in_steps(layout.edges().weights, step))
    if counts[:_SHORT_EDGE].sum() > _FEW_SHORT_EDGES or counts.max() > _TIED_EDGES * counts.sum():
        return 0.0
    return step


def suits_landmarks(step: float, variances: Array) -> bool:
    """Whether it is fine enough for approximate axes that have these variances."""
    return bool((np.sqrt(variances) >= _SHORTEST_APPROXIMATE_AXIS * step).all())


def suits_exact_axes(layout: Layout, step: float, variances: Array) -> bool:
    """`variances` are those of the wanted axes, and then of the next."""
    if np.sqrt(variances[-2]) < _SHORTEST_EXACT_AXIS * step:
        return False
    has_close_axes = (variances[1:] > (1 - _CLOSE_AXES) * variances[:-1]).any()
    return not (has_close_axes and _has_a_bottleneck(layout))


def _has_a_bottleneck(layout: Layout) -> bool:
    graph = build_graph(len(layout.vertices), layout.edges())
    # A source carries all of its own paths. So not the first place, which is the likeliest hub.
    sources = (np.arange(LANES) + 0.5) * graph.size // LANES
    distances = Sweeper(layout).from_places(sources)
    return bool(path_shares(graph, distances, unit=1.0, seed=0).max() > _BOTTLENECK)


def _in_steps(weights: Array, step: float) -> Array:
    steps = np.rint(weights / step)
    return np.minimum(steps, UINT16_INFINITY, out=steps).astype(np.uint16)


def quantised(layout: Layout, step: float) -> Layout:
    earlier, later, upward = layout.to_earlier, layout.to_later, layout.upward
    return layout._replace(
        to_earlier=earlier._replace(weights=_in_steps(earlier.weights, step)),
        to_later=later._replace(weights=_in_steps(later.weights, step)),
        upward=upward._replace(weights=_in_steps(upward.weights, step)),
    )
