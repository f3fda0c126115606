"""Placing rows in a finished map: each goes where its own stress against the sources is least."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, ceil_div, padded, unit_of
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    empty_lanes,
    greatest,
    least,
    load,
    minus,
    over,
    plus,
    splat,
    store,
    times,
    times_plus,
    total,
)
from isodask_stages.stress.descent import momentum
from isodask_stages.stress.levels import LEFT_OUT, Disparities, levels_of
from isodask_stages.stress.pairs import (
    TINY_DISTANCE,
    WeightedMap,
    distances_from,
    is_counted,
    offsets,
)

#: A row has arrived when its step is under this share of its root mean square misfit.
_ARRIVED = 1e-6
_MOST_STEPS = 300
_PAIRS_AT_ONCE = 2**20


class FixedMap(NamedTuple):
    """The sources, and what their map makes of a dissimilarity."""

    drawn: WeightedMap
    #: As in `Levels`. Empty for metric MDS.
    floors: Array
    disparities: Disparities


class _SourceLanes(NamedTuple):
    """In whole groups of 32. The spare ones have no weight."""

    #: A line for each axis.
    coordinates: Array
    weights: Array


class _Intervals(NamedTuple):
    """rows × sources: a pair's disparity is the point in here that is nearest to its distance."""

    lower: Array
    upper: Array


class _Motion(NamedTuple):
    """Of the row in hand. Each has a line or a number for each axis."""

    forces: Array
    step: Array
    velocity: Array


def rows_at_once(sources: int) -> int:
    return max(LANES, _PAIRS_AT_ONCE // sources)


def _in_whole_groups(lines: Array) -> Array:
    return padded(lines, LANES * ceil_div(lines.shape[1], LANES))


def place_by_stress(dissimilarities: Array, fixed_map: FixedMap) -> Array:
    """From rows × sources, with NaN where there is none. A row that has none at all gets NaN.

    A row starts at its nearest source. Other starts seldom find a better place.
    """
    coordinates, weights = fixed_map.drawn
    unit = unit_of(np.abs(coordinates).max())  # It keeps the squares in range.
    is_missing = np.isnan(dissimilarities)
    places = coordinates[np.where(is_missing, np.inf, dissimilarities).argmin(axis=1)] / unit

    if len(fixed_map.floors):
        finite = np.minimum(dissimilarities, np.finfo(float).max)  # Infinity has no level.
        known = np.where(is_missing, LEFT_OUT, finite)
        levels = levels_of(_in_whole_groups(known), fixed_map.floors)
        lower, upper = fixed_map.disparities.scaled(1 / unit)
        intervals = _Intervals(lower[levels], upper[levels])
    else:
        targets = _in_whole_groups(np.where(is_missing, LEFT_OUT, dissimilarities / unit))
        intervals = _Intervals(targets, targets)

    dims = places.shape[1]
    sources = _SourceLanes(_in_whole_groups(coordinates.T / unit), _in_whole_groups(weights[None]))
    motion = _Motion(empty_lanes(dims, float), np.empty(dims), np.empty(dims))
    _move_rows(sources, intervals, motion, places)
    places[is_missing.all(axis=1)] = np.nan
    return places * unit


@kernel
def _move_rows(sources: _SourceLanes, intervals: _Intervals, motion: _Motion, places: Array) -> int:
    """With Nesterov's momentum, which is dropped whenever the step turns against it."""
    step, velocity = motion.step, motion.velocity
    for row in range(len(places)):
        place = places[row]
        streak = 0
        for axis in range(len(place)):
            velocity[axis] = 0
        for _ in range(_MOST_STEPS):
            misfit = _find_step(sources, intervals, row, place, motion)
            squared_length = agreement = 0.0
            for axis in range(len(place)):
                squared_length += step[axis] ** 2
                agreement += step[axis] * velocity[axis]
            if not squared_length > _ARRIVED**2 * misfit:
                break
            streak = streak + 1 if agreement > 0 else 0
            for axis in range(len(place)):
                velocity[axis] = step[axis] + momentum(streak) * velocity[axis]
                place[axis] += velocity[axis]
    return 0


@helper
def _find_step(
    sources: _SourceLanes, intervals: _Intervals, row: int, place: Array, motion: _Motion
) -> float:
    """The Guttman transform of one row. Returns the row's mean square misfit."""
    forces = motion.forces
    misfit = weight = splat(0.0, forces)
    for axis in range(len(place)):
        store(forces, axis, 0, splat(0.0, forces))
    for column in range(0, sources.weights.shape[1], LANES):
        distances = distances_from(sources.coordinates, column, place)
        lower, upper = load(intervals.lower, row, column), load(intervals.upper, row, column)
        disparities = least(greatest(distances, lower), upper)
        weights = times(load(sources.weights, 0, column), is_counted(disparities, forces))
        gaps = minus(disparities, distances)
        misfit = times_plus(times(weights, gaps), gaps, misfit)
        weight = plus(weight, weights)
        pushes = over(times(weights, gaps), plus(distances, splat(TINY_DISTANCE, forces)))
        for axis in range(len(place)):
            along = offsets(sources.coordinates, axis, column, place)
            store(forces, axis, 0, times_plus(pushes, along, load(forces, axis, 0)))
    for axis in range(len(place)):
        motion.step[axis] = -total(load(forces, axis, 0)) / total(weight)
    return total(misfit) / total(weight)
