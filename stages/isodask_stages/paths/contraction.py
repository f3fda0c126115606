"""Contraction: remove vertices one by one, with shortcuts that keep all other distances.

A removed vertex keeps its edges to the vertices that outlast it, its *upward* edges. Every
shortest path then climbs upward edges, crosses the remaining *core*, and descends. After
Delling, Goldberg, Nowatzyk and Werneck, "PHAST: Hardware-Accelerated Shortest Path Trees" (2011).
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Graph
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import LANES, least, load, plus, splat, store

_MAX_DEGREE = 128
_HUB = 1024
#: A vertex stays if it needs more shortcuts than this for each of its edges. Most do where the
#: graph has a high dimension, so only its thin parts are contracted.
_MOST_GROWTH = 2.0
#: One vertex in so many is tried first.
_TRIAL_STRIDE = 64


class _Effort(NamedTuple):
    max_degree: int
    #: The share of the trial that must go, or the rest is not worth examining.
    least_share: float


_LIGHT, _THOROUGH = _Effort(LANES, 0.5), _Effort(_MAX_DEGREE, 0.05)


class _EdgePool(NamedTuple):
    """Edge lists that can grow. A list that outgrows its capacity moves to the pool's free end."""

    starts: Array
    degrees: Array
    capacity: Array
    heads: Array
    weights: Array
    free: Array


class _Workspace(NamedTuple):
    removed: Array
    levels: Array
    #: Each neighbour's place in the list of the vertex being examined, or -1.
    slots: Array
    #: Among those neighbours: the direct edges, and the shortest ways found round the vertex.
    direct: Array
    witness: Array
    #: Shortcuts per edge that a vertex needed, when it was last examined.
    growth: Array


def contract(graph: Graph, thorough: bool, dtype: str) -> tuple[Graph, Array]:
    """The core's edges and the others' upward edges as one graph, and who was removed.

    Only a `thorough` contraction goes on to the costly vertices of high degree. The shortcuts are
    summed in `dtype`.
    """
    size = graph.size
    degrees = graph.degrees()
    capacity = degrees + 4
    starts = np.cumsum(capacity) - capacity
    pool_size = 8 * int(capacity.sum()) + 4 * _MAX_DEGREE * _HUB
    heads = np.empty(pool_size, np.int32)
    weights = np.empty(pool_size, dtype)
    pool = _EdgePool(starts, degrees, capacity, heads, weights, np.array([capacity.sum()]))
    used = _positions(pool)
    heads[used], weights[used] = graph.heads, graph.weights
    direct, witness = np.empty((2, _MAX_DEGREE, _MAX_DEGREE), dtype)
    work = _Workspace(
        np.zeros(size, bool),
        np.zeros(size, np.int32),
        np.full(size, -1, np.int32),
        direct,
        witness,
        np.zeros(size, np.float32),
    )
    effort = _THOROUGH if thorough else _LIGHT
    _contract(pool, work, effort.max_degree, _TRIAL_STRIDE)
    if work.removed[::_TRIAL_STRIDE].mean() < effort.least_share:
        return graph, np.zeros(size, bool)
    _contract(pool, work, effort.max_degree, 1)
    used = _positions(pool)
    contracted = Graph(np.r_[0, np.cumsum(degrees)], heads[used], weights[used].astype(float))
    return contracted, work.removed


def _positions(pool: _EdgePool) -> Array:
    packed = np.cumsum(pool.degrees) - pool.degrees
    return np.repeat(pool.starts - packed, pool.degrees) + np.arange(pool.degrees.sum())


@kernel
def _contract(pool: _EdgePool, work: _Workspace, max_degree: int, stride: int) -> int:
    """Remove the vertices of at most this degree, those that need the fewest shortcuts first.

    Each pass removes the vertices whose cost is under a threshold, and then raises it. That visits
    memory in order, which is far quicker than a priority queue.
    """
    threshold = 1.0
    waiting = True
    while waiting:
        threshold *= 1.15
        waiting = False
        for vertex in range(0, len(work.removed), stride):
            degree = pool.degrees[vertex]
            if work.removed[vertex] or not 0 < degree <= max_degree:
                continue
            if pool.free[0] + 4 * _MAX_DEGREE * _HUB > len(pool.heads):
                return 0
            if work.growth[vertex] > _MOST_GROWTH:
                continue
            if _cost(work, vertex, degree) > threshold:
                waiting = True
            elif not _beside_hub(pool, vertex):
                waiting = True
                work.growth[vertex] = _find_witnesses(pool, work, vertex) / degree
                if work.growth[vertex] <= _MOST_GROWTH and _cost(work, vertex, degree) <= threshold:
                    _remove(pool, work, vertex)
                for edge in range(pool.starts[vertex], pool.starts[vertex] + degree):
                    work.slots[pool.heads[edge]] = -1
    return 0


