"""Shortest paths in 16 bits: every length becomes a whole number of *grains*.

A sweep is bound by memory traffic, which this halves. Only the edges are rounded, each by up to
half a grain, and the sums along paths are then exact.
"""

import numpy as np

from isodask_stages.native.lanes import UINT16_INFINITY
from isodask_stages.paths.sweep import Layout

#: The grains in the longest path. The rest of 65,535 is for edges that were rounded up.
_LONGEST = 64_000
#: Few edges may be shorter than this many grains, as a path of them would add up their rounding.
_SHORT_EDGE, _FEW_SHORT_EDGES = 100, 2000
#: Rounding moves a row by under one grain, which must be nothing beside an axis's spread.
_SHORTEST_AXIS = 2000
#: Equal edges are all rounded the same way, which does not average out. So no one length may hold
#: this share of them, as it does on a grid or in a table of small counts.
_TIED_EDGES = 0.01
#: Among fewer vertices the rounding averages out less, and a sweep is quick anyway.
_FEWEST_VERTICES = 8192


def choose_grain(layout: Layout, longest: float, spread: float) -> float:
    """0 if none is fine enough. No path is longer than `longest`, and `spread` is the standard
    deviation of the shortest axis."""
    grain, size = longest / _LONGEST, len(layout.vertices)
    if layout.core < size or size < _FEWEST_VERTICES or spread < _SHORTEST_AXIS * grain:
        return 0.0
    counts = np.bincount(in_grains(layout, grain).weights)
    if counts[:_SHORT_EDGE].sum() > _FEW_SHORT_EDGES or counts.max() > _TIED_EDGES * counts.sum():
        return 0.0
    return grain


def in_grains(layout: Layout, grain: float) -> Layout:
    return layout._replace(
        weights=np.rint(layout.weights / grain).clip(max=UINT16_INFINITY).astype(np.uint16)
    )
