"""Distances come in *batches*: those from 32 sources, one in each column of an array."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array, ceil_div, spans
from isodask_stages.native.lanes import LANES

#: The bytes that one row of a batch takes in float64.
BATCH_ROW_BYTES = 8 * LANES


class Batch(NamedTuple):
    #: In rising order. The last batch may have fewer than it has columns.
    sources: Array
    #: The row that `distances` starts at. It goes on to the last.
    first_row: int
    #: The next batch may overwrite it.
    distances: Array

    @property
    def used_columns(self) -> Array:
        return self.distances[:, : len(self.sources)]

    def pick(self, pairs: Array) -> Array:
        """The distances of those pairs that start at one of its sources. The pairs are sorted."""
        sources = self.sources.astype(pairs.dtype)  # Or all the pairs would be converted.
        first, stop = np.searchsorted(pairs[0], (sources[0], sources[-1] + 1))
        own_sources, targets = pairs[:, first:stop]
        return self.distances[targets - self.first_row, np.searchsorted(sources, own_sources)]


def batch_count(sources: int) -> int:
    return ceil_div(sources, LANES)


def whole_batches(sources: int) -> int:
    """That many, rounded down to fill one batch or more."""
    return LANES * max(1, sources // LANES)


def batch_spans(sources: int) -> Iterator[slice]:
    return spans(sources, LANES)


def as_batches(arrays: Iterable[Array], sources: Array, rows: int) -> Iterator[Batch]:
    """The arrays of distances from these sources, each with its own."""
    for span, distances in zip(batch_spans(len(sources)), arrays, strict=True):
        yield Batch(sources[span], rows - len(distances), distances)


def measured_in_groups(
    measure: Callable[[Array, int], Array], width: int, sources: Array, later_only: bool
) -> Iterator[Array]:
    """Each batch's array, from a function that measures `width` sources at once against the rows
    from one on. With `later_only`, an array starts at its first source. Spare columns are zero."""
    for span in spans(len(sources), width):
        group = sources[span]
        top = int(group[0]) if later_only else 0
        found = measure(group, top)
        for columns in batch_spans(len(group)):
            part = found[:, columns]
            if later_only:
                part = part[group[columns.start] - top :]
            distances = np.zeros((len(part), LANES), part.dtype)
            distances[:, : part.shape[1]] = part
            yield distances


def pack_triangle(batches: Iterable[Batch], sources: Array, rows: int, dtype: Any) -> Array:
    """Batches that each start at their first source, one below the other."""
    stops = np.cumsum(rows - sources[::LANES])
    packed = np.empty((stops[-1], LANES), dtype)
    for batch, stop in zip(batches, stops, strict=True):
        packed[stop - len(batch.distances) : stop] = batch.distances
    return packed


def unpack_triangle(packed: Array, sources: Array, rows: int) -> Iterator[Batch]:
    stops = np.cumsum(rows - sources[::LANES])
    return as_batches(np.split(packed, stops[:-1]), sources, rows)


def stack_squares(batches: Iterable[Batch], sources: int, rows: int, dtype: Any) -> Array:
    """batches × rows × 32: the squared distances from so many sources."""
    squares = np.empty((batch_count(sources), rows, LANES), dtype)
    for out, batch in zip(squares, batches, strict=True):
        np.square(batch.distances, out=out)
    return squares


def stacked_times(squares: Array, vectors: Array) -> Array:
    """Some rows of `stack_squares` × vectors that have a row for each source."""
    padded = np.zeros((len(squares) * LANES, vectors.shape[1]), squares.dtype)
    padded[: len(vectors)] = vectors
    return squares.transpose(1, 0, 2).reshape(-1, len(padded)) @ padded
