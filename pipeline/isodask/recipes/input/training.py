"""What a method is fitted to: the stored input, with its labels and its folds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.inputs.chunks import Chunks
from isodask.store.results import StepResult
from isodask_stages.arrays import Array


class ForEachRow(NamedTuple):
    """A number for each row of the input, such as its class, its group or its outcome."""

    values: Array


class RowFolds(NamedTuple):
    """For each row. All are −1 for a row that takes no part."""

    folds: Array
    #: Any other fold that it lies too close beside.
    beside: Array
    #: The group that shares its inner fold too.
    groups: Array
    #: Its number among the distinct rows.
    copies: Array
    fold_count: int
    is_grouped: bool
    #: Whether the folds are blocks of rows, and each class was cut by itself.
    is_by_class: bool


@dataclass(frozen=True)
class TrainingData:
    """All rows, or those outside one fold."""

    chunks: Chunks
    #: Each row's class number, or −1.
    labels: StepResult[ForEachRow] | None = None
    folds: StepResult[RowFolds] | None = None
    held_out: int | None = None

    def codes(self) -> Array:
        assert self.labels
        return self.labels.read.values

    @property
    def row_folds(self) -> RowFolds:
        """Each field is read when it is asked for."""
        assert self.folds
        return self.folds.read

    def trains_for(self, fold: int) -> Array:
        """Whether each row is among that fold's training rows."""
        rows = self.row_folds
        return ~np.isin(rows.folds, (-1, fold)) & (rows.beside != fold)
