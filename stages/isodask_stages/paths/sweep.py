"""Shortest paths from 32 sources at once, a vector lane each.

One sweep serves every graph. On a graph of low dimension, contraction first shrinks the part
that needs sweeping to almost nothing. Distances are exact up to the rounding of the layout's type:
float32, float64 at about twice the cost, or uint16 at about half.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.bisection import bisection_order
from isodask_stages.graph import Graph, places_in, subgraph, traverse
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import (
    LANES,
    below,
    empty_lanes,
    infinite,
    least,
    load,
    plus,
    splat,
    store,
)
from isodask_stages.paths.contraction import contract
from isodask_stages.thresholds import THRESHOLDS

#: The number of sources from which a light contraction pays.
_LIGHT_FROM = 128
_LARGE = 2**16
#: A graph with over 1 in this many of its vertices in one level of a breadth-first search has a
#: high dimension. It would not contract, and its sweeps are short anyway.
_MIN_DEPTH = 6
_PULL_FROM = 0.4


class Layout(NamedTuple):
    """A graph arranged for sweeping. Its vertices are numbered by *place*: the core first, then
    the contracted ones, each after all that its upward edges lead to."""

    starts: Array
    heads: Array
    #: In multiples of `unit`, which keeps them and their squares in float32's range.
    weights: Array
    #: The graph's vertex at each place.
    vertices: Array
    #: The last place whose distances depend on this one's.
    reach: Array
    core: int
    unit: float

    def places(self) -> Array:
        return places_in(self.vertices, len(self.vertices))


def unit_of(length: float) -> float:
    """A power of two near `length`: dividing by it rounds nothing."""
    return float(2.0 ** np.frexp(length)[1])


def effort_for(sources: int, size: int) -> int:
    """How hard it pays to contract for this many sources: not at all, lightly, or thoroughly.

    Without contraction, a sweep of a large graph takes more rounds.
    """
    if sources >= THRESHOLDS.thorough_sources:
        return 2
    light_from = _LIGHT_FROM if size >= _LARGE else 4 * _LIGHT_FROM
    return int(sources >= light_from)


def arrange(graph: Graph, effort: int, dtype: str) -> Layout:
    """The layout for distances of this type. `effort` is from `effort_for`."""
    unit = unit_of(graph.weights.max(initial=0))
    vertices, _, hops = traverse(graph)
    graph = subgraph(graph, vertices)
    graph = graph._replace(weights=(graph.weights / unit).astype(dtype))
    in_order = np.arange(graph.size, dtype=np.int32)
    if not effort or graph.size < THRESHOLDS.contracted_vertices:
        return Layout(*graph, vertices, in_order, graph.size, unit)
    thorough = effort > 1
    shallow = graph.size < _MIN_DEPTH * np.bincount(hops).max()
    if shallow:
        graph, removed = (graph, np.zeros(graph.size, bool))
    else:
        graph, removed = contract(graph, thorough)
    layout = _lay_out(graph, removed, in_order, unit)
    if layout.core > 8 * LANES and (thorough or not removed.any()):
        # Sources that are close settle in the same few passes. Group them by bisection.
        spread = np.linspace(0, graph.size - 1, LANES).astype(np.int32)
        nearby = bisection_order(Sweeper(layout).from_places(spread), LANES)
        layout = _lay_out(graph, removed, layout.vertices[nearby], unit)
    return layout._replace(vertices=vertices[layout.vertices])


def _lay_out(graph: Graph, removed: Array, preferred: Array, unit: float) -> Layout:
    core = preferred[~removed[preferred]]
    order = np.resize(core, graph.size)
    placed = ~removed
    _postorder(graph, preferred, placed, order, len(core), np.empty(graph.size, np.int32))
    starts, heads, weights = subgraph(graph._replace(weights=graph.weights.astype(float)), order)
    reach = np.arange(graph.size, dtype=np.int32)
    weights = weights.astype(graph.weights.dtype)
    layout = Layout(starts, heads, weights, order, reach, len(core), unit)
    _extend_reach(layout)
    return layout


@kernel
def _postorder(
    graph: Graph, roots: Array, placed: Array, order: Array, count: int, stack: Array
) -> int:
    for root in roots:
        stack[0], size = root, 0 if placed[root] else 1
        while size:
            vertex = stack[size - 1]
            for head in graph.heads[graph.starts[vertex] : graph.starts[vertex + 1]]:
                if not placed[head]:
                    stack[size], size = head, size + 1
                    break
            else:
                order[count], placed[vertex] = vertex, True
                count, size = count + 1, size - 1
    return count


@kernel
def _extend_reach(layout: Layout) -> int:
    for place in range(len(layout.reach) - 1, layout.core - 1, -1):
        for head in layout.heads[layout.starts[place] : layout.starts[place + 1]]:
            layout.reach[head] = max(layout.reach[head], layout.reach[place])
    return 0


class Sweeper:
    """Finds shortest paths from a batch of sources. It holds one thread's buffers, so each call
    overwrites the distances that the last returned."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        size = len(layout.vertices)
        self.distances = empty_lanes(size, layout.weights.dtype)
        self.changed = np.zeros(size, np.uint8)
        #: The order in which to sweep the core. It changes the time, and never the result.
        self.order = np.arange(layout.core, dtype=np.uint32)
        self.outwards = False

    def expect_nearby_sources(self) -> None:
        """From now on, sweep outwards from the last sources. From others near them, most places
        then settle in fewer rounds."""
        core = self.layout.core
        if core <= 8 * LANES:
            return
        # Places that follow each other share neighbours, which matters if they have few.
        run = 1 if self.layout.starts[core] > 2 * LANES * core else LANES
        runs = self.distances[: core - core % run].reshape(-1, run * LANES)
        nearest_first = np.argsort(
            runs[:, :: 4 if run == 1 else LANES + 1].sum(axis=1, dtype=float)
        )
        self.order[: core - core % run] = (run * nearest_first[:, None] + np.arange(run)).ravel()
        self.outwards = True

    def from_seeds(self, places: Array, steps: Array, needed: int = 0) -> Array:
        """places × lanes. Lane l enters the graph at places[l, :], after steps[l, :].

        Only the places from `needed` on are sure to be filled in.
        """
        order = self.order, int(self.outwards)
        _solve(self.layout, places, steps, needed, order, self.distances, self.changed)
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
            if first and sources[first] - sources[first - LANES] == LANES:
                self.expect_nearby_sources()
            yield self.from_places(sources[first : first + LANES], needed)[needed:]


