"""What the input stage learns of the training rows, as its steps hold it."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from isodask.inputs.chunks import Chunks
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array, Rows, looked_up, spans
from isodask_stages.graph import places_in
from isodask_stages.preparation.scaling import Preparation


class Vertices(NamedTuple):
    #: For each vertex: its row of the input, and how many rows it stands for.
    rows: Array
    counts: Array
    #: For each row of the input: its vertex, or −1 if it is not in use.
    of_rows: Array
    #: How many vertices there are, and how many rows are in use.
    size: int
    used: int
    #: Each vertex's class, if there are labels.
    labels: Array = NOTHING
    #: Each vertex's hash, if identical rows were looked for.
    hashes: Array = NOTHING

    @classmethod
    def of(cls, used: Array) -> "Vertices":
        """From whether each row is in use. Each that is becomes a vertex of its own."""
        rows = np.flatnonzero(used)
        of_rows = places_in(rows, len(used))
        return cls(rows, np.ones(len(rows), np.int32), of_rows, len(rows), len(rows))

    def per_row(self, values: Array) -> Array:
        """From a value for each vertex to one for each row. A row that is not in use gets NaN."""
        return looked_up(values, self.of_rows, np.nan)

    def only(self, kept: Array) -> "Vertices":
        """These vertices, numbered by their position in `kept`."""
        of_rows = looked_up(places_in(kept, self.size), self.of_rows, -1)
        counts = self.counts[kept]
        labels = self.labels[kept] if len(self.labels) else NOTHING
        return Vertices(self.rows[kept], counts, of_rows, len(kept), int(counts.sum()), labels)


class Medians(NamedTuple):
    """For each column. They fill its missing cells."""

    fill: Array
    cells_filled: int


class Normalization(NamedTuple):
    how: str
    #: For each row of the input, as from `row_sizes`.
    sizes: Array
    #: As in `Preparation`.
    row_total: float = 1.0
    zero_share: float = 1.0


class ColumnScaling(NamedTuple):
    shift: Array
    scale: Array


class Projection(NamedTuple):
    """On the leading principal axes, which hold this share of the variance."""

    mean: Array
    axes: Array
    share: float


def filling(medians: StepResult[Medians] | None) -> Preparation:
    """The preparation that only fills missing cells."""
    if medians is None:
        return Preparation()
    return Preparation(fill=medians.read.fill)


def filled_tiles(chunks: Chunks, chunk: int, medians: StepResult[Medians] | None) -> Iterator[Rows]:
    """All rows of a chunk in float64, a tile at a time."""
    preparation = filling(medians)
    raw = chunks[chunk]
    for tile in spans(raw.shape[0], chunks.shape.tile):
        yield preparation.filled(raw[tile])
