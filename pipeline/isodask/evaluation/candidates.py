"""What a comparison tries: each method with the options that it takes, at the dimensions that it
can give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from isodask.evaluation.transformers import Transformer
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Classes, Response
from isodask.settings.groups import CompareOptions, Settings
from isodask.settings.methods import (
    BASELINES,
    COMPARED_METHODS,
    METHOD_OPTIONS,
    METHODS,
    options_of,
)
from isodask_stages.arrays import ceil_div
from isodask_stages.errors import InputError, opt

_SPREAD = (1, 2, 3, 5, 10, 20)
_STRESS_METHODS = [name for name, method in METHODS.items() if method.family == "stress"]


def training_rows(rows: int, folds: int) -> int:
    """The rows that are left when the largest of equal folds is held out."""
    return rows - ceil_div(rows, folds)


class Candidate(NamedTuple):
    """A method's settings, and the dimensions to score it at. With a `transformer`, the settings
    only prepare the rows, and 0 dimensions stand for as many as it gives."""

    settings: Settings
    dims: tuple[int, ...]
    transformer: Transformer | None = None

    @property
    def method(self) -> str:
        if self.transformer:
            return self.transformer.name
        return self.settings.method

    @property
    def is_supervised(self) -> bool:
        return (self.transformer or self.settings.algorithm).supervised

    @property
    def k(self) -> int | None:
        takes_k = self.settings.takes("neighbors") and self.settings.radius is None
        if takes_k and not self.transformer:
            return self.settings.neighbors
        return None


def shared_settings(given: Mapping[str, Any], methods: Iterable[object]) -> Settings:
    """What all methods of a comparison get. Columns are standardised, unless the metric minds or
    the rows are normalised, which puts all columns in one unit."""
    options = {name: value for name, value in given.items() if name not in asdict(CompareOptions())}
    if all(method in _STRESS_METHODS for method in methods):  # Some distances may be missing.
        options["method"] = _STRESS_METHODS[0]
    shared = Settings.pick({**options, "dims": 1})
    minds = shared.distance.is_precomputed or shared.distance.compares
    if "scale" in given or not (minds or shared.normalize != "none"):
        return replace(shared, scale=given.get("scale", CompareOptions.scale))
    return shared


def default_methods(response: Response) -> tuple[str, ...]:
    has_classes = isinstance(response, Classes)
    return tuple(name for name in COMPARED_METHODS if has_classes or not METHODS[name].supervised)


def choose_candidates(
    methods: Sequence[str | Transformer],
    wanted: CompareOptions,
    shared: Settings,
    shape: Shape,
    response: Response,
    folds: int,
) -> tuple[list[Candidate], dict[str, str]]:
    """Also returns why each of the other methods cannot run."""
    most = training_rows(shape.rows, folds) - 1
    dims = wanted.dims or tuple(
        d for d in _SPREAD if d <= min(shared.pca or shape.features, max(2, most // 4))
    )
    known: list[str | Transformer] = []
    for method in methods:
        if isinstance(method, str) and method in BASELINES:
            method = Transformer.named(method)
        known.append(method)
    candidates, skipped = [], {}
    for method in known:
        name = method if isinstance(method, str) else method.name
        takes = options_of(name)
        if name in BASELINES and "metric" in takes:
            _check_plain_metric(name, shared)
        kept = {k: v for k, v in vars(shared).items() if k in takes or k not in METHOD_OPTIONS}
        try:
            if shared.distance.is_precomputed and not (name in METHODS and "metric" in takes):
                raise InputError("It needs features, and the input holds distances.")
            if isinstance(method, Transformer):
                own = _transformer_dims(method, dims, bool(wanted.dims), most)
                candidates.append(Candidate(Settings.pick(kept), own, method))
                continue
            settings = Settings.pick(kept | {"method": name})
            limit, own = _own_dims(settings, dims, shape, response, most)
        except InputError as error:
            skipped[name] = error.marked
            continue
        settings = replace(settings, dims=max(*own, min(2, limit)))  # A picture needs two.
        counts: Sequence[int] = [settings.neighbors]
        if "neighbors" in takes and settings.radius is None:
            counts = wanted.neighbors
        for k in counts:
            candidates.append(Candidate(replace(settings, neighbors=k), own))
    return candidates, skipped


def _check_plain_metric(baseline: str, shared: Settings) -> None:
    """Its library would go on without the metric's parameters."""
    metric = shared.distance
    if metric.params != "{}" or metric.is_weighted:
        raise InputError(
            f"{baseline} cannot take the {opt.p} or {opt.metric_params} that "
            f"{opt.metric(shared.metric)} has here. Leave it out of {opt.methods}, or give a "
            "metric that has no parameters."
        )


def _up_to(dims: Sequence[int], limit: float) -> tuple[int, ...]:
    own = tuple(d for d in dims if d <= limit)
    if not own:
        raise InputError(f"It can give at most {limit} dimensions here. Lower {opt.dims}.")
    return own


def _own_dims(
    settings: Settings, dims: Sequence[int], shape: Shape, response: Response, most: int
) -> tuple[int, tuple[int, ...]]:
    """The most that it can give, and those to score. Past its last axis a linear method repeats
    itself, so it is scored there once."""
    if settings.algorithm.supervised and not isinstance(response, Classes):
        raise InputError("It needs classes, and the outcome is continuous.")
    limit = settings.most_dims(most + 1)
    if settings.is_linear:
        last = settings.pca or shape.features
        if settings.algorithm.discriminates and isinstance(response, Classes):
            last = min(last, len(response.names) - 1)
        dims = sorted({min(d, last) for d in dims})
    return limit, _up_to(dims, limit)


def _transformer_dims(
    transformer: Transformer, dims: Sequence[int], are_given: bool, most: int
) -> tuple[int, ...]:
    if transformer.baseline:
        return _up_to(dims, min(most, transformer.baseline.most_dims))
    adjustable = "n_components" in transformer.estimator.get_params(deep=False)
    if adjustable and are_given:
        return tuple(dims)
    return (0,)
