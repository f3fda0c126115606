"""What every method of an evaluation is tried with: the folds' rows, and the learner."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.inputs.points import Points
from isodask.recipes.input.training import ForEachRow, TrainingData
from isodask.recipes.methods import points_for
from isodask.settings.groups import Settings
from isodask.store.catalog import Store
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div
from isodask_stages.evaluate import learners
from isodask_stages.evaluate.folds import assign_folds, grouped_folds, stratified_sample
from isodask_stages.evaluate.learners import Learner
from isodask_stages.metrics import EUCLIDEAN

_PICTURE_ROWS = 4000
_TEST_ROWS = 1024


class Split(NamedTuple):
    """The rows of one fold."""

    #: As many of its training rows as the learner takes, and the inner fold of each, or −1.
    sample: Array
    inner: Array
    test: Array


def split_rows(fold: int, data: TrainingData, kind: str, seed: int) -> Split:
    labels = data.codes()
    copies = data.row_folds.copies
    rows = np.flatnonzero(data.trains_for(fold))
    sample = rows[stratified_sample(copies[rows], labels[rows], learners.MAX_TRAINING, seed)]

    if kind == "svm":
        limit = learners.MAX_TUNING
    else:
        limit = len(sample)
    tuned = stratified_sample(copies[sample], labels[sample], limit, seed)
    groups = data.row_folds.groups[sample[tuned]]
    count = min(learners.INNER_FOLDS, len(np.unique(groups)))
    inner = np.full(len(sample), -1)
    if count > 1 and data.row_folds.is_grouped:
        inner[tuned] = grouped_folds(groups, labels[sample[tuned]], count, seed)
    elif count > 1:
        inner[tuned] = assign_folds(groups, labels[sample[tuned]], count, seed)
    return Split(sample, inner, test=np.flatnonzero(data.row_folds.folds == fold))


class ShownRows(NamedTuple):
    """For a picture."""

    rows: Array
    coordinates: Array


@dataclass(frozen=True)
class Trial:
    data: TrainingData
    #: A continuous outcome.
    target: StepResult[ForEachRow] | None
    splits: StepResult[Split]
    learner: Learner
    store: Store
    budget: Budget

    def runner(self) -> Runner:
        return Runner(self.store, self.budget, Threads(inline=True), keeps_only_results=True)

    def outcome(self) -> Array:
        if self.target:
            return self.target.read.values
        return self.data.codes()

    def points(self, fold: int, settings: Settings) -> Points:
        """All rows, prepared as the fold's training rows say."""
        training = replace(self.data, labels=None, held_out=fold)
        plain = replace(settings, metric=Settings.metric, p=Settings.p, metric_params=None)
        preparation = points_for(self.runner(), training, plain, merge=False).preparation()
        chunks = self.data.chunks
        return Points(chunks, np.arange(chunks.shape.rows), preparation, EUCLIDEAN)

    def predict(self, fold: int, as_new: Callable[[Array], Array], among: Array | None) -> Array:
        """For the fold's rows. `as_new` gives the squared distances to the sample from where some
        rows are placed without their labels. `among` has those within the sample, if they
        differ."""
        split = self.splits.load(fold)
        placed = as_new(split.sample)
        if among is None:
            among = placed
        predict = self.learner.train(among, placed, self.outcome()[split.sample], split.inner)
        parts = np.array_split(split.test, ceil_div(len(split.test), _TEST_ROWS))
        return np.concatenate([predict(as_new(part)) for part in parts])

    def picture(self, fold: int, coordinates: Array, only_held_out: bool) -> ShownRows:
        """Only the first fold is drawn."""
        split = self.splits.block(fold)
        rows = split.test
        if not only_held_out:
            rows = np.concatenate([rows, split.sample])
        count = _PICTURE_ROWS if fold == 0 else 0
        shown = np.random.default_rng(0).permutation(rows)[:count]
        return ShownRows(shown, coordinates[shown, :2])
