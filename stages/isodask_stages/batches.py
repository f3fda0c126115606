"""Distances come in *batches*: those from 32 sources, one in each column of an array."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array, ceil_div, spans
from isodask_stages.native.lanes import LANES

#: The bytes that one row of a batch takes in float64.
BATCH_ROW_BYTES = 8 * LANES
#: BLAS is slow on one batch, so several are squared side by side, in as many rows as stay in cache.
SQUARED_BATCHES, _SQUARED_ROWS = 8, 1024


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


def stack_batches(batches: Iterable[Batch], sources: int, rows: int, dtype: Any) -> Array:
    """batches × rows × 32: the distances from so many sources."""
    stack = np.empty((batch_count(sources), rows, LANES), dtype)
    for out, batch in zip(stack, batches, strict=True):
        out[:] = batch.distances
    return stack


def squares_times(stacks: Iterable[tuple[Array, Array]], out: Array) -> None:
    """Add to `out` the squares of some rows of each of `stack_batches`, times vectors that have a
    row for each of its sources."""
    batches = _batches_with_vectors(stacks)
    while group := list(itertools.islice(batches, SQUARED_BATCHES)):
        factor = np.zeros((len(group) * LANES, out.shape[1]), out.dtype)
        for number, (_, vectors) in enumerate(group):
            factor[number * LANES :][: len(vectors)] = vectors
        used_columns = _used_columns(factor)

        for rows in spans(len(out), _SQUARED_ROWS):
            squares = np.hstack([distances[rows] for distances, _ in group], dtype=out.dtype)
            np.square(squares, out=squares)
            for columns in used_columns:
                out[rows, columns] += squares @ factor[:, columns]


def _used_columns(matrix: Array) -> list[slice]:
    """The runs of those that are not all zero."""
    ends = np.flatnonzero(np.diff(matrix.any(axis=0), prepend=False, append=False))
    return [slice(start, stop) for start, stop in ends.reshape(-1, 2)]


def _batches_with_vectors(stacks: Iterable[tuple[Array, Array]]) -> Iterator[tuple[Array, Array]]:
    for stack, vectors in stacks:
        for distances, span in zip(stack, batch_spans(len(vectors)), strict=True):
            yield distances, vectors[span]
