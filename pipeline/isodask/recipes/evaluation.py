"""The evaluate stage. A task fits one method to one fold's training rows, through the same steps
as any fit, places the held-out rows without their labels, and scores a classifier on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from isodask.checks import Places
from isodask.chunks import Chunks
from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.engine.steps import Step, each, once
from isodask.model import Model
from isodask.points import Points
from isodask.recipes.methods import fit
from isodask.recipes.prepare import Data, fingerprint_chunk, prepare, select_rows
from isodask.settings import SUPERVISED, Evaluation, Settings
from isodask.store.blocks import Block, Stored
from isodask.store.catalog import Store
from isodask.table import Columns
from isodask_stages import evaluate, scaling
from isodask_stages.arrays import Array, Rows
from isodask_stages.distances import all_distances
from isodask_stages.errors import InputError
from isodask_stages.rows import Fingerprints, distinct

_PICTURE_ROWS = 4000
_TEST_ROWS = 1024


def deal_folds(prints: Stored, selected: Stored, folds: int, seed: int) -> Block:
    rows, labels = selected["rows"], selected["labels"]
    groups = distinct(Fingerprints(prints["sums"][rows], prints["hashes"][rows])).vertices
    if groups.max() + 1 < 2 * folds:
        raise InputError(
            f"{groups.max() + 1} distinct rows are too few for {folds} folds. Lower --folds."
        )
    block = {name: np.full(len(selected["vertices"]), -1, np.int32) for name in ("folds", "groups")}
    block["folds"][rows] = evaluate.assign_folds(groups, labels, folds, seed)
    block["groups"][rows] = groups
    return block


def with_folds(run: Runner, data: Data, settings: Settings, evaluation: Evaluation) -> Data:
    selected = run(once("input", select_rows, data, settings.missing == "drop"))
    prints = run(each("input", data.chunks.shape.chunks, fingerprint_chunk, data.chunks, None))
    folds = run(once("input", deal_folds, prints, selected, evaluation.folds, settings.seed))
    return replace(data, folds=folds)


@dataclass(frozen=True)
class _Split:
    """Row numbers. `sample` is as many of the training rows as the classifier takes."""

    labels: Array
    groups: Array
    sample: Array
    test: Array

    @classmethod
    def of(cls, data: Data, fold: int, seed: int) -> "_Split":
        assert data.labels and data.folds
        labels, folds, groups = data.labels["codes"], data.folds["folds"], data.folds["groups"]
        rows = np.flatnonzero((folds != fold) & (folds >= 0))
        sample = evaluate.stratified_sample(groups[rows], labels[rows], evaluate.MAX_TRAINING, seed)
        return cls(labels, groups, rows[sample], np.flatnonzero(folds == fold))

    def accuracy(
        self, among: Array, as_new: Callable[[Array], Array], classifier: str, seed: int
    ) -> float:
        """`among` has the sample's squared distances. `as_new` gives those to the sample from
        where some rows are placed without their labels."""
        known = self.labels[self.sample], self.groups[self.sample]
        predict = evaluate.train(classifier, among, as_new(self.sample), *known, seed)
        parts = np.array_split(self.test, -(-len(self.test) // _TEST_ROWS))
        right = sum((predict(as_new(part)) == self.labels[part]).sum() for part in parts)
        return float(right / len(self.test))


def _pieces(chunks: Chunks, rows: Array) -> Iterator[tuple[Array, Rows]]:
    numbers, within = np.divmod(rows, chunks.shape.step)
    for number in np.unique(numbers).tolist():
        yield rows[numbers == number], chunks[number][within[numbers == number]]


def score_method(
    fold: int,
    data: Data,
    settings: Settings,
    dims: tuple[int, ...],
    classifier: str,
    store: Store,
    budget: Budget,
) -> Block:
    split = _Split.of(data, fold, settings.seed)
    fitted = fit(
        Runner(store, budget, Threads(inline=True)), replace(data, held_out=fold), settings
    )
    model = Model.of(fitted, settings, Columns(0))
    vertices = model.state["vertices"]
    coordinates = model.state["coordinates"][vertices]
    model.place(_pieces(data.chunks, split.test), coordinates, Places())
    known, as_new = coordinates[split.sample], coordinates.copy()
    if model.rule == "supervised":
        as_new[split.sample] = model.placer.left_out(vertices[split.sample])
    if classifier == "svm":
        scale = scaling.shift_and_scale(scaling.moments(known, np.ones(len(known))), "standard")[1]
        known, as_new = known * scale, as_new * scale

    def accuracy(d: int) -> float:
        def squares(rows: Array) -> Array:
            return all_distances(as_new[rows, :d], known[:, :d], 2)

        among = all_distances(known[:, :d], known[:, :d], 2)
        return split.accuracy(among, squares, classifier, settings.seed)

    found = fitted.found()
    resolved = np.count_nonzero(found["eigenvalues"]) if found.get("out_of_range") else max(dims)
    shown = split.test if settings.method in SUPERVISED else np.r_[split.test, split.sample]
    shown = np.random.default_rng(settings.seed).permutation(shown)[:_PICTURE_ROWS]
    return {
        "accuracies": [accuracy(d) if d <= resolved else None for d in dims],
        "picture": coordinates[shown, :2],
        "picture_labels": split.labels[shown],
        "cumulative": found.get("cumulative", []),
    }


def score_features(
    fold: int, data: Data, settings: Settings, classifier: str, store: Store, budget: Budget
) -> Block:
    """The baseline: the same classifier on all the features."""
    split = _Split.of(data, fold, settings.seed)
    training = replace(data, labels=None, held_out=fold)
    preparation = prepare(
        Runner(store, budget, Threads(inline=True)), training, settings, merge=False
    ).preparation()
    points = Points(data.chunks, np.arange(data.chunks.shape.rows), preparation, "euclidean")

    def squares(rows: Array) -> Array:
        return points.distances(rows, split.sample) ** 2

    return {
        "accuracies": [split.accuracy(squares(split.sample), squares, classifier, settings.seed)]
    }


def method_step(
    run: Runner, data: Data, settings: Settings, dims: tuple[int, ...], evaluation: Evaluation
) -> Step:
    """`settings.dims` is what is embedded; each of `dims` is scored on its first columns."""
    where = (
        evaluation.classifier,
        run.store,
        Budget(run.budget.size / run.workers.get("evaluate", 1)),
    )
    return each("evaluate", evaluation.folds, score_method, data, settings, dims, *where)


def baseline_step(run: Runner, data: Data, settings: Settings, evaluation: Evaluation) -> Step:
    # An SVM always gets standardised columns, whether they are coordinates or features.
    scale = "standard" if evaluation.classifier == "svm" else settings.scale
    plain = Settings(method="pca", scale=scale, missing=settings.missing, seed=settings.seed)
    where = evaluation.classifier, run.store, run.budget
    return each("evaluate", evaluation.folds, score_features, data, plain, *where)
