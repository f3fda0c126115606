"""The vertices of a fit: its distinct rows, prepared, and read from the chunks on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Chunks, stack
from isodask.inputs.index import Index, StoredIndex
from isodask.store.blocks import StepResult
from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances.matrix import all_distances
from isodask_stages.errors import RowError
from isodask_stages.metrics import METRICS
from isodask_stages.neighbors.lists import NeighborLists, Tags, empty_lists, search_matrix
from isodask_stages.neighbors.tiles import Side, search_tile
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.weights import local_grams

#: The most numbers in one batch of `Points.grams`.
GRAM_VALUES = 2**22
#: The most queries in one search of an index.
QUERY_ROWS = 2**14
_PART_VALUES = 2**17


@dataclass(frozen=True)
class StoredPoints:
    """Where a fit's points are in the store. It is small enough to send to any task, which opens it
    to get the `Points` themselves."""

    chunks: Chunks
    vertices: StepResult
    size: int
    fill: StepResult | None = None
    scaling: StepResult | None = None
    metric: str = "euclidean"
    index: StoredIndex | None = None

    def preparation(self) -> Preparation:
        parts = [part.read() for part in (self.fill, self.scaling) if part]
        return Preparation(**{name: value for part in parts for name, value in part.items()})

    def open(self) -> "Points":
        rows = self.vertices["rows"]
        return Points(self.chunks, rows, self.preparation(), self.metric, self.index)


@dataclass
class Points:
    """The distinct rows of a fit, filled and scaled. Each is a vertex of the neighbour graph."""

    chunks: Chunks
    #: Each vertex's row in the input.
    rows: Array
    preparation: Preparation
    metric: str
    stored_index: StoredIndex | None = None
    _recent: dict[int, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def power(self) -> int:
        return METRICS[self.metric].power

    def restore(self, reduced: Array) -> Array:
        """Distances from reduced distances."""
        return METRICS[self.metric].restore(reduced)

    @cached_property
    def tiles(self) -> list[Array]:
        """All vertices, in groups that lie together in the input."""
        return list(self.tiles_of(np.arange(self.size, dtype=np.int32)))

    def tiles_of(self, vertices: Array, size: int | None = None) -> Iterator[Array]:
        """Positions in `vertices`, in groups that lie together in the input."""
        order = np.argsort(self.rows[vertices]).astype(np.int32)
        tile = size or self.chunks.shape.tile
        return (order[first : first + tile] for first in range(0, len(order), tile))

    @cached_property
    def index(self) -> Index | None:
        return Index(self.stored_index, self.power) if self.stored_index else None

    @property
    def batch(self) -> int:
        """The rows to search for at once. An index is quicker when many queries share a cell."""
        shape = self.chunks.shape
        return min(shape.step, QUERY_ROWS) if self.stored_index else shape.tile

    def _chunk(self, number: int) -> Rows:
        chunk = self._recent.get(number)
        if chunk is None:
            chunk = self.chunks[number]
            self._recent = {number: chunk}
        return chunk

    def take(self, vertices: Array) -> Rows:
        """The prepared rows of these vertices."""
        rows = self.rows[vertices]
        order = np.argsort(rows, kind="stable")
        groups = self.chunks.shape.by_chunk(rows[order])
        raw = stack([self._chunk(number)[group] for number, group in groups])
        if (np.diff(order) < 0).any():
            raw = raw[np.argsort(order)]
        try:
            return self.preparation.apply(raw, self.metric, copy=False)
        except RowError as error:
            raise error.naming(CellNames().row(int(rows[error.position]))) from None

    def strip(self, number: int) -> Iterator[tuple[slice, Rows]]:
        """All vertices in one strip of columns, filled and scaled, in parts that fit in cache.

        The vertices must be in the order of their rows, as they are for PCA and LDA.
        """
        raw, strip = self.chunks.strip(number), self.chunks.shape.strips[number]
        width, raw = raw.shape[1], raw if self.size == raw.shape[0] else raw[self.rows]
        step = width if is_sparse(raw) else max(256, _PART_VALUES // self.size)
        for first in range(0, width, step):
            columns = slice(strip.start + first, min(strip.start + first + step, strip.stop))
            preparation = Preparation(*(array[columns] for array in self.preparation))
            yield columns, preparation.apply(raw[:, first : first + step], self.metric)

    def distances(self, targets: Array, sources: Array) -> Array:
        """targets × sources."""
        out = np.empty((len(targets), len(sources)))
        for columns in self.tiles_of(sources):
            out[:, columns] = self.distances_to(self.take(sources[columns]), targets).T
        return out

    def distances_to(self, rows: Rows, vertices: Array) -> Array:
        """Prepared rows × vertices."""
        if self.metric == "precomputed":
            return rows[:, self.rows[vertices]]
        out = np.empty((rows.shape[0], len(vertices)))
        for tile in self.tiles_of(vertices):
            out[:, tile] = all_distances(rows, self.take(vertices[tile]), self.power)
        return self.restore(out)

    def grams(self, rows: Callable[[slice], Rows], neighbors: Array) -> Iterator[Array]:
        """`local_grams` for queries with these neighbours, a few queries at a time."""
        k = neighbors.shape[1]
        step = max(1, GRAM_VALUES // (k * max(k, self.chunks.shape.row_values)))
        for part in (slice(first, first + step) for first in range(0, len(neighbors), step)):
            needed, places = np.unique(neighbors[part], return_inverse=True)
            by_row = np.argsort(self.rows[needed])  # `take` is quickest in the input's order.
            places = np.argsort(by_row)[places].reshape(-1, k)
            yield local_grams(rows(part), self.take(needed[by_row]), places)

    def own_tags(self, alike: Array | None = None, apart: Array | None = None) -> Tags:
        """Tags that say which vertices may be neighbours. By default, any two different ones
        may."""
        return Tags(
            np.zeros(self.size, np.int32) if alike is None else alike.astype(np.int32),
            np.arange(self.size, dtype=np.int32) if apart is None else apart.astype(np.int32),
        )

    def search(self, rows: Rows, queries: Tags, tags: Tags, lists: NeighborLists) -> NeighborLists:
        """Fill `lists` with the vertices nearest to prepared rows, by reduced distance."""
        if self.metric == "precomputed":
            search_matrix(rows, self.rows, queries, tags, lists)
        elif self.index:
            self.index.search(rows, queries, tags, lists)
        else:
            asking = Side(rows, np.empty(rows.shape[0], np.int32), queries, lists)
            for tile in self.tiles:
                search_tile(asking, Side(self.take(tile), tile, tags.at(tile), None), self.power)
        return lists

    def neighbors_of(
        self, vertices: Array, tags: Tags, k: int, alike: int | None = None
    ) -> NeighborLists:
        """The k nearest that the tags allow, for some vertices. `alike` overrules their own."""
        lists, queries = empty_lists(len(vertices), k), tags.at(vertices)
        if alike is not None:
            queries.alike[:] = alike
        asking = np.flatnonzero(tags.answerable(queries))
        for tile in (asking[part] for part in self.tiles_of(vertices[asking], self.batch)):
            found = self.search(self.take(vertices[tile]), queries.at(tile), tags, lists.at(tile))
            lists.vertices[tile], lists.distances[tile] = found
        return lists._replace(distances=self.restore(lists.distances))
