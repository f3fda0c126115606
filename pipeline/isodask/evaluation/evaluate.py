"""The evaluate stage. A task fits one method to one fold's training rows, through the same steps
as any fit, places the held-out rows without their labels, and predicts their outcome."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.identity import identity_of
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.engine.steps import Step
from isodask.evaluation.candidates import Candidate
from isodask.evaluation.transformers import Transformer
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Chunks, stack
from isodask.inputs.points import GRAM_VALUES, Points
from isodask.inputs.table import Columns
from isodask.models.model import Model
from isodask.models.rules import Supervised
from isodask.recipes.base.sizes import FLOAT64, INT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import INPUT, TrainingData
from isodask.recipes.methods import RECIPES, Fit, fit, points_for
from isodask.recipes.normalize import NORMALIZE
from isodask.recipes.pca import PCA_STAGE
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask.store.catalog import Store
from isodask_stages.arrays import Array, Rows
from isodask_stages.distances.matrix import all_distances
from isodask_stages.evaluate import learners
from isodask_stages.evaluate.folds import assign_folds, grouped_folds, stratified_sample
from isodask_stages.evaluate.learners import Learner
from isodask_stages.metrics import EUCLIDEAN
from isodask_stages.preparation import scaling

_PICTURE_ROWS = 4000
_TEST_ROWS = 1024


def split_rows(fold: int, data: TrainingData, kind: str, seed: int) -> Block:
    """As many of a fold's training rows as the learner takes, and their inner folds."""
    assert data.labels and data.folds
    labels, (folds, copies) = data.labels["codes"], (data.folds[n] for n in ("folds", "copies"))
    rows = np.flatnonzero(data.trains_for(fold))
    sample = rows[stratified_sample(copies[rows], labels[rows], learners.MAX_TRAINING, seed)]
    limit = learners.MAX_TUNING if kind == "svm" else len(sample)
    tuned = stratified_sample(copies[sample], labels[sample], limit, seed)
    groups, inner = data.folds["groups"][sample[tuned]], np.full(len(sample), -1)
    if (count := min(learners.INNER_FOLDS, len(np.unique(groups)))) > 1:
        divide = grouped_folds if data.folds["grouped"] else assign_folds
        inner[tuned] = divide(groups, labels[sample[tuned]], count, seed)
    return {"sample": sample, "inner": inner, "test": np.flatnonzero(folds == fold)}


