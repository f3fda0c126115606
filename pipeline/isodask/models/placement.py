"""One thread's placing of some new rows with a model."""

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from isodask.inputs.checks import CellNames
from isodask.models.model import Model
from isodask.models.novelty import LISTED_FOR_NOVELTY, Gauge
from isodask_stages.arrays import Array, Rows, spans
from isodask_stages.errors import RowError
from isodask_stages.preparation.duplicates import fingerprint

#: Rows as they were read, each part with its rows' numbers.
Pieces = Iterable[tuple[Array, Rows]]


class Placement:
    """Fills in the rows' `coordinates`, and their `isolations` if it is given an array for those.
    Both arrays begin at the row `start`."""

    def __init__(
        self, model: Model, coordinates: Array, isolations: Array | None = None, start: int = 0
    ) -> None:
        self.model = model
        self.coordinates = coordinates
        self.isolations = isolations
        self.start = start
        self._training = model.training_map()
        if isolations is not None:
            self._training.fewest_listed = LISTED_FOR_NOVELTY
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
            self.coordinates[np.concatenate(self._unseen) - self.start] = np.vstack(placed)

    def _unseen_tiles(self, pieces: Pieces) -> Iterator[Rows]:
        for all_numbers, all_raw in pieces:
            for span in spans(len(all_numbers), self._training.searcher.batch):
                numbers, raw = self._without_copies(all_numbers[span], all_raw[span])
                if len(numbers):
                    self._unseen.append(numbers)
                    rows = self._take_up(numbers, raw)
                    yield rows
                    self._measure(rows)  # After the rule, whose search then serves this too.

    def _without_copies(self, numbers: Array, raw: Rows) -> tuple[Array, Rows]:
        """A row that is identical to a training row gets that row's coordinates at once."""
        model = self.model
        if not model.lookup:
            return numbers, raw
        copied = model.lookup.find(fingerprint(model.preparation.filled(raw)).hashes)
        is_copy = copied >= 0
        copies = numbers[is_copy]
        self.coordinates[copies - self.start] = model.embedding.coordinates[copied[is_copy]]
        if len(copies) and self.isolations is not None:
            self._measure(self._take_up(copies, raw[is_copy]))
        return numbers[~is_copy], raw[~is_copy]

    def _take_up(self, numbers: Array, raw: Rows) -> Rows:
        """Prepare these rows. An error from now on is about one of them."""
        self._in_hand = numbers
        return self.model.preparation.apply(raw, self.model.settings.distance)

    def _measure(self, rows: Rows) -> None:
        if self.isolations is not None:
            self.isolations[self._in_hand - self.start] = self._gauge.isolations(rows)
