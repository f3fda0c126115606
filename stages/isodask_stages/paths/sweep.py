"""Shortest paths from 32 sources at once, a vector lane each.

One sweep serves every graph. On a graph of low dimension, contraction first shrinks the part
that needs sweeping to almost nothing. Distances are exact up to the rounding of the layout's type:
float32, float64 at about twice the cost, or uint16 at about half.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    below,
    empty_lanes,
    infinite,
    least,
    load,
    plus,
    prefetch,
    splat,
    store,
)
from isodask_stages.paths.layout import QUAD, Layout, Quads

#: Bits that mark a place of the core as changed.
_IN_THIS_ROUND, _IN_THE_LAST_ROUND = 1, 2
#: Once a round changes under this share of the core, it pays to test which edges need relaxing.
_FEW_CHANGED = 0.1
#: Distances that outgrow the processor's cache are fetched so many quads before they are needed.
_CACHED_BYTES, _AHEAD = 8e6, 12


class Sweeper:
    """Finds shortest paths from a batch of sources. It holds one thread's buffers, so each call
    overwrites the distances that the last returned."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        size = len(layout.vertices)
        self.distances = empty_lanes(size, layout.dtype)
        self.changed = np.zeros(size, np.uint8)

    def from_seeds(self, places: Array, steps: Array, needed: int = 0) -> Array:
        """places × lanes. Lane l enters the graph at places[l, :], after steps[l, :].

        Only the places from `needed` on are sure to be filled in.
        """
        _solve(self.layout, places, steps, needed, self.distances, self.changed)
        return self.distances

    def from_places(self, sources: Array, needed: int = 0) -> Array:
        """Distances from up to 32 sources. Spare lanes repeat them."""
        places = np.resize(sources.astype(np.int32), (LANES, 1))
        return self.from_seeds(places, np.zeros((LANES, 1), self.distances.dtype), needed)

    def batches(self, sources: Array, later_only: bool = False) -> Iterator[Array]:
        """places × 32 for each batch of the sources, which are in rising order. With `later_only`,
        the places start at the batch's first source."""
        for first in range(0, len(sources), LANES):
            needed = 0
            if later_only:
                needed = int(sources[first])
            yield self.from_places(sources[first : first + LANES], needed)[needed:]


@kernel
def _solve(
    layout: Layout, places: Array, steps: Array, needed: int, distances: Array, changed: Array
) -> int:
    """Search upwards from the sources, across the core, and then down to every other vertex.

    Outside the core, `changed` marks the places that hold distances so far.
    """
    core = layout.core
    for place in range(core):
        store(distances, place, 0, infinite(distances))
    last = 0
    for lane in range(LANES):
        for seed in range(places.shape[1]):
            place = places[lane, seed]
            _touch(place, core, distances, changed)
            distances[place, lane] = min(distances[place, lane], steps[lane, seed])
            last = max(last, place)
    for place in range(last, core - 1, -1):
        if changed[place]:
            _climb(layout.upward, place, core, distances, changed)

    _sweep(layout, distances, changed)

    for place in range(core, len(changed)):
        if layout.reach[place] >= needed:
            known = load(distances, place, 0) if changed[place] else infinite(distances)
            store(distances, place, 0, _descend(layout.upward, place, distances, known))
        changed[place] = 0
    return 0


@helper
def _touch(place: int, core: int, distances: Array, changed: Array) -> None:
    if place >= core and not changed[place]:
        store(distances, place, 0, infinite(distances))
        changed[place] = 1


@helper
def _climb(upward: Graph, place: int, core: int, distances: Array, changed: Array) -> None:
    """Relax a contracted vertex's upward edges, whose heads may not hold distances yet."""
    own = load(distances, place, 0)
    # Unsigned indices need no test for wrapping.
    for edge in range(np.uint64(upward.starts[place]), np.uint64(upward.starts[place + 1])):
        head: Any = np.uint32(upward.heads[edge])
        _touch(head, core, distances, changed)
        offered = plus(own, splat(upward.weights[edge], distances))
        store(distances, head, 0, least(load(distances, head, 0), offered))


@helper
def _descend(upward: Graph, place: int, distances: Array, best: Array) -> Array:
    """A contracted vertex's best distances by way of its upward edges."""
    for edge in range(np.uint64(upward.starts[place]), np.uint64(upward.starts[place + 1])):
        weight = splat(upward.weights[edge], distances)
        best = least(best, plus(load(distances, upward.heads[edge], 0), weight))
    return best


@helper
def _sweep(layout: Layout, distances: Array, changed: Array) -> None:
    """Bellman–Ford on the core: relax its edges, round after round, until nothing changes.

    The rounds go backwards and forwards through the places in turn. Each relaxes only the edges
    from the places that it has passed, since the round before it relaxed the others (Yen, 1970).
    """
    rounds = 0
    count = layout.core
    while count or rounds < 2:
        quads = layout.to_earlier if rounds % 2 else layout.to_later
        few_changed = rounds >= 2 and count < _FEW_CHANGED * layout.core
        _relax(quads, few_changed, distances, changed)
        count = 0
        for place in range(layout.core):
            has_changed = changed[place] & _IN_THIS_ROUND
            changed[place] = has_changed * _IN_THE_LAST_ROUND
            count += int(has_changed)
        rounds += 1


@helper
def _relax(quads: Quads, only_from_changed: bool, distances: Array, changed: Array) -> None:
    """Give each quad's tail its best distances by way of the heads."""
    tails, heads, weights = quads
    prefetched = 0
    if distances.nbytes > _CACHED_BYTES:
        prefetched = len(tails) - _AHEAD
    for quad in range(len(tails)):
        if only_from_changed:
            marks = 0
            for slot in range(QUAD):
                marks |= changed[heads[quad, slot]]
            if not marks:
                continue
        if quad < prefetched:
            for slot in range(QUAD):
                prefetch(distances, heads[quad + _AHEAD, slot])
        tail = tails[quad]
        known = best = load(distances, tail, 0)
        for slot in range(QUAD):
            weight = splat(weights[quad, slot], distances)
            best = least(best, plus(load(distances, heads[quad, slot], 0), weight))
        store(distances, tail, 0, best)
        changed[tail] |= _IN_THIS_ROUND * (below(best, known) != 0)
