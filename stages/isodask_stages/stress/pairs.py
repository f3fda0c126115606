"""The two sums over all pairs that an iteration takes: the forces, and the levels' tally."""

import operator
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import NOTHING, Array
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    empty_lanes,
    least,
    load,
    load_as,
    minus,
    over,
    plus,
    root,
    splat,
    store,
    times,
    times_plus,
    total,
)
from isodask_stages.stress.levels import LEFT_OUT, Disparities, Levels, empty_tally

#: It keeps d̂ / d finite for two rows in one place. They exert no force on each other.
TINY_DISTANCE = 1e-150
_STRIP = 32


class Pairs(NamedTuple):
    """Consecutive batches of the triangle, as `pack_triangle` has them. They hold dissimilarities,
    or in uint16 their levels."""

    first_source: int
    packed: Array


class WeightedMap(NamedTuple):
    coordinates: Array
    #: How many rows each vertex stands for. A pair's weight is the product of its two.
    weights: Array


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


def packed_pairs(dissimilarities: Array, unit: float) -> Array:
    """As `Pairs` has them, from rows × sources. The first rows are the sources themselves."""
    rows, sources = dissimilarities.shape
    packed = np.empty((np.sum(rows - np.arange(0, sources, LANES)), LANES))
    _pack(dissimilarities, unit, packed)
    return packed


@kernel
def _pack(dissimilarities: Array, unit: float, packed: Array) -> int:
    """It leaves out the missing pairs, and those that the square at a batch's top has twice."""
    rows, sources = dissimilarities.shape
    line = 0
    for first in range(0, sources, LANES):
        for row in range(first, rows):
            wanted = min(LANES, sources - first, row - first)
            for lane in range(wanted):
                value = dissimilarities[row, np.uint64(first + lane)]
                packed[line, lane] = LEFT_OUT if np.isnan(value) else value / unit
            for lane in range(wanted, LANES):
                packed[line, lane] = LEFT_OUT
            line += 1
    return 0


class _BatchRoom(NamedTuple):
    """Room for the batch in hand. Each of its sources has a lane."""

    #: A line for each axis.
    coordinates: Array
    forces: Array
    weights: Array
    #: A line for each row of one strip. A loop that does one thing to a whole strip is far quicker
    #: than one that does everything to each row.
    distances: Array
    disparities: Array

    @classmethod
    def empty(cls, dims: int) -> "_BatchRoom":
        return cls(*(empty_lanes(lines, float) for lines in (dims, dims, 1, _STRIP, _STRIP)))


@helper
def _take_sources(batch: _BatchRoom, drawn: WeightedMap, first: int) -> None:
    for lane in range(LANES):
        vertex = min(first + lane, len(drawn.weights) - 1)  # A spare lane's pairs are left out.
        batch.weights[0, lane] = drawn.weights[vertex]
        for axis in range(len(batch.coordinates)):
            batch.coordinates[axis, lane] = drawn.coordinates[vertex, axis]
            batch.forces[axis, lane] = 0


@helper
def offsets(others: Array, axis: int, column: int, place: Array) -> Array:
    """From a place to 32 others, along one axis. `others` has a line for each axis."""
    return minus(load(others, axis, column), splat(place[axis], others))


@helper
def distances_from(others: Array, column: int, place: Array) -> Array:
    squares = splat(0.0, others)
    for axis in range(len(place)):
        steps = offsets(others, axis, column, place)
        squares = times_plus(steps, steps, squares)
    return root(squares)


@helper
def is_counted(disparities: Array, like: Array) -> Array:
    """1 for each lane, or 0 where its pair is left out."""
    return least(minus(disparities, splat(LEFT_OUT, like)), splat(1.0, like))


@helper
def _measure_strip(batch: _BatchRoom, places: Array) -> None:
    for row in range(len(places)):
        store(batch.distances, row, 0, distances_from(batch.coordinates, 0, places[row]))


def balance_of(
    pairs: Pairs, drawn: WeightedMap, disparities: Disparities, stretch: float = 1.0
) -> Balance:
    forces = np.zeros(drawn.coordinates.shape)
    sums = np.zeros(4)
    if np.array_equal(*disparities):  # Without ties, one look-up for each pair will do.
        disparities = disparities._replace(upper=NOTHING)
    batch = _BatchRoom.empty(drawn.coordinates.shape[1])
    _add_forces(pairs, drawn, disparities, stretch, batch, forces, sums)
    return Balance(forces, *sums.tolist())


@kernel
def _add_forces(
    pairs: Pairs,
    drawn: WeightedMap,
    by_level: Disparities,
    stretch: float,
    batch: _BatchRoom,
    forces: Array,
    sums: Array,
) -> int:
    size, dims = forces.shape
    first, line = pairs.first_source, 0
    while line < len(pairs.packed):
        _take_sources(batch, drawn, first)
        for top in range(first, size, _STRIP):
            rows = slice(top, min(top + _STRIP, size))
            places, weights = drawn.coordinates[rows], drawn.weights[rows]
            _measure_strip(batch, places)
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
def _find_disparities(batch: _BatchRoom, entries: Array, by_level: Disparities) -> None:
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
def _weigh_strip(batch: _BatchRoom, weights: Array, stretch: float, sums: Array) -> None:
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
def _push_strip(batch: _BatchRoom, places: Array, weights: Array, forces: Array) -> None:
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


def tally_of(pairs: Pairs, drawn: WeightedMap, levels: Levels, before: Disparities) -> Array:
    """As in `empty_tally`."""
    tally = empty_tally(levels)
    is_tie = np.append(levels.is_tie, False)
    batch = _BatchRoom.empty(drawn.coordinates.shape[1])
    _add_to_tally(pairs, drawn, is_tie, before, batch, tally.reshape(-1))
    return tally


@kernel
def _add_to_tally(
    pairs: Pairs,
    drawn: WeightedMap,
    is_tie: Array,
    before: Disparities,
    batch: _BatchRoom,
    tally: Array,
) -> int:
    size = len(drawn.weights)
    first, line = pairs.first_source, 0
    while line < len(pairs.packed):
        _take_sources(batch, drawn, first)
        for top in range(first, size, _STRIP):
            places = drawn.coordinates[top : top + _STRIP]
            _measure_strip(batch, places)
            for row in range(len(places)):
                levels, distances = pairs.packed[line + row], batch.distances[row]
                own_weight = drawn.weights[top + row]
                for lane in range(LANES):
                    level, distance = levels[lane], distances[lane]
                    at = 2 * np.int64(level)
                    if is_tie[level]:
                        cell = (distance > before.lower[level]) + (distance >= before.upper[level])
                        at += 2 * cell * len(is_tie)
                    weight = own_weight * batch.weights[0, lane]
                    tally[np.uint64(at)] += weight
                    tally[np.uint64(at + 1)] += weight * distance
            line += len(places)
        first += LANES
    return 0
