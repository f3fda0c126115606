"""The vertices of a fit: its distinct rows, prepared, and read from the chunks on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from isodask.inputs.checks import CellNames, rounding_below_zero
from isodask.inputs.chunks import Chunks, stack
from isodask.inputs.learned import Normalization
from isodask.settings.groups import LARGEST
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, Rows, equal_part, is_sparse, spans
from isodask_stages.distances.matrix import all_distances
from isodask_stages.distances.pairs import pair_distances
from isodask_stages.distances.pairwise import paired, pairwise
from isodask_stages.errors import RowError, opt
from isodask_stages.metrics import Metric
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.weights import grams_from_distances, local_grams

#: The most numbers in one batch of `Points.grams`.
GRAM_VALUES = 2**22
_PART_VALUES = 2**17


@dataclass
class Points:
    """The distinct rows of a fit, filled and scaled. Each is a vertex of the neighbour graph."""

    chunks: Chunks
    #: Each vertex's row in the input.
    rows: Array
    preparation: Preparation
    metric: Metric
    #: Has the `sizes` of all rows, which a strip of normalised columns needs.
    normalization: StepResult[Normalization] | None = None
    _recent: dict[int, Any] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def power(self) -> int:
        return self.metric.power

    def restore(self, reduced: Array) -> Array:
        """Distances from reduced distances."""
        return self.metric.restore(reduced)

    @cached_property
    def tiles(self) -> list[Array]:
        """All vertices, in groups that lie together in the input."""
        return list(self.tiles_of(np.arange(self.size, dtype=np.int32)))

    def share(self, group: int, groups: int) -> list[Array]:
        """One group's share of the tiles."""
        return self.tiles[equal_part(len(self.tiles), group, groups)]

    def tiles_of(self, vertices: Array, size: int | None = None) -> Iterator[Array]:
        """Positions in `vertices`, in groups that lie together in the input."""
        order = np.argsort(self.rows[vertices]).astype(np.int32)
        for span in spans(len(order), size or self.chunks.shape.tile):
            yield order[span]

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
            raise error.naming(self._name(vertices[error.position])) from None

    def take_many(self, vertices: Array) -> Rows:
        """As `take`, a tile at a time. The vertices must be in the order of their rows."""
        return stack([self.take(vertices[tile]) for tile in self.tiles_of(vertices)])

    def _name(self, vertex: int) -> str:
        return CellNames().row(int(self.rows[vertex]))

    def strip(self, number: int) -> Iterator[tuple[slice, Rows]]:
        """All vertices in one strip of columns, filled and scaled, in parts that fit in cache.

        The vertices must be in the order of their rows, as they are for PCA and LDA.
        """
        raw = self.chunks.strip(number)
        if self.size < raw.shape[0]:
            raw = raw[self.rows]
        sizes = None
        if self.normalization:
            sizes = self.normalization.read.sizes[self.rows]
        first = self.chunks.shape.strips[number].start
        width = raw.shape[1]
        step = width
        if not is_sparse(raw):
            step = max(256, _PART_VALUES // self.size)
        for part in spans(width, step):
            columns = slice(first + part.start, first + part.stop)
            preparation = self.preparation.of_columns(columns)
            yield columns, preparation.apply(raw[:, part], self.metric, sizes=sizes)

    def distances(self, targets: Array, sources: Array) -> Array:
        """targets × sources."""
        out = np.empty((len(targets), len(sources)))
        if self.metric.is_precomputed:  # The sources' own rows have them all.
            for tile in self.tiles_of(sources):
                out[:, tile] = self.distances_to(self.take(sources[tile]), targets).T
            return out
        for columns in spans(len(sources), self.chunks.shape.tile):
            to_sources = self.distance_function(sources[columns])
            for tile in self.tiles_of(targets):
                out[tile, columns] = to_sources(self.take(targets[tile]), targets[tile])
        return out

    def distances_to(self, rows: Rows, vertices: Array, own: Array | None = None) -> Array:
        """Prepared rows × vertices. `own` has the rows' vertices, unless they are new rows."""
        if self.metric.is_precomputed:  # No vertex is read, so tiles would only add a copy.
            return self.measurer(vertices)(rows, own)
        out = np.empty((rows.shape[0], len(vertices)))
        for tile in self.tiles_of(vertices):
            out[:, tile] = self.measurer(vertices[tile])(rows, own)
        return self.restore(out)

    def distance_function(self, vertices: Array) -> Callable[[Rows, Array | None], Array]:
        """`distances_to` these vertices, for many sets of rows. They may lie all over the input,
        so if they fill only a tile, it reads them once."""
        if len(vertices) > self.chunks.shape.tile:
            return lambda rows, own: self.distances_to(rows, vertices, own)
        measure = self.measurer(vertices)
        return lambda rows, own: self.restore(measure(rows, own))

    def measurer(self, vertices: Array) -> Callable[[Rows, Array | None], Array]:
        """It reads a tile of vertices once. It then gives the reduced distances to them from any
        prepared rows, which come with their `own` vertices."""
        if self.metric.is_precomputed:
            return lambda rows, own: rows.take(self.rows[vertices], axis=1)
        others = self.take(vertices)
        if self.power:
            return lambda rows, own: all_distances(rows, others, self.power)
        return lambda rows, own: self.checked_pairwise(rows, own, others, vertices)

    def to_listed(self, rows: Rows, listed: Array) -> Array:
        """The reduced distances from each prepared row to the vertices in its list."""
        if self.metric.is_precomputed:
            return np.take_along_axis(rows, self.rows[listed], axis=1)
        vertices = listed.ravel()
        out = np.empty(len(vertices))
        for pairs in self.tiles_of(vertices):
            owners = pairs // listed.shape[1]
            others = self.take(vertices[pairs])
            if self.power:
                out[pairs] = pair_distances(rows, owners, others, np.arange(len(pairs)), self.power)
            else:
                out[pairs] = paired(rows[owners], others, self.metric)
        return out.reshape(listed.shape)

    def checked_pairwise(
        self, rows: Rows, own: Array | None, others: Rows, vertices: Array
    ) -> Array:
        """Under a metric with no reduced distance. It may return anything, so it is checked."""
        found = pairwise(rows, others, self.metric)
        if own is not None:
            found[np.equal.outer(own, vertices)] = 0
        if 0 <= found.min() <= found.max() < LARGEST:
            return found
        least = -np.inf
        if np.isfinite(found.max()):
            least = -rounding_below_zero(found)
        is_sound = (least <= found) & (found < LARGEST)
        if is_sound.all():
            return np.maximum(found, 0, out=found)
        i, j = np.argwhere(~is_sound)[0]
        other = self._name(vertices[j])
        if own is None:
            other += " of the training rows"
        error = RowError(
            i,
            f"Under {opt.metric(self.metric.name)}, the distance between {{row}} and "
            f"{other} is {found[i, j]:g}. Remove the row that it is undefined for, or use another "
            "metric.",
        )
        if own is None:
            raise error
        raise error.naming(self._name(own[i]))

    def squares_among(self, vertices: Array) -> Array:
        """Squared distances in the space where `grams` are measured."""
        rows = self.take(vertices)
        if self.power:
            return all_distances(rows, rows, 2)
        return self.checked_pairwise(rows, vertices, rows, vertices) ** 2

    def squares_of_pairs(self, one: Array, other: Array, ignored: Array | None = None) -> Array:
        """Given or Euclidean distances, squared. The latter leave out the `ignored` columns."""
        out = np.empty(len(one))
        for tile in self.tiles_of(one):
            left = self.take(one[tile])
            each = np.arange(len(tile))
            if self.metric.is_precomputed:
                out[tile] = left[each, self.rows[other[tile]]] ** 2
                continue
            right = self.take(other[tile])
            if ignored is not None:
                columns = np.flatnonzero(~ignored)
                left, right = left[:, columns], right[:, columns]
            out[tile] = pair_distances(left, each, right, each, 2)
        return out

    def grams(self, queries: Rows, neighbors: Array) -> Iterator[Array]:
        """`local_grams` for prepared rows with these neighbours, a few rows at a time."""
        for part in self._gram_spans(neighbors):
            yield self._grams(queries[part], neighbors[part])

    def own_grams(self, vertices: Array, neighbors: Array) -> Iterator[Array]:
        """The same for some of the vertices themselves."""
        for part in self._gram_spans(neighbors):
            yield self._grams(self.take(vertices[part]), neighbors[part])

    def _gram_spans(self, neighbors: Array) -> Iterator[slice]:
        count, k = neighbors.shape
        values_for_a_row = k * max(k, self.chunks.shape.row_values)
        return spans(count, max(1, GRAM_VALUES // values_for_a_row))

    def _grams(self, queries: Rows, neighbors: Array) -> Array:
        needed, places = np.unique(neighbors, return_inverse=True)
        by_row = np.argsort(self.rows[needed])  # `take` is quickest in the input's order.
        places = np.argsort(by_row)[places].reshape(neighbors.shape)
        near = self.take(needed[by_row])
        if self.power:
            return local_grams(queries, near, places)
        # The features may mean nothing but to the metric.
        distances = []
        for query, own in enumerate(places):
            group = stack([queries[[query]], near[own]])
            distances.append(pairwise(group, group, self.metric))
        return grams_from_distances(np.nan_to_num(np.array(distances)))
