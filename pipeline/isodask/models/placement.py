"""One thread's placing of some new rows with a model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isodask.inputs.checks import CellNames
from isodask.models.model import Model
from isodask.models.novelty import LISTED_FOR_NOVELTY, Gauge
from isodask.models.pseudotime import Clock
from isodask_stages.arrays import Array, Rows, spans
from isodask_stages.errors import RowError
from isodask_stages.preparation.duplicates import fingerprint

#: Rows as they were read, each part with its rows' numbers.
Pieces = Iterable[tuple[Array, Rows]]


@dataclass(frozen=True)
class Asked:
    """What to find for new rows, beside their coordinates."""

    novelty: bool = False
    #: The training row to measure a pseudotime from.
    root: int | None = None


class PlacedRows(NamedTuple):
    """NaN for a row that was dropped, and for what was not asked."""

    coordinates: Array
    #: For their novelty.
    isolations: Array
    pseudotimes: Array

    @classmethod
    def blank(cls, count: int, dims: int) -> "PlacedRows":
        return cls(np.full((count, dims), np.nan), *np.full((2, count), np.nan))


class Placement:
    """Fills in `out`, which begins at the row `start`."""

    def __init__(self, model: Model, out: PlacedRows, asked: Asked, start: int = 0) -> None:
        self.model = model
        self.out = out
        self.asked = asked
        self.start = start
        self._training = model.training_map()
        if asked.novelty:
            self._training.fewest_listed = LISTED_FOR_NOVELTY
        self._clock = None if asked.root is None else Clock(model, asked.root)
        #: The numbers of the rows that went to the rule, and of those that are being worked on.
        self._unseen: list[Array] = []
        self._in_hand = np.empty(0, int)

    @cached_property
    def _gauge(self) -> Gauge:
        return Gauge.of(self._training, self.model.rule, self.model.sample)

    def place(self, pieces: Pieces, cell_names: CellNames) -> None:
        try:
            placed = list(self.model.rule.place(self._training, self._unseen_tiles(pieces)))
        except RowError as error:
            raise error.naming(cell_names.row(int(self._in_hand[error.position]))) from None
        if placed:
            self.out.coordinates[np.concatenate(self._unseen) - self.start] = np.vstack(placed)

    def _unseen_tiles(self, pieces: Pieces) -> Iterator[Rows]:
        for all_numbers, all_raw in pieces:
            for span in spans(len(all_numbers), self._training.searcher.batch):
                numbers, raw = self._without_copies(all_numbers[span], all_raw[span])
                if len(numbers):
                    self._unseen.append(numbers)
                    rows = self._take_up(numbers, raw)
                    yield rows
                    self._measure(rows)  # After the rule, whose search then serves these too.
                    if self._clock:
                        times = self._clock.of_new_rows(self._training, rows)
                        self.out.pseudotimes[numbers - self.start] = times

    def _without_copies(self, numbers: Array, raw: Rows) -> tuple[Array, Rows]:
        """A row that is identical to a training row gets that row's coordinates at once."""
        model = self.model
        if not model.lookup:
            return numbers, raw
        copied = model.lookup.find(fingerprint(model.preparation.filled(raw)).hashes)
        is_copy = copied >= 0
        copies = numbers[is_copy]
        originals = copied[is_copy]
        self.out.coordinates[copies - self.start] = model.embedding.coordinates[originals]
        if self._clock:
            self.out.pseudotimes[copies - self.start] = self._clock.of_vertices[originals]
        if len(copies) and self.asked.novelty:
            self._measure(self._take_up(copies, raw[is_copy]))
        return numbers[~is_copy], raw[~is_copy]

    def _take_up(self, numbers: Array, raw: Rows) -> Rows:
        """Prepare these rows. An error from now on is about one of them."""
        self._in_hand = numbers
        return self.model.preparation.apply(raw, self.model.settings.distance)

    def _measure(self, rows: Rows) -> None:
        if self.asked.novelty:
            self.out.isolations[self._in_hand - self.start] = self._gauge.isolations(rows)