@kernel
def _solve(
    layout: Layout,
    places: Array,
    steps: Array,
    needed: int,
    order: tuple[Array, int],
    distances: Array,
    changed: Array,
) -> int:
    """Search upwards from the sources, across the core, and then down to every other vertex.

    Outside the core, `changed` marks the places that hold distances so far.
    """
    for place in range(layout.core):
        store(distances, place, 0, infinite(distances))
    last = 0
    for lane in range(LANES):
        for seed, place in enumerate(places[lane]):
            _touch(layout, place, distances, changed)
            distances[place, lane] = min(distances[place, lane], steps[lane, seed])
            last = max(last, place)
    for place in range(last, layout.core - 1, -1):
        if changed[place]:
            _climb(layout, place, distances, changed)
    _sweep(layout, order[0], order[1], distances, changed)
    for place in range(layout.core, len(changed)):
        if layout.reach[place] >= needed:
            known = load(distances, place, 0) if changed[place] else infinite(distances)
            store(distances, place, 0, _pull(layout, place, distances, known))
        changed[place] = 0
    return 0


@helper
def _touch(layout: Layout, place: int, distances: Array, changed: Array) -> None:
    if place >= layout.core and not changed[place]:
        store(distances, place, 0, infinite(distances))
    changed[place] = 1


@helper
def _sweep(layout: Layout, order: Array, outwards: int, distances: Array, changed: Array) -> None:
    """Bellman–Ford on the core: relax its edges, round after round, until nothing changes.

    Unless the order leads outwards from the sources, the rounds go forwards and backwards in turn.
    """
    core, forward = layout.core, True
    active = core if outwards else 1
    while active:
        # Pulling needs no stores per edge, so it wins while much of the core is changing.
        pulling, active = active > _PULL_FROM * core, 0
        for step in range(core):
            place = order[step if forward else core - 1 - step]
            if pulling:
                known = load(distances, place, 0)
                best = _pull(layout, place, distances, known)
                store(distances, place, 0, best)
                changed[place] = below(best, known) != 0
                active += changed[place]
            elif changed[place]:
                changed[place] = 0
                _push(layout, place, distances, changed)
                active += 1
        forward = bool(outwards) or not forward


@helper
def _pull(layout: Layout, place: int, distances: Array, best: Array) -> Array:
    """Relax a vertex's edges towards it: its best distances by way of any neighbour."""
    for edge in range(np.uint64(layout.starts[place]), np.uint64(layout.starts[place + 1])):
        best = least(
            best,
            plus(load(distances, layout.heads[edge], 0), splat(layout.weights[edge], distances)),
        )
    return best


@helper
def _push(layout: Layout, place: int, distances: Array, changed: Array) -> None:
    """Relax a vertex's edges away from it, and mark the neighbours that came nearer."""
    own = load(distances, place, 0)
    for edge in range(np.uint64(layout.starts[place]), np.uint64(layout.starts[place + 1])):
        head: Any = np.uint32(layout.heads[edge])  # Unsigned indices need no test for wrapping.
        known, offered = load(distances, head, 0), plus(own, splat(layout.weights[edge], distances))
        store(distances, head, 0, least(known, offered))
        changed[head] |= below(offered, known) != 0


@helper
def _climb(layout: Layout, place: int, distances: Array, changed: Array) -> None:
    """Relax a contracted vertex's upward edges, whose heads may not hold distances yet."""
    own = load(distances, place, 0)
    for edge in range(np.uint64(layout.starts[place]), np.uint64(layout.starts[place + 1])):
        head: Any = np.uint32(layout.heads[edge])
        _touch(layout, head, distances, changed)
        offered = plus(own, splat(layout.weights[edge], distances))
        store(distances, head, 0, least(load(distances, head, 0), offered))
