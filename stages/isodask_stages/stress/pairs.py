"""The pairs as they are stored, and how the kernels walk over them beside a map."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    empty_lanes,
    least,
    load,
    minus,
    root,
    splat,
    store,
    times_plus,
)
from isodask_stages.stress.levels import LEFT_OUT

#: It keeps d̂ / d finite for two rows in one place. They exert no force on each other.
TINY_DISTANCE = 1e-150
#: The rows of a batch that are worked on at once.
STRIP = 32


class Pairs(NamedTuple):
    """Consecutive batches of the triangle, as `pack_triangle` has them. They hold dissimilarities,
    or in uint16 their levels."""

    first_source: int
    packed: Array


class WeightedMap(NamedTuple):
    coordinates: Array
    #: How many rows each vertex stands for. A pair's weight is the product of its two.
    weights: Array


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


class BatchRoom(NamedTuple):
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
    def empty(cls, dims: int) -> "BatchRoom":
        return cls(*(empty_lanes(lines, float) for lines in (dims, dims, 1, STRIP, STRIP)))


@helper
def take_sources(batch: BatchRoom, drawn: WeightedMap, first: int) -> None:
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
def measure_strip(batch: BatchRoom, places: Array) -> None:
    for row in range(len(places)):
        store(batch.distances, row, 0, distances_from(batch.coordinates, 0, places[row]))