@helper
def _cost(work: _Workspace, vertex: int, degree: int) -> float:
    return 4 * work.growth[vertex] + (degree + work.levels[vertex]) / 4


@helper
def _beside_hub(pool: _EdgePool, vertex: int) -> bool:
    for edge in range(pool.starts[vertex], pool.starts[vertex] + pool.degrees[vertex]):
        if pool.degrees[pool.heads[edge]] > _HUB:
            return True
    return False


@helper
def _find_witnesses(pool: _EdgePool, work: _Workspace, vertex: int) -> int:
    """For each pair of a vertex's neighbours, look for a *witness*: a path that avoids the vertex
    and is no longer. Returns how many pairs have none, and so need a shortcut."""
    first, degree, direct, witness = (
        pool.starts[vertex],
        pool.degrees[vertex],
        work.direct,
        work.witness,
    )
    for i in range(degree):
        work.slots[pool.heads[first + i]] = i
        for column in range(0, degree, LANES):
            store(direct, i, column, splat(np.inf, direct))
    for i in range(degree):
        neighbor = pool.heads[first + i]
        for edge in range(pool.starts[neighbor], pool.starts[neighbor] + pool.degrees[neighbor]):
            slot = work.slots[pool.heads[edge]]
            direct[i, slot if slot >= 0 else i] = pool.weights[edge]
        direct[i, i] = 0
        for column in range(0, degree, LANES):
            store(witness, i, column, load(direct, i, column))
    for i in range(degree):
        for column in range(0, degree, LANES):
            best = load(witness, i, column)
            for j in range(degree):
                best = least(best, plus(load(witness, j, column), splat(direct[i, j], direct)))
            store(witness, i, column, best)
    shortcuts = 0
    for i in range(degree):
        for j in range(i):
            shortcuts += pool.weights[first + i] + pool.weights[first + j] < witness[i, j]
    return shortcuts


@helper
def _remove(pool: _EdgePool, work: _Workspace, vertex: int) -> None:
    first, degree = pool.starts[vertex], pool.degrees[vertex]
    work.removed[vertex] = True
    for i in range(degree):
        neighbor = pool.heads[first + i]
        work.levels[neighbor] = max(work.levels[neighbor], work.levels[vertex] + 1)
        _detach(pool, work, neighbor, vertex, degree)
        for j in range(degree):
            through = pool.weights[first + i] + pool.weights[first + j]
            witness = work.witness[max(i, j), min(i, j)]
            # An edge that a strictly shorter way beats is dropped.
            if through < witness or (i != j and work.direct[i, j] <= witness < np.inf):
                end = pool.starts[neighbor] + pool.degrees[neighbor]
                pool.heads[end] = pool.heads[first + j]
                pool.weights[end] = min(through, witness)
                pool.degrees[neighbor] += 1


@helper
def _detach(pool: _EdgePool, work: _Workspace, neighbor: int, vertex: int, incoming: int) -> None:
    """Drop a neighbour's edges to the vertex and its other neighbours, and make room for more."""
    first, kept = pool.starts[neighbor], 0
    for edge in range(first, first + pool.degrees[neighbor]):
        head = pool.heads[edge]
        pool.heads[first + kept], pool.weights[first + kept] = head, pool.weights[edge]
        kept += head != vertex and work.slots[head] < 0
    pool.degrees[neighbor] = kept
    if kept + incoming > pool.capacity[neighbor]:
        moved = pool.starts[neighbor] = pool.free[0]
        pool.capacity[neighbor] = (kept + incoming) * 3 // 2
        pool.free[0] += pool.capacity[neighbor]
        for i in range(kept):
            pool.heads[moved + i] = pool.heads[first + i]
            pool.weights[moved + i] = pool.weights[first + i]
