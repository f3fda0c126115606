"""Non-metric MDS's disparities: a tally of the map's distances by level, and its regression."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
)
from isodask_stages.stress.isotonic import Pools, pool_violators
from isodask_stages.stress.levels import Disparities, Levels
from isodask_stages.stress.pairs import (
    STRIP,
    BatchRoom,
    Pairs,
    WeightedMap,
    measure_strip,
    take_sources,
)

#: A tie's pairs are summed in three *cells*: up to its interval, inside it, and from its end on.
CELLS = 3


def tally_of(pairs: Pairs, drawn: WeightedMap, levels: Levels, before: Disparities) -> Array:
    """cells × levels × 2: the weight of each cell's pairs, and the weighted sum of their distances.
    A bin uses only its first cell."""
    tally = np.zeros((CELLS, len(levels.floors) + 1, 2))
    is_tie = np.append(levels.is_tie, False)
    batch = BatchRoom.empty(drawn.coordinates.shape[1])
    _add_to_tally(pairs, drawn, is_tie, before, batch, tally.reshape(-1))
    return tally


@kernel
def _add_to_tally(
    pairs: Pairs,
    drawn: WeightedMap,
    is_tie: Array,
    before: Disparities,
    batch: BatchRoom,
    tally: Array,
) -> int:
    size = len(drawn.weights)
    first, line = pairs.first_source, 0
    while line < len(pairs.packed):
        take_sources(batch, drawn, first)
        for top in range(first, size, STRIP):
            places = drawn.coordinates[top : top + STRIP]
            measure_strip(batch, places)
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


def regress(levels: Levels, tally: Array, before: Disparities) -> Disparities:
    """`before` has the intervals that the ties were cut by.

    Each cell is pooled as a whole, so for ties this is one Newton step towards the best intervals.
    Once they stay as they are, they are exact. They keep up with a map that is itself converging.
    """
    cells = CELLS * len(levels.floors)
    out = Disparities.of(*np.zeros((2, len(levels.floors))))
    _regress(tally, levels.is_tie, before.upper, Pools.empty(cells), np.empty(cells), out)
    return out


@kernel
def _regress(
    tally: Array, is_tie: Array, old_upper: Array, pools: Pools, fitted: Array, out: Disparities
) -> int:
    count = 0
    for level in range(len(is_tie)):
        for cell in range(CELLS):
            if tally[cell, level, 0]:
                pools.weights[count] = tally[cell, level, 0]
                pools.sums[count] = tally[cell, level, 1]
                count += 1
    pool_violators(pools, fitted[:count])

    # A level's interval starts as the range of its cells. A tie's then grows to meet the next.
    at = 0
    previous = -1
    for level in range(len(is_tie)):
        used = _used_cells(tally, level)
        if not used:
            continue
        out.lower[level], out.upper[level] = fitted[at], fitted[at + used - 1]
        at += used
        if previous >= 0:
            _close_gap(out, previous, level, is_tie, old_upper[previous])
        elif is_tie[level]:
            out.lower[level] = 0
        previous = level
    if previous >= 0 and is_tie[previous]:
        out.upper[previous] = np.inf

    for level in range(1, len(is_tie)):  # New rows may fall into a level that has no pairs.
        if not _used_cells(tally, level):
            out.lower[level], out.upper[level] = out.lower[level - 1], out.upper[level - 1]
    return 0


@helper
def _used_cells(tally: Array, level: int) -> int:
    used = 0
    for cell in range(CELLS):
        used += tally[cell, level, 0] > 0
    return used


@helper
def _close_gap(out: Disparities, below: int, above: int, is_tie: Array, old_border: float) -> None:
    if is_tie[below] and is_tie[above]:  # Their border moves only if it must.
        border = min(max(old_border, out.upper[below]), out.lower[above])
        out.upper[below] = out.lower[above] = border
    elif is_tie[below]:
        out.upper[below] = out.lower[above]
    elif is_tie[above]:
        out.lower[above] = out.upper[below]
