"""How each family of methods places new rows. None of them sees labels."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from isodask.inputs.chunks import Shape
from isodask.inputs.points import Points
from isodask.recipes.neighbors import NEIGHBORS, Query
from isodask.recipes.sizes import FIRST_CAPACITY, FLOAT64, INT32, MB, Sizes
from isodask.settings.groups import Settings
from isodask_stages import generalize
from isodask_stages.arrays import Array, Rows
from isodask_stages.errors import RowError
from isodask_stages.graph import Graph, places_in
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists, Tags, empty_lists
from isodask_stages.paths.dijkstra import nearest_along
from isodask_stages.paths.sweep import Layout, arrange, effort_for
from isodask_stages.preparation.centred import Centred
from isodask_stages.weights import LLE_REGULARISATION, barycentric, combine

_GRAPH = ("starts", "heads", "weights")
_TRIANGULATION = ("sources", "projector", "offset")
#: A new row may be this many times further from the training rows than they are from each other.
_FARTHEST = 1e11
#: Beyond this, the index of a model's rows is kept in temporary files.
INDEX_IN_MEMORY = 30 * MB
#: What each rule needs from a fit, beside the vertices and their coordinates.
NEEDS = {
    "linear": ("mean", "axes"),
    "direct": _TRIANGULATION,
    "geodesic": _GRAPH + _TRIANGULATION,
    "along": (*_GRAPH, "kept"),
    "barycentric": (),
    "supervised": ("bandwidth",),
    "nystrom": ("components", "centres", "piece_values", "counts", "width"),
}


@dataclass
class Placer:
    """Has a method for each rule, from tiles of prepared rows to their coordinates."""

    settings: Settings
    state: Mapping[str, Any]
    points: Points

    def rule(self, name: str) -> Callable[[Iterable[Rows]], Iterator[Array]]:
        if name == "geodesic":  # It gathers all the tiles' neighbours first.
            return self.geodesic
        return partial(map, getattr(self, name))

    def _nearest(
        self, rows: Rows, lists: NeighborLists, allowed: Array | None = None
    ) -> NeighborLists:
        anyone = Tags(np.zeros(rows.shape[0], np.int32), np.full(rows.shape[0], -1, np.int32))
        tags = self.points.own_tags(None if allowed is None else ~allowed)
        self.points.search(rows, anyone, tags, lists)
        if (alone := lists.vertices[:, 0] == NO_NEIGHBOR).any():
            problem = "There is no distance from {row} to any training row. Give it at least one."
            raise RowError(int(alone.argmax()), problem)
        self._check_reach(self.points.restore(lists.distances[:, 0]))
        return lists

    def _neighbors(self, rows: Rows) -> NeighborLists:
        """As in fitting. A row with nothing within the radius attaches to its nearest."""
        radius, metric, count = self.settings.radius, self.points.metric, rows.shape[0]
        capacity = min(FIRST_CAPACITY if radius else self.settings.neighbors, self.points.size)
        lists = self._nearest(rows, empty_lists(count, capacity))
        if radius:
            bound = Query(capacity, radius).bound(metric)
            while capacity < self.points.size and (lists.distances[:, -1] <= bound).any():
                capacity = min(4 * capacity, self.points.size)
                lists = self._nearest(rows, empty_lists(count, capacity))
            lists.vertices[:, 1:][lists.distances[:, 1:] > bound] = NO_NEIGHBOR
        return lists._replace(distances=self.points.restore(lists.distances))

    def _rebuild(self, rows: Rows, support: Array, regularisation: float) -> Array:
        grams = self.points.grams(lambda part: rows[part], support)
        weights = np.concatenate([barycentric(part, regularisation) for part in grams])
        return combine(weights, self.state["coordinates"][support])

    @cached_property
    def _graph(self) -> Graph:
        return Graph(*(self.state[name] for name in _GRAPH))

    @cached_property
    def layout(self) -> Layout:
        return arrange(
            self._graph,
            effort_for(len(self.state["sources"]), self._graph.size),
            self.state.get("dtype", "float32"),
        )

    @cached_property
    def _spacing(self) -> float:
        """A distance that is usual between training rows."""
        if "bandwidth" in self.state:  # A supervised graph's weights are no distances.
            return float(np.sqrt(self.state["bandwidth"]))
        lengths = self.state.get("weights", np.abs(self.state["coordinates"][:, 0]))
        return float(np.median(lengths[lengths > 0])) if lengths.any() else np.inf

    def _check_reach(self, nearest: Array) -> None:
        """From far enough away, float64 cannot tell which training rows are the nearest."""
        if (too_far := nearest > _FARTHEST * self._spacing).any():
            at = int(too_far.argmax())
            raise RowError(
                at,
                f"The nearest training row is {nearest[at]:.3g} away from {{row}}, where they lie "
                f"about {self._spacing:.3g} apart. That is too far to place it. Correct its "
                "values, or leave it out.",
            )

    def linear(self, rows: Rows) -> Array:
        return Centred(rows, self.state["mean"]).times(self.state["axes"])

    def direct(self, rows: Rows) -> Array:
        sources, projector, offset = (self.state[name] for name in _TRIANGULATION)
        placed, nearest = offset, np.inf
        for part in (slice(first, first + 2048) for first in range(0, len(sources), 2048)):
            distances = self.points.distances_to(rows, sources[part])
            placed = placed + distances**2 @ projector[part]
            nearest = np.minimum(nearest, distances.min(axis=1))
        self._check_reach(np.asarray(nearest))
        return placed

    def geodesic(self, tiles: Iterable[Rows]) -> Iterator[Array]:
        sources, projector, offset = (self.state[name] for name in _TRIANGULATION)
        if not (found := [self._neighbors(rows) for rows in tiles]):
            return
        layout, lists = self.layout, _joined(found)
        if len(sources) < self.points.size:
            yield offset + generalize.sweep_from_landmarks(layout, lists, sources, projector)
        else:
            yield offset + generalize.sweep_from_rows(layout, lists, projector[np.argsort(sources)])

    def along(self, rows: Rows) -> Array:
        """Like a removed row: from rows that are near along the graph, so never across a fold."""
        kept = self.state["kept"]
        places = places_in(kept, self.points.size)
        anchors = self._nearest(rows, empty_lists(rows.shape[0], 1), places >= 0).vertices[:, 0]
        support = nearest_along(self._graph, places[anchors], generalize.SUPPORT)
        return self._rebuild(rows, kept[support], generalize.SUPPORT_REGULARISATION)

    def barycentric(self, rows: Rows) -> Array:
        return self._rebuild(rows, self._neighbors(rows).vertices, LLE_REGULARISATION)

    def supervised(self, rows: Rows) -> Array:
        return self._regress(self._neighbors(rows))

    def left_out(self, vertices: Array, groups: Array) -> Array:
        """Where the supervised rule would put these vertices, were their whole groups new. `groups`
        has every vertex's."""
        points = self.points
        if not (others := points.size - np.bincount(groups).max()):
            return self.state["coordinates"][vertices]
        k = min(self.settings.neighbors, others)
        return self._regress(points.neighbors_of(vertices, points.own_tags(None, groups), k))

    def _regress(self, lists: NeighborLists) -> Array:
        return generalize.regress(self.state["coordinates"], lists, self.state["bandwidth"])

    def nystrom(self, rows: Rows) -> Array:
        known = generalize.Nystrom(*(self.state[name] for name in NEEDS["nystrom"]))
        return generalize.extend(known, self.state["coordinates"], self._neighbors(rows))


def _joined(known: list[NeighborLists]) -> NeighborLists:
    """Lists of different lengths as one."""
    lists = empty_lists(
        sum(len(p.vertices) for p in known), max(p.vertices.shape[1] for p in known)
    )
    first = 0
    for part in known:
        count, k = part.vertices.shape
        lists.vertices[first : first + count, :k], lists.distances[first : first + count, :k] = part
        first += count
    return lists


def placing_memory(shape: Shape, settings: Settings) -> float:
    """A model's own arrays, and one task that places new rows with it."""
    sizes = Sizes(shape, shape.rows, settings)
    if settings.pca:
        projecting = sizes.reading + FLOAT64 * settings.pca * shape.features
        return projecting + placing_memory(sizes.projected.shape, sizes.projected.settings)
    if settings.is_linear:
        axes = FLOAT64 * sizes.d * shape.features
        return sizes.reading + INT32 * sizes.n + sizes.coordinates + axes
    graph_and_contraction = 8.4 * sizes.graph + 4 * sizes.sweep
    searching = (
        max(sizes.searching, NEIGHBORS.cost(sizes).task) + INDEX_IN_MEMORY * sizes.may_have_index
    )
    return searching + sizes.grams + graph_and_contraction + 3 * sizes.coordinates
