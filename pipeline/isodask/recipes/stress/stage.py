"""The stage itself: its cost, and the map that its steps hand to each other."""

from typing import NamedTuple

from isodask.recipes.base.sizes import FLOAT64, MB, SCIPY, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.stress.triangle import (
    PairBlocking,
    pair_measuring_memory,
    solved_sizes,
    triangle_bytes,
)
from isodask.settings.groups import MOST_STARTS
from isodask_stages.arrays import Array
from isodask_stages.stress.descent import MOST_ITERATIONS
from isodask_stages.stress.levels import USUAL_LEVELS, Disparities
from isodask_stages.stress.pairs import WeightedMap
from isodask_stages.stress.placing import FixedMap, rows_at_once
from isodask_stages.stress.tally import CELLS
from isodask_stages.thresholds import THRESHOLDS

#: The records of one iteration's steps, which stay when their blocks are dropped.
_RECORD_BYTES = 10_000


class Ordination(NamedTuple):
    """A map of some vertices, in the units of their dissimilarities."""

    coordinates: Array
    #: The vertices whose pairs were fitted, and their weights. Any others were placed among them.
    sources: Array
    weights: Array
    #: As in `FixedMap`.
    floors: Array
    disparities: Disparities
    #: Of the sources' descent: stress-1, and Σ (d − d̂)².
    stress: float
    raw_stress: float
    iterations: int

    def fixed_map(self) -> FixedMap:
        drawn = WeightedMap(self.coordinates[self.sources], self.weights)
        return FixedMap(drawn, self.floors, self.disparities)


def placing_by_stress_memory(sizes: Sizes) -> float:
    """The distances of a few rows to the sources, on their way to the intervals."""
    sources = solved_sizes(sizes).n
    rows = min(sizes.shape.tile, rows_at_once(sources))
    return sizes.reading + sizes.tile + 6 * FLOAT64 * rows * sources


def _cost(sizes: Sizes) -> Cost:
    solved = solved_sizes(sizes)
    tried = Sizes(sizes.shape, min(solved.n, THRESHOLDS.tried_vertices), sizes.settings)
    triangle = PairBlocking(solved.n, mirrored=True)
    tally = FLOAT64 * 2 * CELLS * USUAL_LEVELS
    descending = pair_measuring_memory(solved) + 8 * (solved.coordinates + tally)
    disk = (sizes.settings.starts or MOST_STARTS) * (3 * tried.coordinates + tally / 2)
    disk += 10 * (sizes.coordinates + sizes.column) + MB
    if solved.n <= THRESHOLDS.held_vertices:
        descending += triangle_bytes(solved.n, sizes.settings.algorithm.by_rank)
        descending += triangle.blocks * (solved.coordinates + tally)
    else:  # It keeps its first pass and its latest.
        disk += 2 * (triangle.tasks + 4) * (solved.coordinates + tally)
        disk += _RECORD_BYTES * MOST_ITERATIONS
    # Classical scaling of the tried vertices, or the exact ranks of as many.
    in_memory = sizes.reading + 7 * FLOAT64 * min(sizes.n, THRESHOLDS.tried_vertices) ** 2
    if sizes.settings.distance.allows_gaps:
        in_memory += SCIPY
    whole_map = 2 * (sizes.coordinates + sizes.column)
    task = max(descending, in_memory + whole_map, placing_by_stress_memory(sizes) + whole_map)
    return Cost(task, alone=3 * whole_map, disk=disk)


STRESS = Stage("stress", 1, _cost)
