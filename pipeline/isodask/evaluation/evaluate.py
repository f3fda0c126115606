"""The evaluate stage. A task fits one method to one fold's training rows, through the same steps
as any fit, places the held-out rows without their labels, and predicts their outcome."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.identity import identity_of
from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.evaluation.candidates import Candidate
from isodask.evaluation.transformers import Transformer
from isodask.evaluation.trial import ShownRows, Trial, split_rows
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Chunks
from isodask.inputs.points import GRAM_VALUES
from isodask.inputs.table import Columns
from isodask.models.model import Model
from isodask.models.placement import Asked, PlacedRows, Placement
from isodask.models.rules.local import Supervised
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.input.prepare import INPUT
from isodask.recipes.input.training import ForEachRow, TrainingData
from isodask.recipes.layout import package_version
from isodask.recipes.methods import RECIPE_VERSIONS, fit
from isodask.recipes.normalize import NORMALIZE
from isodask.recipes.pca import PCA_STAGE
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, Rows
from isodask_stages.distances.matrix import all_distances
from isodask_stages.evaluate import learners
from isodask_stages.evaluate.learners import Learner
from isodask_stages.preparation import scaling


class FoldPredictions(NamedTuple):
    #: For the held-out rows, from each number of dimensions that float64 resolves.
    by_dims: list[Array]
    picture: ShownRows | None = None
    #: The dimensions of the last map.
    width: int = 0
    cumulative_shares: Sequence[float] = ()


class Predicted(NamedTuple):
    outcomes: Array


class _Map(NamedTuple):
    """Of all rows, from a fit to one fold's training rows."""

    coordinates: Array
    #: Where the training rows would go if they were new, if that differs.
    as_new: Array | None = None
    #: The most axes that float64 resolves.
    resolved: float = math.inf
    cumulative_shares: Sequence[float] = ()

    def first(self, dims: int) -> "_Map":
        as_new = None if self.as_new is None else self.as_new[:, :dims]
        return self._replace(coordinates=self.coordinates[:, :dims], as_new=as_new)


@dataclass(frozen=True)
class _Coordinates:
    """In a step's key, `identity` stands for the arrays."""

    identity: str
    own: Array = field(compare=False)
    as_new: Array | None = field(compare=False)


def predict_from_coordinates(fold: int, trial: Trial, given: _Coordinates) -> Predicted:
    """It is a step of its own, which methods that give the same coordinates share."""
    known = given.own[trial.splits.block(fold).sample]
    scale = np.ones(1)
    if trial.learner.kind == "svm":
        columns = scaling.moments(known, np.ones(len(known)))
        _, scale = scaling.shift_and_scale(columns, "standard")
    known = known * scale
    placed, among = given.own, None
    if given.as_new is not None:
        placed = given.as_new
        among = all_distances(known, known, 2)

    def to_known(rows: Array) -> Array:
        return all_distances(placed[rows] * scale, known, 2)

    return Predicted(trial.predict(fold, to_known, among))


def _score(
    fold: int,
    trial: Trial,
    embed: Callable[[int], _Map],
    dims: tuple[int, ...],
    *,
    nested_in: int | None,
    only_held_out: bool,
) -> FoldPredictions:
    """Predict from the map in each of `dims`. Where axes nest, all are cut from the one in
    `nested_in` dimensions."""
    whole = embed(nested_in) if nested_in else None
    pictured = min((d for d in dims if d >= 2), default=min(dims))
    by_dims = []
    picture = None
    for d in dims:
        found = whole or embed(d)
        if d == pictured or picture is None:
            picture = trial.picture(fold, found.coordinates, only_held_out)
        if d > found.resolved:
            break
        if whole:
            found = whole.first(d)
        identity = identity_of((found.coordinates, found.as_new))
        given = _Coordinates(identity, found.coordinates, found.as_new)
        predicted = trial.runner()(EVALUATE.once(predict_from_coordinates, fold, trial, given))
        by_dims.append(predicted.read.outcomes)
    return FoldPredictions(by_dims, picture, found.coordinates.shape[1], found.cumulative_shares)


def _pieces(chunks: Chunks, rows: Array) -> Iterator[tuple[Array, Rows]]:
    for number, within in chunks.shape.by_chunk(rows):
        yield chunks.shape.span(number).start + within, chunks[number][within]