@dataclass(frozen=True)
class Trial:
    """What every method of an evaluation is tried with."""

    data: TrainingData
    #: Holds the `values` of a continuous outcome.
    target: StepResult | None
    splits: StepResult
    learner: Learner
    store: Store
    budget: Budget

    def runner(self) -> Runner:
        return Runner(self.store, self.budget, Threads(inline=True), keeps_only_results=True)

    def outcome(self) -> Array:
        assert self.data.labels
        return self.target["values"] if self.target else self.data.labels["codes"]

    def rows(self, fold: int, name: str) -> Array:
        return self.splits.read(fold, name)[name]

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
        sample, test = self.rows(fold, "sample"), self.rows(fold, "test")
        placed, inner = as_new(sample), self.rows(fold, "inner")
        predict = self.learner.train(
            placed if among is None else among, placed, self.outcome()[sample], inner
        )
        parts = np.array_split(test, -(-len(test) // _TEST_ROWS))
        return np.concatenate([predict(as_new(part)) for part in parts])

    def predict_from(self, fold: int, coordinates: Array, as_new: Array | None = None) -> Array:
        """From every row's coordinates, and if they differ, from those that it would get if new.
        It is a step of its own, which methods that give the same coordinates share."""
        given = _Coordinates(identity_of((coordinates, as_new)), coordinates, as_new)
        return self.runner()(EVALUATE.once(predict_from_coordinates, fold, self, given))[
            "predicted"
        ]

    def picture(self, fold: int, coordinates: Array, only_held_out: bool) -> dict[str, Array]:
        """Only the first fold is drawn."""
        rows = self.rows(fold, "test")
        if not only_held_out:
            rows = np.concatenate([rows, self.rows(fold, "sample")])
        count = _PICTURE_ROWS if fold == 0 else 0
        shown = np.random.default_rng(0).permutation(rows)[:count]
        return {"picture": coordinates[shown, :2], "picture_rows": shown}


@dataclass(frozen=True)
class _Coordinates:
    identity: str
    own: Array = field(compare=False)
    as_new: Array | None = field(compare=False)


def predict_from_coordinates(fold: int, trial: Trial, given: _Coordinates) -> Block:
    known, scale = given.own[trial.rows(fold, "sample")], np.ones(1)
    if trial.learner.kind == "svm":
        scale = scaling.shift_and_scale(scaling.moments(known, np.ones(len(known))), "standard")[1]
    known, placed = known * scale, given.own if given.as_new is None else given.as_new
    among = None if given.as_new is None else all_distances(known, known, 2)
    predicted = trial.predict(
        fold, lambda rows: all_distances(placed[rows] * scale, known, 2), among
    )
    return {"predicted": predicted}


def _pieces(chunks: Chunks, rows: Array) -> Iterator[tuple[Array, Rows]]:
    for number, within in chunks.shape.by_chunk(rows):
        yield chunks.shape.span(number).start + within, chunks[number][within]


def _embed(fold: int, trial: Trial, settings: Settings) -> tuple[Fit, Model, Array]:
    """Fit to all folds but one, and place that fold's rows without their labels."""
    fitted = fit(trial.runner(), replace(trial.data, held_out=fold), settings)
    model = replace(Model.of(fitted, settings, Columns(0)), index=fitted.stored_points.index)
    coordinates = model.embedding.coordinates[model.embedding.vertices]
    model.place(_pieces(trial.data.chunks, trial.rows(fold, "test")), coordinates, CellNames())
    return fitted, model, coordinates


def picture_held_out(trial: Trial, settings: Settings) -> Block:
    return trial.picture(0, _embed(0, trial, settings)[2], only_held_out=True)


def score_method(fold: int, trial: Trial, settings: Settings, dims: tuple[int, ...]) -> Block:
    """`settings.dims` is what is embedded. Each of `dims` predicts from its first columns, as far
    as float64 resolves them."""
    fitted, model, coordinates = _embed(fold, trial, settings)
    found, as_new = fitted.found(), None
    if isinstance(model.rule, Supervised):
        assert trial.data.folds
        as_new, sample = coordinates.copy(), trial.rows(fold, "sample")
        groups = trial.data.folds["groups"][model.vertex_rows]
        vertices = model.embedding.vertices[sample]
        as_new[sample] = model.rule.left_out(model.training_map(), vertices, groups)
    resolved = np.count_nonzero(found["eigenvalues"]) if found.get("out_of_range") else max(dims)
    predictions = {
        f"d{d}": trial.predict_from(
            fold, coordinates[:, :d], None if as_new is None else as_new[:, :d]
        )
        for d in dims
        if d <= resolved
    }
    picture = trial.picture(fold, coordinates, settings.algorithm.supervised)
    return {**predictions, **picture, "cumulative": found.get("cumulative", [])}


def score_transformer(
    fold: int, trial: Trial, settings: Settings, dims: tuple[int, ...], transformer: Transformer
) -> Block:
    """The same for another library's method, which gets the rows in memory."""
    points, test = trial.points(fold, settings), trial.rows(fold, "test")
    training = np.flatnonzero(trial.data.trains_for(fold))
    known, new = (
        stack([points.take(rows[t]) for t in points.tiles_of(rows)]) for rows in (training, test)
    )
    given = known, trial.outcome()[training], new

    @lru_cache(maxsize=2)
    def embedded(d: int) -> Array:
        found = transformer.coordinates(*given, d, settings)
        coordinates = np.zeros((points.size, found.shape[1]))
        coordinates[np.r_[training, test]] = found
        return coordinates

    nested = transformer.baseline and transformer.baseline.is_nested
    block, shown = {}, min(dims, key=lambda d: (d < 2, d))
    for d in dims:
        coordinates = embedded(max(dims))[:, :d] if nested else embedded(d)
        block[f"d{d}"] = trial.predict_from(fold, coordinates)
        if d == shown:  # An estimator of the user's may have used the labels.
            block |= trial.picture(fold, coordinates, only_held_out=not transformer.baseline)
    return {**block, "width": coordinates.shape[1]}


def score_features(fold: int, trial: Trial, settings: Settings) -> Block:
    """The baseline: the same learner on all the features."""
    points, sample = trial.points(fold, settings), trial.rows(fold, "sample")
    return {"d0": trial.predict(fold, lambda rows: points.distances(rows, sample) ** 2, None)}


def begin_trial(
    run: Runner, data: TrainingData, target: StepResult | None, learner: Learner, seed: int
) -> Trial:
    assert data.folds
    splits = run(INPUT.each(data.folds["count"], split_rows, data, learner.kind, seed))
    budget = replace(run.budget, size=run.budget.size / run.workers_for(EVALUATE.name))
    return Trial(data, target, splits, learner, run.store, budget)


def candidate_step(trial: Trial, candidate: Candidate) -> Step:
    (settings, dims, transformer), folds = candidate, trial.splits.blocks
    if transformer:
        return EVALUATE.each(folds, score_transformer, trial, settings, dims, transformer)
    return EVALUATE.each(folds, score_method, trial, settings, dims)


def baseline_step(trial: Trial, settings: Settings) -> Step:
    # An SVM always gets standardised columns, whether they are coordinates or features.
    scale = "standard" if trial.learner.kind == "svm" else settings.scale
    has_holes = settings.distance.allows_nan and settings.missing == "error"
    plain = Settings(
        method="pca",
        scale=scale,
        normalize=settings.normalize,
        missing="median" if has_holes else settings.missing,
    )
    return EVALUATE.each(trial.splits.blocks, score_features, trial, plain)


def _cost(sizes: Sizes) -> Cost:
    """Of the learner. `Study` adds the fits."""
    sample = min(sizes.n, learners.MAX_TRAINING)
    # Distances among the sample and to it, both scaled, the kernel, and libsvm's cache.
    matrices = 6.5 * FLOAT64 * sample**2
    features = 3 * FLOAT64 * min(sample * sizes.shape.row_values, GRAM_VALUES)
    labels_folds_and_coordinates = 12 * INT64 * sizes.shape.rows
    return Cost(matrices + features + labels_folds_and_coordinates)


#: Its tasks run the other stages, so their versions are part of its own.
_INNER_VERSIONS = [stage.version for recipe in RECIPES.values() for stage in recipe.stages]
EVALUATE = Stage(
    "evaluate", [5, INPUT.version, NORMALIZE.version, PCA_STAGE.version, *_INNER_VERSIONS], _cost
)
