"""Each row's nearest neighbours so far.

Ties go to the lower vertex number, so the result does not depend on the order of the search.
"""

from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.native import helper, kernel
from isodask_stages.native.lanes import LANES, load, store

#: Fills the end of a list that has fewer than k neighbours.
NO_NEIGHBOR = 2**31 - 1


class NeighborLists(NamedTuple):
    """Each query's neighbours, nearest first: queries × k."""

    vertices: Array
    distances: Array

    def at(self, queries: Array | slice) -> "NeighborLists":
        return NeighborLists(self.vertices[queries], self.distances[queries])

    def nearest(self, k: int | None) -> "NeighborLists":
        vertices = np.ascontiguousarray(self.vertices[:, :k])
        return NeighborLists(vertices, np.ascontiguousarray(self.distances[:, :k]))

    def is_listed(self) -> Array:
        return self.vertices != NO_NEIGHBOR

    def indices(self) -> Array:
        """The vertices, with 0 where a list has none, so that all can be looked up."""
        return np.where(self.is_listed(), self.vertices, 0)

    def picked(self, places: Array) -> "NeighborLists":
        """For each query, the neighbours at these places in its list."""
        vertices = np.take_along_axis(self.vertices, places, 1)
        return NeighborLists(vertices, np.take_along_axis(self.distances, places, 1))

    def only(self, usable: Array, k: int) -> "NeighborLists":
        """Each query's first k neighbours that are usable. Its list may then be short."""
        places = np.argsort(~usable, axis=1, kind="stable")[:, :k]
        found = self.picked(places)
        is_empty = ~np.take_along_axis(usable, places, 1)
        found.vertices[is_empty] = NO_NEIGHBOR
        found.distances[is_empty] = np.inf
        return found

    def put(self, queries: Array, others: "NeighborLists") -> None:
        """Replace these queries' lists."""
        self.vertices[queries] = others.vertices
        self.distances[queries] = others.distances


class Tags(NamedTuple):
    """Which rows may be neighbours: those whose `alike` tags are equal and whose `apart` tags
    differ. Giving each row its own `apart` tag keeps it out of its own list, and class numbers as
    tags restrict a search to the same class or to the others."""

    alike: Array
    apart: Array

    @classmethod
    def of(cls, size: int, alike: Array | None = None, apart: Array | None = None) -> "Tags":
        """By default, any two different rows may be neighbours."""
        if alike is None:
            alike = np.zeros(size, np.int32)
        if apart is None:
            apart = np.arange(size, dtype=np.int32)
        return cls(alike.astype(np.int32, copy=False), apart.astype(np.int32, copy=False))

    def at(self, rows: Array | slice) -> "Tags":
        return Tags(self.alike[rows], self.apart[rows])

    def answerable(self, queries: "Tags") -> Array:
        """Whether each query has any row here that may be its neighbour. One that has none would
        search everywhere."""
        order = np.lexsort((self.apart, self.alike))
        alike, apart = self.at(order)
        first, stop = np.searchsorted(alike, (queries.alike, queries.alike + 1))
        ends = apart[first.clip(max=len(order) - 1)], apart[stop - 1]
        return (first < stop) & ((ends[0] != queries.apart) | (ends[1] != queries.apart))


@helper
def allows(queries: Tags, i: Any, tags: Tags, j: Any) -> Any:
    """Whether row j may be a neighbour of query i. Both may be arrays."""
    return (queries.alike[i] == tags.alike[j]) & (queries.apart[i] != tags.apart[j])


def empty_lists(queries: int, k: int, bound: float = np.inf) -> NeighborLists:
    """Lists that accept neighbours up to the reduced distance `bound`."""
    return NeighborLists(np.full((queries, k), NO_NEIGHBOR, np.int32), np.full((queries, k), bound))


@helper
def _comes_before(vertex: int, distance: float, lists: NeighborLists, query: int, at: int) -> bool:
    listed = lists.distances[query, at]
    return distance < listed or (distance == listed and vertex < lists.vertices[query, at])


@helper
def offer(lists: NeighborLists, query: int, vertex: int, distance: float) -> None:
    """Insert a vertex into a query's sorted list, if it is nearer than the last."""
    vertices, distances = lists
    at = vertices.shape[1] - 1
    if not _comes_before(vertex, distance, lists, query, at):
        return
    # A long list makes room a whole group of lanes at a time.
    while at >= LANES and _comes_before(vertex, distance, lists, query, at - LANES):
        at -= LANES
        store(vertices, query, at + 1, load(vertices, query, at))
        store(distances, query, at + 1, load(distances, query, at))
    while at > 0 and _comes_before(vertex, distance, lists, query, at - 1):
        vertices[query, at] = vertices[query, at - 1]
        distances[query, at] = distances[query, at - 1]
        at -= 1
    vertices[query, at], distances[query, at] = vertex, distance


@kernel
def offer_all(lists: NeighborLists, queries: Array, vertices: Array, distances: Array) -> int:
    for pair in range(len(queries)):
        offer(lists, queries[pair], vertices[pair], distances[pair])
    return 0


def merge(lists: NeighborLists, queries: Array, found: NeighborLists) -> None:
    """Add to lists[queries] what a search over other vertices found."""
    owners = np.repeat(queries.astype(np.int32), found.vertices.shape[1])
    offer_all(lists, owners, found.vertices.ravel(), found.distances.ravel())


@kernel
def offer_matrix(
    lists: NeighborLists, queries: Tags, vertices: Array, tags: Tags, distances: Array, turned: int
) -> int:
    """`distances` is queries × vertices, or if `turned`, vertices × queries."""
    last = lists.distances.shape[1] - 1
    for row in range(distances.shape[0]):
        for column in range(distances.shape[1]):
            i, j = (column, row) if turned else (row, column)
            distance, limit = distances[row, column], lists.distances[i, last]
            near = distance < limit or (distance == limit and vertices[j] < lists.vertices[i, last])
            if near and allows(queries, i, tags, j):
                offer(lists, i, vertices[j], distance)
    return 0


def search_matrix(
    rows: Rows, columns: Array, queries: Tags, tags: Tags, lists: NeighborLists
) -> None:
    """Neighbours from precomputed distances, where vertex v is column columns[v] of `rows`."""
    if not is_sparse(rows):
        vertices = np.arange(len(columns), dtype=np.int32)
        offer_matrix(lists, queries, vertices, tags, rows.take(columns, axis=1), 0)
        return
    entries = rows[:, columns].tocoo()
    i, j = entries.row.astype(np.int32), entries.col.astype(np.int32)
    allowed = allows(queries, i, tags, j)
    offer_all(lists, i[allowed], j[allowed], entries.data[allowed])