def _embed(fold: int, trial: Trial, settings: Settings) -> _Map:
    """Fit to all folds but one, and place that fold's rows without their labels."""
    split = trial.splits.load(fold)
    fitted = fit(trial.runner(), replace(trial.data, held_out=fold), settings)
    model = replace(Model.of(fitted, settings, Columns(0)), index=fitted.stored_points.index)
    coordinates = model.embedding.coordinates[model.embedding.vertices]
    out = PlacedRows.blank(*coordinates.shape)._replace(coordinates=coordinates)
    Placement(model, out, Asked()).place(_pieces(trial.data.chunks, split.test), CellNames())

    as_new = None
    if isinstance(model.rule, Supervised):
        groups = trial.data.row_folds.groups[model.vertex_rows]
        vertices = model.embedding.vertices[split.sample]
        as_new = coordinates.copy()
        as_new[split.sample] = model.rule.left_out(model.training_map(), vertices, groups)

    diagnostics = fitted.diagnostics
    resolved = math.inf
    if diagnostics.out_of_range:
        resolved = diagnostics.dims - diagnostics.zero_dims
    return _Map(coordinates, as_new, resolved, diagnostics.cumulative_shares)


def picture_held_out(trial: Trial, settings: Settings) -> ShownRows:
    return trial.picture(0, _embed(0, trial, settings).coordinates, only_held_out=True)


def score_method(
    fold: int, trial: Trial, settings: Settings, dims: tuple[int, ...]
) -> FoldPredictions:
    """`settings.dims` is at least the last of `dims`."""
    method = settings.algorithm

    def embed(d: int) -> _Map:
        return _embed(fold, trial, replace(settings, dims=d))

    nested_in = None
    if method.nests:
        nested_in = int(settings.dims)
    return _score(fold, trial, embed, dims, nested_in=nested_in, only_held_out=method.supervised)


def score_transformer(
    fold: int, trial: Trial, settings: Settings, dims: tuple[int, ...], transformer: Transformer
) -> FoldPredictions:
    """The same for another library's method, which gets the rows in memory."""
    points = trial.points(fold, settings)
    training = np.flatnonzero(trial.data.trains_for(fold))
    test = trial.splits.block(fold).test
    known, new = points.take_many(training), points.take_many(test)
    outcome = trial.outcome()[training]

    def embed(d: int) -> _Map:
        found = transformer.coordinates(known, outcome, new, d, settings)
        coordinates = np.zeros((points.size, found.shape[1]))
        coordinates[np.r_[training, test]] = found
        return _Map(coordinates)

    if transformer.is_kernel_pca:
        return _score(fold, trial, embed, dims, nested_in=max(dims), only_held_out=False)
    # An estimator of the user's may have used the labels.
    return _score(fold, trial, embed, dims, nested_in=None, only_held_out=True)


def score_features(fold: int, trial: Trial, settings: Settings) -> FoldPredictions:
    """The baseline: the same learner on all the features."""
    points = trial.points(fold, settings)
    sample = trial.splits.block(fold).sample

    def to_sample(rows: Array) -> Array:
        return points.distances(rows, sample) ** 2

    return FoldPredictions([trial.predict(fold, to_sample, None)])


def begin_trial(
    run: Runner,
    data: TrainingData,
    target: StepResult[ForEachRow] | None,
    learner: Learner,
    seed: int,
) -> Trial:
    splits = run(INPUT.each(data.row_folds.fold_count, split_rows, data, learner.kind, seed))
    return Trial(data, target, splits, learner, run.store, run.budget_for(EVALUATE.name))


def candidate_step(trial: Trial, candidate: Candidate) -> Step[FoldPredictions]:
    settings, dims, transformer = candidate
    folds = trial.splits.blocks
    if transformer:
        return EVALUATE.each(folds, score_transformer, trial, settings, dims, transformer)
    stage = EVALUATE
    if settings.algorithm.package:
        stage = replace(stage, version=[stage.version, package_version(settings.method)])
    return stage.each(folds, score_method, trial, settings, dims)


def baseline_step(trial: Trial, settings: Settings) -> Step[FoldPredictions]:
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
    matrices = 7 * FLOAT64 * sample**2
    features = 3 * FLOAT64 * min(sample * sizes.shape.row_values, GRAM_VALUES)
    labels_folds_and_coordinates = 12 * FLOAT64 * sizes.shape.rows
    return Cost(matrices + features + labels_folds_and_coordinates)


#: Its tasks run the other stages, so their versions are part of its own.
EVALUATE = Stage(
    "evaluate", [6, INPUT.version, NORMALIZE.version, PCA_STAGE.version, *RECIPE_VERSIONS], _cost
)
