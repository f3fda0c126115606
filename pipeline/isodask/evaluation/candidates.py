"""What a comparison tries: each method with the options that it takes, at the dimensions that it
can give."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, NamedTuple

from isodask.evaluation.transformers import Transformer
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Classes, Response
from isodask.recipes.layout import package_version
from isodask.settings.groups import CompareOptions, Settings
from isodask.settings.methods import (
    COMPARED_METHODS,
    KERNEL_PCA,
    METHOD_OPTIONS,
    METHODS,
    options_of,
)
from isodask_stages.arrays import ceil_div
from isodask_stages.errors import InputError, opt

_SPREAD = (1, 2, 3, 5, 10, 20)
_WITH_MISSING_PAIRS = [name for name, method in METHODS.items() if method.skips_missing_pairs]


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
    if all(method in _WITH_MISSING_PAIRS for method in methods):
        options["method"] = _WITH_MISSING_PAIRS[0]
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
    candidates, skipped = [], {}
    for method in methods:
        if method == KERNEL_PCA:
            method = Transformer.kernel_pca()
        name = method if isinstance(method, str) else method.name
        takes = options_of(name)
        kept = {k: v for k, v in vars(shared).items() if k in takes or k not in METHOD_OPTIONS}
        if name in METHODS and METHODS[name].package:
            package_version(name)  # Its absence is a refusal, and no reason to skip it.
        try:
            if shared.distance.is_precomputed and "metric" not in takes:
                raise InputError("It needs features, and the input holds distances.")
            if isinstance(method, Transformer):
                own = _transformer_dims(method, dims, bool(wanted.dims), most)
                candidates.append(Candidate(Settings.pick(kept), own, method))
                continue
            variants = _for_each_k(kept | {"method": name}, wanted.neighbors)
        except InputError as error:
            skipped[name] = error.marked
            continue
        for settings in variants:
            try:
                candidates.append(_at_its_dims(settings, dims, shape, response, most))
            except InputError as error:
                is_one_of_several = len(variants) > 1
                label = f"{name} (k = {settings.neighbors})" if is_one_of_several else name
                skipped[label] = error.marked
    return candidates, skipped


def _for_each_k(options: dict[str, Any], counts: Sequence[int] | None) -> list[Settings]:
    options.pop("neighbors", None)
    settings = Settings.pick(options)
    if not (counts and settings.takes("neighbors")) or settings.radius:
        return [settings]
    return [replace(settings, neighbors=k) for k in counts]


def _up_to(dims: Sequence[int], limit: float) -> tuple[int, ...]:
    own = tuple(d for d in dims if d <= limit)
    if not own:
        raise InputError(f"It can give at most {limit} dimensions here. Lower {opt.dims}.")
    return own


def _at_its_dims(
    settings: Settings, dims: Sequence[int], shape: Shape, response: Response, most: int
) -> Candidate:
    """Past its last axis a linear method repeats itself, so it is scored there once."""
    if settings.algorithm.supervised and not isinstance(response, Classes):
        raise InputError("It needs classes, and the outcome is continuous.")
    limit = settings.most_dims(most + 1)
    if settings.is_linear:
        last = settings.pca or shape.features
        if settings.algorithm.discriminates and isinstance(response, Classes):
            last = min(last, len(response.names) - 1)
        dims = sorted({min(d, last) for d in dims})
    own = _up_to(dims, limit)
    for_a_picture = min(2, limit)
    return Candidate(replace(settings, dims=max(*own, for_a_picture)), own)


def _transformer_dims(
    transformer: Transformer, dims: Sequence[int], are_given: bool, most: int
) -> tuple[int, ...]:
    if transformer.is_kernel_pca:
        return _up_to(dims, most)
    adjustable = "n_components" in transformer.estimator.get_params(deep=False)
    if adjustable and are_given:
        return tuple(dims)
    return (0,)
