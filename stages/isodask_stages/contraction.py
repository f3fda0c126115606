"""Contraction: remove vertices one by one, with shortcuts that keep all other distances.

A removed vertex keeps its edges to the vertices that outlast it, its *upward* edges. Every
shortest path then climbs upward edges, crosses the remaining *core*, and descends. After
Delling, Goldberg, Nowatzyk and Werneck, "PHAST: Hardware-Accelerated Shortest Path Trees" (2011).
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.heap import Heap, empty_heap, pop, push
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import LANES, least, load, plus, splat, store

_MAX_DEGREE = 128
_HUB = 1024


class _Pool(NamedTuple):
    """Edge lists that can grow: a list that outgrows its room moves to the pool's free end."""

    starts: Array
    degrees: Array
    room: Array
    heads: Array
    weights: Array
    free: Array


class _Work(NamedTuple):
    removed: Array
    levels: Array
    #: Each neighbour's place in the list of the vertex under study, or -1.
    slots: Array
    #: Among those neighbours: the direct edges, and the shortest ways found round the vertex.
    direct: Array
    around: Array
    heap: Heap


def contract(graph: Graph) -> tuple[Graph, Array]:
    """The core's edges and the others' upward edges as one graph, and who was removed."""
    size, degrees = graph.size, graph.degrees()
    room = degrees + 4
    starts = np.cumsum(room) - room
    capacity = 4 * int(room.sum()) + 4 * _MAX_DEGREE * _HUB
    heads, weights = np.empty(capacity, np.int32), np.empty(capacity, np.float32)
    pool = _Pool(starts, degrees, room, heads, weights, np.array([room.sum()]))
    used = _positions(pool)
    heads[used], weights[used] = graph.heads, graph.weights
    work = _Work(
        np.zeros(size, bool),
        np.zeros(size, np.int32),
        np.full(size, -1, np.int32),
        *np.empty((2, _MAX_DEGREE, _MAX_DEGREE), np.float32),
        empty_heap(size),
    )
    # Removals that add no edges always pay. Only a graph of low dimension melts away under them,
    # and only there do the costlier ones pay too.
    _contract(pool, work, LANES, GROW1)
    if degrees[~work.removed].sum() < SHRINK * len(graph.heads):
        _contract(pool, work, _MAX_DEGREE, GROW2)
    used = _positions(pool)
    return Graph(np.r_[0, np.cumsum(degrees)], heads[used], weights[used]), work.removed


GROW1, GROW2, SHRINK = 1.0, 8.0, 0.6


def _positions(pool: _Pool) -> Array:
    packed = np.cumsum(pool.degrees) - pool.degrees
    return np.repeat(pool.starts - packed, pool.degrees) + np.arange(pool.degrees.sum())


@kernel
def _contract(pool: _Pool, work: _Work, max_degree: int, max_growth: float) -> int:
    """Remove vertices, cheapest first, that need at most `max_growth` shortcuts per edge."""
    heap, size = work.heap, 0
    for vertex in range(len(work.removed)):
        if not work.removed[vertex]:
            size = push(heap, size, pool.degrees[vertex] / 4, vertex)
    while size and pool.free[0] + 4 * _MAX_DEGREE * _HUB <= len(pool.heads):
        vertex = heap.items[0]
        size = pop(heap, size)
        degree = pool.degrees[vertex]
        if not 0 < degree <= max_degree or _beside_hub(pool, vertex):
            continue
        growth = _study(pool, work, vertex) / degree
        priority = 4 * growth + degree / 4 + work.levels[vertex] / 4
        if size and priority > 1.1 * heap.keys[0]:
            size = push(heap, size, priority, vertex)
        elif growth <= max_growth:
            _remove(pool, work, vertex)
        for edge in range(pool.starts[vertex], pool.starts[vertex] + pool.degrees[vertex]):
            work.slots[pool.heads[edge]] = -1
    return 0


@helper
def _beside_hub(pool: _Pool, vertex: int) -> bool:
    for edge in range(pool.starts[vertex], pool.starts[vertex] + pool.degrees[vertex]):  # noqa: SIM110
        if pool.degrees[pool.heads[edge]] > _HUB:
            return True
    return False


@helper
def _study(pool: _Pool, work: _Work, vertex: int) -> int:
    """Fill `slots`, `direct` and `around` for a vertex. Returns the shortcuts that it needs."""
    first, degree, direct, around = (
        pool.starts[vertex],
        pool.degrees[vertex],
        work.direct,
        work.around,
    )
    for i in range(degree):
        work.slots[pool.heads[first + i]] = i
        for column in range(0, degree, LANES):
            store(direct, i, column, splat(np.inf))
    for i in range(degree):
        neighbor = pool.heads[first + i]
        for edge in range(pool.starts[neighbor], pool.starts[neighbor] + pool.degrees[neighbor]):
            slot = work.slots[pool.heads[edge]]
            direct[i, slot if slot >= 0 else i] = pool.weights[edge]
        direct[i, i] = 0
        for column in range(0, degree, LANES):
            store(around, i, column, load(direct, i, column))
    for i in range(degree):
        for column in range(0, degree, LANES):
            best = load(around, i, column)
            for j in range(degree):
                best = least(best, plus(load(around, j, column), splat(direct[i, j])))
            store(around, i, column, best)
    shortcuts = 0
    for i in range(degree):
        for j in range(i):
            shortcuts += pool.weights[first + i] + pool.weights[first + j] < around[i, j]
    return shortcuts


@helper
def _remove(pool: _Pool, work: _Work, vertex: int) -> None:
    first, degree = pool.starts[vertex], pool.degrees[vertex]
    work.removed[vertex] = True
    for i in range(degree):
        neighbor = pool.heads[first + i]
        work.levels[neighbor] = max(work.levels[neighbor], work.levels[vertex] + 1)
        _detach(pool, work, neighbor, vertex, degree)
        for j in range(degree):
            through = pool.weights[first + i] + pool.weights[first + j]
            around = work.around[max(i, j), min(i, j)]
            # An edge that a strictly shorter way beats is dropped.
            if through < around or (i != j and work.direct[i, j] <= around < np.inf):
                end = pool.starts[neighbor] + pool.degrees[neighbor]
                pool.heads[end] = pool.heads[first + j]
                pool.weights[end] = min(through, around)
                pool.degrees[neighbor] += 1


@helper
def _detach(pool: _Pool, work: _Work, neighbor: int, vertex: int, incoming: int) -> None:
    """Drop a neighbour's edges to the vertex and its other neighbours, and make room for more."""
    first, kept = pool.starts[neighbor], 0
    for edge in range(first, first + pool.degrees[neighbor]):
        head = pool.heads[edge]
        pool.heads[first + kept], pool.weights[first + kept] = head, pool.weights[edge]
        kept += head != vertex and work.slots[head] < 0
    pool.degrees[neighbor] = kept
    if kept + incoming > pool.room[neighbor]:
        moved = pool.starts[neighbor] = pool.free[0]
        pool.room[neighbor] = (kept + incoming) * 3 // 2
        pool.free[0] += pool.room[neighbor]
        for i in range(kept):
            pool.heads[moved + i] = pool.heads[first + i]
            pool.weights[moved + i] = pool.weights[first + i]
