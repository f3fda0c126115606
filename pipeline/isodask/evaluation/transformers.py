"""Reductions from other libraries: the baselines that have a name, and any transformer."""

import threading
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any, NamedTuple

import numpy as np

from isodask.engine.identity import identity_of, installed_versions
from isodask.recipes.base.sizes import FLOAT64, MB, Sizes
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array, Rows, dense, is_sparse
from isodask_stages.errors import InputError
from isodask_stages.preparation.scaling import moments

#: For UMAP and unknown code. numba's default pool aborts if two threads use it at once.
_ONE_AT_A_TIME = threading.Lock()
#: The training rows' coordinates, and a function that places others.
Fitted = tuple[Any, Callable[[Rows], Any]]


def _kernel_pca(rows: Rows, dims: int, settings: Settings) -> Fitted:
    """γ is scikit-learn's default for standardised columns, and follows the units of any others."""
    from sklearn.decomposition import KernelPCA

    variance = (moments(rows, np.ones(rows.shape[0])).deviation() ** 2).sum()
    solver = "arpack" if rows.shape[0] > max(200, 10 * dims) else "dense"
    model = KernelPCA(
        dims, kernel="rbf", gamma=1 / variance, eigen_solver=solver, random_state=settings.seed
    )
    return model.fit_transform(rows), model.transform


def _metric(settings: Settings) -> Any:
    """The metric that the options amount to: `minkowski` with p = 1 is `manhattan`."""
    metric = settings.distance
    return metric.user.function if metric.user else metric.name


def _umap(rows: Rows, dims: int, settings: Settings) -> Fitted:
    from umap.umap_ import UMAP

    model = UMAP(n_components=dims, metric=_metric(settings), random_state=settings.seed, n_jobs=1)
    if "compatibility_layout" in model.get_params():  # From 0.6, it warns unless this is chosen.
        model.set_params(compatibility_layout=True)
    return model.fit_transform(rows), model.transform


def _tsne(rows: Rows, dims: int, settings: Settings) -> Fitted:
    from openTSNE import TSNE

    options = {"negative_gradient_method": "bh"} if dims > 2 else {}  # Its FFT stops at two.
    perplexity = min(30, (rows.shape[0] - 1) / 3)
    model = TSNE(dims, perplexity, metric=_metric(settings), random_state=settings.seed, **options)
    embedding = model.fit(dense(rows))
    return embedding, lambda others: embedding.transform(dense(others))


class Baseline(NamedTuple):
    fit: Callable[[Rows, int, Settings], Fitted]
    package: str
    #: Whether fewer dimensions are the first of more.
    nests: bool = False
    most_dims: float = np.inf


_BASELINES = {
    "kernel-pca": Baseline(_kernel_pca, "scikit-learn", nests=True),
    "umap": Baseline(_umap, "umap-learn"),
    "tsne": Baseline(_tsne, "openTSNE", most_dims=3),
}


@dataclass(frozen=True)
class Transformer:
    """A baseline, or else the user's `estimator`. In a step's key, `identity` stands for it."""

    name: str
    identity: str
    estimator: Any = field(default=None, compare=False)
    #: The columns' names, which the estimator may select by.
    columns: tuple[str, ...] | None = None

    @classmethod
    def named(cls, name: str) -> "Transformer":
        package = _BASELINES[name].package
        try:
            return cls(name, metadata.version(package))
        except metadata.PackageNotFoundError:
            raise InputError(f"{name} needs {package}: pip install 'isodask[{name}]'.") from None

    @classmethod
    def of(cls, name: str, estimator: Any, columns: tuple[str, ...] | None) -> "Transformer":
        from sklearn.base import clone

        estimator = clone(estimator)
        return cls(name, identity_of((estimator, installed_versions())), estimator, columns)

    @property
    def baseline(self) -> Baseline | None:
        return _BASELINES[self.name] if self.estimator is None else None

    @property
    def supervised(self) -> bool:
        """Whether it says that it needs the outcome."""
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        return bool(tags and tags().target_tags.required)

    def memory(self, sizes: Sizes) -> float:
        """A guess: the rows in a few copies, a compiler, and for a kernel its matrices."""
        rows = 4 * FLOAT64 * sizes.shape.rows * sizes.shape.row_values
        if self.name == "kernel-pca":
            return rows + 2.5 * FLOAT64 * sizes.n**2
        if self.name == "umap":
            return rows + 500 * MB
        return rows

    def coordinates(
        self, training: Rows, outcome: Array, test: Rows, dims: int, settings: Settings
    ) -> Array:
        """Of the training rows, and then of the test rows. With 0 `dims`, as many as it gives."""

        def fit_and_place() -> list[Any]:
            if self.baseline:
                known, place = self.baseline.fit(training, dims, settings)
            else:
                known, place = self._fit(training, outcome, dims)
            return [known, place(test)]

        return self._checked(fit_and_place)

    def embed(self, rows: Rows, outcome: Array | None) -> Array:
        """The coordinates that the user's estimator gives its own training rows."""

        def fit() -> list[Any]:
            known, _ = self._fit(rows, outcome, 0)
            return [known]

        return self._checked(fit)

    def _checked(self, find_parts: Callable[[], list[Any]]) -> Array:
        """Run the other library's code, and join the coordinates that it gives."""
        is_safe = self.baseline and self.name != "umap"
        try:
            with nullcontext() if is_safe else _ONE_AT_A_TIME:
                parts = find_parts()
            found = np.vstack([np.asarray(dense(part), float) for part in parts])
        except Exception as error:  # Another library fails with exceptions of every type.
            raise InputError(f"{type(error).__name__}: {error}") from None
        if not np.isfinite(found).all():
            raise InputError("Some of its coordinates are NaN or infinite.")
        return found

    def _fit(self, training: Rows, outcome: Array | None, dims: int) -> Fitted:
        """As in a pipeline, it is given the training rows' outcome."""
        import pandas as pd
        from sklearn.base import clone
        from sklearn.pipeline import make_pipeline

        def framed(rows: Rows) -> Any:
            plain = self.columns is None or is_sparse(rows)
            if plain:
                return rows
            return pd.DataFrame(rows, columns=self.columns)

        estimator = clone(self.estimator).set_params(**{"n_components": dims} if dims else {})
        known = make_pipeline(estimator).fit_transform(framed(training.copy()), outcome)
        return known, lambda rows: estimator.transform(framed(rows.copy()))
