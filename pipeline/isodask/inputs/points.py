"""The vertices of a fit: its distinct rows, prepared, and read from the chunks on demand."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from isodask.inputs.checks import CellNames, rounding_below_zero
from isodask.inputs.chunks import Chunks, stack
from isodask.inputs.index import StoredIndex
from isodask.settings.groups import LARGEST
from isodask.store.blocks import StepResult
from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.distances.matrix import all_distances
from isodask_stages.distances.pairwise import pairwise
from isodask_stages.errors import RowError, opt
from isodask_stages.metrics import EUCLIDEAN, Metric
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.weights import grams_from_distances, local_grams

#: The most numbers in one batch of `Points.grams`.
GRAM_VALUES = 2**22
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
    metric: Metric = EUCLIDEAN
    weighting: StepResult | None = None
    index: StoredIndex | None = None
    #: Holds what `normalize` learned, and has every row's size.
    normalization: StepResult | None = None
    #: If `chunks` holds principal components: their axes, and the input that they are from.
    projection: StepResult | None = None
    input: Chunks | None = None

    def preparation(self) -> Preparation:
        """From a row of the input to a point."""
        steps = self.fill, self.normalization, self.scaling, self.projection, self.weighting
        parts = (step.read(0, *Preparation._fields) for step in steps if step)
        return Preparation.of({name: value for part in parts for name, value in part.items()})

    def in_features(self) -> "StoredPoints":
        """The same vertices by their own columns: before any projection, and whatever the
        metric."""
        plain = replace(self, metric=EUCLIDEAN, weighting=None, index=None)
        return replace(plain, chunks=self.input or self.chunks, projection=None, input=None)

    def open(self) -> "Points":
        unapplied = self
        if self.projection:  # The chunks hold the components, so only the weighting is left.
            unapplied = replace(self, fill=None, normalization=None, scaling=None, projection=None)
        preparation, rows = unapplied.preparation(), self.vertices["rows"]
        return Points(self.chunks, rows, preparation, self.metric, self.normalization)


@dataclass
class Points:
    """The distinct rows of a fit, filled and scaled. Each is a vertex of the neighbour graph."""

    chunks: Chunks
    #: Each vertex's row in the input.
    rows: Array
    preparation: Preparation
    metric: Metric
    #: Has the `sizes` of all rows, which a strip of normalised columns needs.
    normalization: StepResult | None = None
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

    def tiles_of(self, vertices: Array, size: int | None = None) -> Iterator[Array]:
        """Positions in `vertices`, in groups that lie together in the input."""
        order = np.argsort(self.rows[vertices]).astype(np.int32)
        tile = size or self.chunks.shape.tile
        return (order[first : first + tile] for first in range(0, len(order), tile))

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

    def _name(self, vertex: int) -> str:
        return CellNames().row(int(self.rows[vertex]))

    def strip(self, number: int) -> Iterator[tuple[slice, Rows]]:
        """All vertices in one strip of columns, filled and scaled, in parts that fit in cache.

        The vertices must be in the order of their rows, as they are for PCA and LDA.
        """
        raw, strip = self.chunks.strip(number), self.chunks.shape.strips[number]
        if self.size < raw.shape[0]:
            raw = raw[self.rows]
        width = raw.shape[1]
        sizes = self.normalization["sizes"][self.rows] if self.normalization else None
        step = width if is_sparse(raw) else max(256, _PART_VALUES // self.size)
        for first in range(0, width, step):
            columns = slice(strip.start + first, min(strip.start + first + step, strip.stop))
            part, preparation = raw[:, first : first + step], self.preparation.of_columns(columns)
            yield columns, preparation.apply(part, self.metric, sizes=sizes)

    def distances(self, targets: Array, sources: Array) -> Array:
        """targets × sources."""
        out = np.empty((len(targets), len(sources)))
        for columns in self.tiles_of(sources):
            own = sources[columns]
            out[:, columns] = self.distances_to(self.take(own), targets, own).T
        return out

    def distances_to(self, rows: Rows, vertices: Array, own: Array | None = None) -> Array:
        """Prepared rows × vertices. `own` has the rows' vertices, unless they are new rows."""
        if self.metric.is_precomputed:
            return rows[:, self.rows[vertices]]
        out = np.empty((rows.shape[0], len(vertices)))
        for tile in self.tiles_of(vertices):
            others = self.take(vertices[tile])
            if self.power:
                out[:, tile] = all_distances(rows, others, self.power)
            else:
                out[:, tile] = self.checked_pairwise(rows, own, others, vertices[tile])
        return self.restore(out)

    def checked_pairwise(
        self, rows: Array, own: Array | None, others: Array, vertices: Array
    ) -> Array:
        """Under a metric with no reduced distance. It may return anything, so it is checked."""
        found = pairwise(rows, others, self.metric)
        if own is not None:
            found[np.equal.outer(own, vertices)] = 0
        least = -rounding_below_zero(found) if np.isfinite(found.max()) else -np.inf
        if least <= found.min() <= found.max() < LARGEST:
            return np.maximum(found, 0, out=found)
        i, j = np.argwhere(~((least <= found) & (found < LARGEST)))[0]
        other = self._name(vertices[j])
        if own is None:
            other += " of the training rows"
        error = RowError(
            i,
            f"Under {opt.metric(self.metric.name)}, the distance between {{row}} and "
            f"{other} is {found[i, j]:g}. Remove the row that it is undefined for, or use another "
            "metric.",
        )
        raise error if own is None else error.naming(self._name(own[i]))

    def squares_among(self, vertices: Array) -> Array:
        """Squared distances in the space where `grams` are measured."""
        rows = self.take(vertices)
        if self.power:
            return all_distances(rows, rows, 2)
        return self.checked_pairwise(rows, vertices, rows, vertices) ** 2

    def grams(self, rows: Callable[[slice], Rows], neighbors: Array) -> Iterator[Array]:
        """`local_grams` for queries with these neighbours, a few queries at a time."""
        k = neighbors.shape[1]
        step = max(1, GRAM_VALUES // (k * max(k, self.chunks.shape.row_values)))
        for first in range(0, len(neighbors), step):
            part = slice(first, first + step)
            needed, places = np.unique(neighbors[part], return_inverse=True)
            by_row = np.argsort(self.rows[needed])  # `take` is quickest in the input's order.
            places = np.argsort(by_row)[places].reshape(-1, k)
            queries, near = rows(part), self.take(needed[by_row])
            if self.power:
                yield local_grams(queries, near, places)
            else:  # The features may mean nothing but to the metric.
                groups = (
                    np.vstack([one, near[at]]) for one, at in zip(queries, places, strict=True)
                )
                distances = np.array([pairwise(group, group, self.metric) for group in groups])
                yield grams_from_distances(np.nan_to_num(distances))
