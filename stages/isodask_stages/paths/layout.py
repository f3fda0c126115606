"""A graph arranged for sweeping: contracted where that pays, and the rest ordered by centrality."""

from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import Edges, Graph, concatenate, places_in, subgraph
from isodask_stages.native import kernel

QUAD = 4


class Quads(NamedTuple):
    """Edges in groups of four that have one tail. A loop over them has no branch to mispredict.
    Spare slots hold a loop of weight zero."""

    tails: Array
    #: quads × 4.
    heads: Array
    weights: Array


class Layout(NamedTuple):
    """Its vertices are numbered by *place*: the core first, then the contracted ones, each after
    all that its upward edges lead to.

    The weights are multiples of `unit`, which keeps them and their squares in float32's range.
    """

    #: The core's edges to earlier places, with rising tails; and to later ones, with falling tails.
    to_earlier: Quads
    to_later: Quads
    #: The contracted vertices' edges. The core has none here.
    upward: Graph
    #: The graph's vertex at each place.
    vertices: Array
    #: The last place whose distances depend on this one's.
    reach: Array
    core: int
    unit: float

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.upward.weights.dtype

    def places(self) -> Array:
        return places_in(self.vertices, len(self.vertices))

    def edges(self) -> Edges:
        """Among the places, each in one direction."""
        tails, heads, weights = self.to_earlier
        core = Edges(tails.repeat(QUAD), heads.ravel(), weights.ravel())
        return concatenate(core.where(core.tails != core.heads), self.upward.edges())


def lay_out(graph: Graph, removed: Array, preferred: Array, unit: float, dtype: str) -> Layout:
    """From what `contract` returns. The core is in the order of `preferred`."""
    core = preferred[~removed[preferred]]
    order = np.resize(core, graph.size)
    _postorder(graph, preferred, ~removed, order, len(core), np.empty(graph.size, np.int32))
    graph = subgraph(graph, order)

    core_edges = graph.starts[len(core)]
    upward = Graph(
        np.maximum(graph.starts - core_edges, 0),
        graph.heads[core_edges:].copy(),
        graph.weights[core_edges:],
    )
    reach = np.arange(graph.size, dtype=np.int32)
    _extend_reach(upward, reach)
    return Layout(
        to_earlier=_quads(graph, len(core), dtype, direction=1),
        to_later=_quads(graph, len(core), dtype, direction=-1),
        upward=upward._replace(weights=upward.weights.astype(dtype)),
        vertices=order,
        reach=reach,
        core=len(core),
        unit=unit,
    )


def _quads(graph: Graph, core: int, dtype: str, direction: int) -> Quads:
    """For a round of the sweep that goes through the places in this direction, 1 or −1."""
    most = core + graph.starts[core] // (2 * QUAD)  # Half of the edges lead each way.
    quads = Quads(
        np.empty(most, np.uint32), np.empty((most, QUAD), np.uint32), np.empty((most, QUAD))
    )
    count = _pack_quads(graph, core, direction, quads)
    return Quads(quads.tails[:count], quads.heads[:count], quads.weights[:count].astype(dtype))


@kernel
def _pack_quads(graph: Graph, core: int, direction: int, quads: Quads) -> int:
    count = 0
    for step in range(core):
        tail = step if direction > 0 else core - 1 - step
        slot = QUAD
        for edge in range(graph.starts[tail], graph.starts[tail + 1]):
            if direction * (tail - graph.heads[edge]) <= 0:
                continue
            if slot == QUAD:
                quads.tails[count] = tail
                for spare in range(QUAD):
                    quads.heads[count, spare] = tail
                    quads.weights[count, spare] = 0
                count += 1
                slot = 0
            quads.heads[count - 1, slot] = graph.heads[edge]
            quads.weights[count - 1, slot] = graph.weights[edge]
            slot += 1
    return count


@kernel
def _postorder(
    graph: Graph, roots: Array, placed: Array, order: Array, count: int, stack: Array
) -> int:
    for root in roots:
        stack[0] = root
        size = 0 if placed[root] else 1
        while size:
            vertex = stack[size - 1]
            for edge in range(graph.starts[vertex], graph.starts[vertex + 1]):
                if not placed[graph.heads[edge]]:
                    stack[size] = graph.heads[edge]
                    size += 1
                    break
            else:
                order[count] = vertex
                placed[vertex] = True
                count += 1
                size -= 1
    return count


@kernel
def _extend_reach(upward: Graph, reach: Array) -> int:
    for place in range(len(reach) - 1, -1, -1):
        for edge in range(upward.starts[place], upward.starts[place + 1]):
            head = upward.heads[edge]
            reach[head] = max(reach[head], reach[place])
    return 0
