"""One sum over the pairs gives the stress, and the force on each vertex."""

import operator
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import NOTHING, Array
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    load,
    load_as,
    minus,
    over,
    plus,
    splat,
    store,
    times,
    times_plus,
    total,
)
from isodask_stages.stress.levels import Disparities
from isodask_stages.stress.pairs import (
    STRIP,
    TINY_DISTANCE,
    BatchRoom,
    Pairs,
    WeightedMap,
    is_counted,
    measure_strip,
    take_sources,
)


class Balance(NamedTuple):
    """Weighted sums over some pairs."""

    #: For each vertex: Σ (stretch × d̂ / d − 1) × its offset from the other.
    forces: Array
    #: Σ (d − d̂)², Σ d², Σ d̂² and Σ 1.
    misfit: float
    distance_squares: float
    disparity_squares: float
    weight: float

    def plus(self, other: "Balance") -> "Balance":
        return Balance(*map(operator.add, self, other))

    @property
    def stress(self) -> float:
        return stress_1(self.misfit, self.distance_squares)


def stress_1(misfit: float, distance_squares: float) -> float:
    """It is 1 for a map that is all in one place."""
    if not distance_squares:
        return 1.0
    return float(np.sqrt(misfit / distance_squares))


def balance_of(
    pairs: Pairs, drawn: WeightedMap, disparities: Disparities, stretch: float = 1.0
) -> Balance:
    forces = np.zeros(drawn.coordinates.shape)
    sums = np.zeros(4)
    if np.array_equal(*disparities):  # Without ties, one look-up for each pair will do.
        disparities = disparities._replace(upper=NOTHING)
    batch = BatchRoom.empty(drawn.coordinates.shape[1])
    _add_forces(pairs, drawn, disparities, stretch, batch, forces, sums)
    return Balance(forces, *sums.tolist())


@kernel
def _add_forces(
    pairs: Pairs,
    drawn: WeightedMap,
    by_level: Disparities,
    stretch: float,
    batch: BatchRoom,
    forces: Array,
    sums: Array,
) -> int:
    size, dims = forces.shape
    first, line = pairs.first_source, 0
    while line < len(pairs.packed):
        take_sources(batch, drawn, first)
        for top in range(first, size, STRIP):
            rows = slice(top, min(top + STRIP, size))
            places, weights = drawn.coordinates[rows], drawn.weights[rows]
            measure_strip(batch, places)
            _find_disparities(batch, pairs.packed[line : line + len(places)], by_level)
            _weigh_strip(batch, weights, stretch, sums)
            _push_strip(batch, places, weights, forces[rows])
            line += len(places)
        for lane in range(min(LANES, size - first)):
            for axis in range(dims):
                forces[first + lane, axis] += batch.forces[axis, lane]
        first += LANES
    return 0


@helper
def _find_disparities(batch: BatchRoom, entries: Array, by_level: Disparities) -> None:
    disparities = batch.disparities
    if not len(by_level.lower):
        for row in range(len(entries)):
            store(disparities, row, 0, load_as(entries, row, 0, disparities))
    elif not len(by_level.upper):
        for row in range(len(entries)):
            for lane in range(LANES):
                disparities[row, lane] = by_level.lower[np.uint32(entries[row, lane])]
    else:
        for row in range(len(entries)):
            for lane in range(LANES):
                level = np.uint32(entries[row, lane])
                raised = max(batch.distances[row, lane], by_level.lower[level])
                disparities[row, lane] = min(raised, by_level.upper[level])


@helper
def _weigh_strip(batch: BatchRoom, weights: Array, stretch: float, sums: Array) -> None:
    """Add to the sums of `Balance`. The disparities then give way to stretch × d̂ / d − 1."""
    misfit = distance_squares = disparity_squares = all_weights = splat(0.0, sums)
    for row in range(len(weights)):
        distances = load(batch.distances, row, 0)
        disparities = load(batch.disparities, row, 0)
        counted = is_counted(disparities, sums)
        excess = times(counted, minus(times(splat(stretch, sums), disparities), distances))
        store(batch.disparities, row, 0, over(excess, plus(distances, splat(TINY_DISTANCE, sums))))

        weight = times(counted, splat(weights[row], sums))
        gaps = minus(disparities, distances)
        misfit = times_plus(times(weight, gaps), gaps, misfit)
        distance_squares = times_plus(times(weight, distances), distances, distance_squares)
        disparity_squares = times_plus(times(weight, disparities), disparities, disparity_squares)
        all_weights = plus(all_weights, weight)
    source_weights = load(batch.weights, 0, 0)
    sums[0] += total(times(misfit, source_weights))
    sums[1] += total(times(distance_squares, source_weights))
    sums[2] += total(times(disparity_squares, source_weights))
    sums[3] += total(times(all_weights, source_weights))


@helper
def _push_strip(batch: BatchRoom, places: Array, weights: Array, forces: Array) -> None:
    source_weights = load(batch.weights, 0, 0)
    for axis in range(places.shape[1]):
        sources = load(batch.coordinates, axis, 0)
        on_sources = load(batch.forces, axis, 0)
        for row in range(len(places)):
            steps = minus(sources, splat(places[row, axis], forces))
            pushes = times(load(batch.disparities, row, 0), steps)
            on_sources = times_plus(pushes, splat(weights[row], forces), on_sources)
            forces[row, axis] -= total(times(pushes, source_weights))
        store(batch.forces, axis, 0, on_sources)
