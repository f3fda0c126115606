"""Reductions from other libraries: kernel PCA, and any transformer of the user's."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

import numpy as np

from isodask.engine.identity import identity_of, installed_versions
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.settings.groups import Settings
from isodask.settings.methods import KERNEL_PCA
from isodask_stages.arrays import Array, Rows, dense, is_sparse
from isodask_stages.errors import InputError
from isodask_stages.layouts import ONE_AT_A_TIME
from isodask_stages.preparation.scaling import moments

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


@dataclass(frozen=True)
class Transformer:
    """The user's `estimator`, or else kernel PCA. In a step's key, `identity` stands for it."""

    name: str
    identity: str
    estimator: Any = field(default=None, compare=False)
    #: The columns' names, which the estimator may select by.
    columns: tuple[str, ...] | None = None

    @classmethod
    def kernel_pca(cls) -> "Transformer":
        return cls(KERNEL_PCA, metadata.version("scikit-learn"))

    @classmethod
    def of(cls, name: str, estimator: Any, columns: tuple[str, ...] | None) -> "Transformer":
        from sklearn.base import clone

        estimator = clone(estimator)
        return cls(name, identity_of((estimator, installed_versions())), estimator, columns)

    @property
    def is_kernel_pca(self) -> bool:
        return self.estimator is None

    @property
    def supervised(self) -> bool:
        """Whether it says that it needs the outcome."""
        tags = getattr(self.estimator, "__sklearn_tags__", None)
        return bool(tags and tags().target_tags.required)

    def memory(self, sizes: Sizes) -> float:
        """A guess: the rows in a few copies, and for a kernel its matrices."""
        rows = 4 * FLOAT64 * sizes.shape.rows * sizes.shape.row_values
        if self.is_kernel_pca:
            return rows + 2.5 * FLOAT64 * sizes.n**2
        return rows

    def coordinates(
        self, training: Rows, outcome: Array, test: Rows, dims: int, settings: Settings
    ) -> Array:
        """Of the training rows, and then of the test rows. With 0 `dims`, as many as it gives."""

        def fit_and_place() -> list[Any]:
            if self.is_kernel_pca:
                known, place = _kernel_pca(training, dims, settings)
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
        try:
            with nullcontext() if self.is_kernel_pca else ONE_AT_A_TIME:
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
