"""The ways to find a fit's vertices that are nearest to some rows. All give the same lists."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from isodask.inputs.chunks import Shape
from isodask.inputs.index import Index, StoredIndex
from isodask.inputs.points import Points
from isodask.inputs.stored_points import StoredPoints
from isodask.inputs.subsample import Subsample
from isodask_stages.arrays import Array, Rows
from isodask_stages.metrics import Metric
from isodask_stages.neighbors.lists import (
    NO_NEIGHBOR,
    NeighborLists,
    Tags,
    empty_lists,
    search_matrix,
)
from isodask_stages.neighbors.tiles import Side, offer_tile, search_tile
from isodask_stages.thresholds import THRESHOLDS

#: The most queries in one search of an index.
QUERY_ROWS = 2**14
#: A tag that no query has.
_LEFT_OUT = -2


@dataclass
class Searcher(ABC):
    points: Points

    @property
    def batch(self) -> int:
        """The rows to search for at once."""
        return self.points.chunks.shape.tile

    @abstractmethod
    def search(
        self, rows: Rows, queries: Tags, tags: Tags, lists: NeighborLists, own: Array | None = None
    ) -> None:
        """Fill `lists` with the vertices nearest to prepared rows, by reduced distance. `own` has
        the rows' vertices, unless they are new rows."""

    def neighbors_of(
        self, vertices: Array, tags: Tags, k: int, alike: int | None = None
    ) -> NeighborLists:
        """The k nearest that the tags allow, for some vertices. `alike` overrules their own."""
        lists = empty_lists(len(vertices), k)
        queries = tags.at(vertices)
        if alike is not None:
            queries.alike[:] = alike
        asking = np.flatnonzero(tags.answerable(queries))
        for part in self.points.tiles_of(vertices[asking], self.batch):
            tile = asking[part]
            own = vertices[tile]
            found = lists.at(tile)
            self.search(self.points.take(own), queries.at(tile), tags, found, own)
            lists.put(tile, found)
        return lists._replace(distances=self.points.restore(lists.distances))


class MatrixSearcher(Searcher):
    """For precomputed distances: each row is its own list of candidates."""

    def search(
        self, rows: Rows, queries: Tags, tags: Tags, lists: NeighborLists, own: Array | None = None
    ) -> None:
        search_matrix(rows, self.points.rows, queries, tags, lists)


@dataclass
class IndexSearcher(Searcher):
    """Skips the cells that cannot hold a neighbour."""

    index: Index

    @property
    def batch(self) -> int:
        """An index is quicker when many queries share a cell."""
        return min(self.points.chunks.shape.step, QUERY_ROWS)

    def search(
        self, rows: Rows, queries: Tags, tags: Tags, lists: NeighborLists, own: Array | None = None
    ) -> None:
        self.index.search(rows, queries, tags, lists)


class AllPairsSearcher(Searcher):
    def search(
        self, rows: Rows, queries: Tags, tags: Tags, lists: NeighborLists, own: Array | None = None
    ) -> None:
        if own is None:
            own = np.empty(0, np.int32)
        asking = Side(rows, own, queries, lists)
        for tile in self.points.tiles:
            self.search_tile(asking, Side(self.points.take(tile), tile, tags.at(tile), None))

    def search_tile(self, left: Side, right: Side) -> None:
        """Update both sides' lists with each other's rows."""
        if self.points.power:
            search_tile(left, right, self.points.power)
            return
        own = left.vertices if len(left.vertices) else None
        offer_tile(
            left, right, self.points.checked_pairwise(left.rows, own, right.rows, right.vertices)
        )


@dataclass
class SubsampleSearcher(Searcher):
    """Searches the whole, with its index, and lets no vertex that was left out be a neighbour."""

    whole: Searcher
    #: Each vertex's number in the whole, in rising order.
    kept: Array

    @property
    def batch(self) -> int:
        return self.whole.batch

    def search(
        self, rows: Rows, queries: Tags, tags: Tags, lists: NeighborLists, own: Array | None = None
    ) -> None:
        in_whole = Tags(*np.full((2, self.whole.points.size), _LEFT_OUT, np.int32))
        in_whole.alike[self.kept] = tags.alike
        in_whole.apart[self.kept] = tags.apart
        self.whole.search(rows, queries, in_whole, lists, None if own is None else self.kept[own])
        is_found = lists.vertices != NO_NEIGHBOR
        lists.vertices[is_found] = np.searchsorted(self.kept, lists.vertices[is_found])


def unindexed_searcher(metric: Metric) -> type[MatrixSearcher | AllPairsSearcher]:
    if metric.is_precomputed:
        return MatrixSearcher
    return AllPairsSearcher


def may_have_index(shape: Shape, vertices: int, metric: Metric) -> bool:
    """Whether one can be built, and might be quicker than a search of all pairs."""
    can_be_built = (
        metric.power and not shape.sparse and unindexed_searcher(metric) is AllPairsSearcher
    )
    return bool(can_be_built and vertices >= THRESHOLDS.indexed_vertices)


def searcher_for(points: Points, index: StoredIndex | None) -> Searcher:
    if index:
        return IndexSearcher(points, Index(index, points.power))
    return unindexed_searcher(points.metric)(points)


def open_searcher(stored_points: StoredPoints) -> Searcher:
    points = stored_points.open()
    if isinstance(stored_points, Subsample):
        return SubsampleSearcher(points, open_searcher(stored_points.whole), stored_points.kept())
    return searcher_for(points, stored_points.index)
