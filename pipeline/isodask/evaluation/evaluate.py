"""The evaluate stage. A task fits one method to one fold's training rows, through the same steps
as any fit, places the held-out rows without their labels, and scores a classifier on them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.engine.steps import Step
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Chunks
from isodask.inputs.points import GRAM_VALUES, Points
from isodask.inputs.table import Columns
from isodask.models.model import Model
from isodask.recipes.methods import RECIPES, fit
from isodask.recipes.prepare import INPUT, TrainingData, fingerprint_chunk, prepare, select_rows
from isodask.recipes.sizes import FLOAT64, INT64, Sizes
from isodask.recipes.stage import Cost, Stage
from isodask.settings.groups import Evaluation, Settings
from isodask.store.blocks import Block, StepResult
from isodask.store.catalog import Store
from isodask_stages import evaluate
from isodask_stages.arrays import Array, Rows
from isodask_stages.distances.matrix import all_distances
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import EUCLIDEAN
from isodask_stages.preparation import scaling
from isodask_stages.preparation.duplicates import Fingerprints, distinct

_PICTURE_ROWS = 4000
_TEST_ROWS = 1024


def make_folds(prints: StepResult, selected: StepResult, folds: int, seed: int) -> Block:
    """Each row's fold, and its group of identical rows. Both are -1 for a row that takes no
    part."""
    rows, labels = selected["rows"], selected["labels"]
    groups = distinct(Fingerprints(prints["sums"][rows], prints["hashes"][rows])).vertices
    if groups.max() + 1 < 2 * folds:
        raise InputError(
            f"{groups.max() + 1} distinct rows are too few for {folds} folds. Lower {opt.folds}."
        )
    block = {name: np.full(len(selected["vertices"]), -1, np.int32) for name in ("folds", "groups")}
    block["folds"][rows] = evaluate.assign_folds(groups, labels, folds, seed)
    block["groups"][rows] = groups
    return block


def with_folds(
    run: Runner, data: TrainingData, settings: Settings, evaluation: Evaluation
) -> TrainingData:
    selected = run(INPUT.once(select_rows, data, settings.missing == "drop"))
    prints = run(INPUT.each(data.chunks.shape.chunks, fingerprint_chunk, data.chunks, None))
    folds = run(INPUT.once(make_folds, prints, selected, evaluation.folds, settings.seed))
    return replace(data, folds=folds)


@dataclass(frozen=True)
class _Split:
    """Row numbers. `sample` is as many of the training rows as the classifier takes."""

    labels: Array
    groups: Array
    sample: Array
    test: Array

    @classmethod
    def of(cls, data: TrainingData, fold: int, seed: int) -> "_Split":
        assert data.labels and data.folds
        labels, folds, groups = data.labels["codes"], data.folds["folds"], data.folds["groups"]
        rows = np.flatnonzero((folds != fold) & (folds >= 0))
        sample = evaluate.stratified_sample(groups[rows], labels[rows], evaluate.MAX_TRAINING, seed)
        return cls(labels, groups, rows[sample], np.flatnonzero(folds == fold))

    def accuracy(
        self, as_new: Callable[[Array], Array], among: Array | None, classifier: str, seed: int
    ) -> float:
        """`as_new` gives the squared distances to the sample from where some rows are placed
        without their labels. `among` has those within the sample, if they are not the same."""
        known, placed = (self.labels[self.sample], self.groups[self.sample]), as_new(self.sample)
        predict = evaluate.train(
            classifier, placed if among is None else among, placed, *known, seed
        )
        parts = np.array_split(self.test, -(-len(self.test) // _TEST_ROWS))
        right = sum((predict(as_new(part)) == self.labels[part]).sum() for part in parts)
        return float(right / len(self.test))


def _pieces(chunks: Chunks, rows: Array) -> Iterator[tuple[Array, Rows]]:
    for number, within in chunks.shape.by_chunk(rows):
        yield chunks.shape.span(number).start + within, chunks[number][within]


def score_method(
    fold: int,
    data: TrainingData,
    settings: Settings,
    dims: tuple[int, ...],
    classifier: str,
    store: Store,
    budget: Budget,
) -> Block:
    """Fit to all folds but one, place that fold's rows without their labels, and score the
    classifier on them at each of `dims`."""
    split = _Split.of(data, fold, settings.seed)
    fitted = fit(
        Runner(store, budget, Threads(inline=True)), replace(data, held_out=fold), settings
    )
    model = replace(Model.of(fitted, settings, Columns(0)), index=fitted.stored_points.index)
    vertices = model.state["vertices"]
    coordinates = model.state["coordinates"][vertices]
    model.place(_pieces(data.chunks, split.test), coordinates, CellNames())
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
        return split.accuracy(squares, among, classifier, settings.seed)

    found = fitted.found()
    resolved = np.count_nonzero(found["eigenvalues"]) if found.get("out_of_range") else max(dims)
    shown = split.test if settings.algorithm.supervised else np.r_[split.test, split.sample]
    shown = np.random.default_rng(settings.seed).permutation(shown)[:_PICTURE_ROWS]
    return {
        "accuracies": [accuracy(d) if d <= resolved else None for d in dims],
        "picture": coordinates[shown, :2],
        "picture_labels": split.labels[shown],
        "cumulative": found.get("cumulative", []),
    }


def score_features(
    fold: int, data: TrainingData, settings: Settings, classifier: str, store: Store, budget: Budget
) -> Block:
    """The baseline: the same classifier on all the features."""
    split = _Split.of(data, fold, settings.seed)
    training = replace(data, labels=None, held_out=fold)
    preparation = prepare(
        Runner(store, budget, Threads(inline=True)), training, settings, merge=False
    ).preparation()
    points = Points(data.chunks, np.arange(data.chunks.shape.rows), preparation, EUCLIDEAN)

    def squares(rows: Array) -> Array:
        return points.distances(rows, split.sample) ** 2

    return {"accuracies": [split.accuracy(squares, None, classifier, settings.seed)]}


def method_step(
    run: Runner,
    data: TrainingData,
    settings: Settings,
    dims: tuple[int, ...],
    evaluation: Evaluation,
) -> Step:
    """`settings.dims` is what is embedded; each of `dims` is scored on its first columns."""
    where = (
        evaluation.classifier,
        run.store,
        Budget(run.budget.size / run.workers_for(EVALUATE.name)),
    )
    return EVALUATE.each(evaluation.folds, score_method, data, settings, dims, *where)


def baseline_step(
    run: Runner, data: TrainingData, settings: Settings, evaluation: Evaluation
) -> Step:
    # An SVM always gets standardised columns, whether they are coordinates or features.
    scale = "standard" if evaluation.classifier == "svm" else settings.scale
    plain = Settings(method="pca", scale=scale, missing=settings.missing, seed=settings.seed)
    where = evaluation.classifier, run.store, run.budget
    return EVALUATE.each(evaluation.folds, score_features, data, plain, *where)


def _cost(sizes: Sizes) -> Cost:
    """Of the classifier. `Study` adds the fits."""
    sample = min(sizes.n, evaluate.MAX_TRAINING)
    # Distances among the sample and to it, both scaled, the kernel, and libsvm's cache.
    matrices = 6.5 * FLOAT64 * sample**2
    features = 3 * FLOAT64 * min(sample * sizes.shape.row_values, GRAM_VALUES)
    labels_folds_and_coordinates = 12 * INT64 * sizes.shape.rows
    return Cost(matrices + features + labels_folds_and_coordinates)


#: Its tasks run the other stages, so their versions are part of its own.
_INNER_VERSIONS = [stage.version for recipe in RECIPES.values() for stage in recipe.stages]
EVALUATE = Stage("evaluate", [2, INPUT.version, *_INNER_VERSIONS], _cost)
