"""The ten methods as scikit-learn estimators. docs/api.md lists their parameters."""

import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from isodask.estimators.base import PARAMETER_NAMES, Reducer, UnsetCount
from isodask.models.file import read_model
from isodask.models.model import Model, per_row
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS
from isodask_stages.arrays import Array

#: Unless a number is given, a sparse precomputed graph keeps all its edges.
_DEFAULT_NEIGHBORS = UnsetCount(Settings.neighbors)


@dataclass(kw_only=True, repr=False, eq=False)
class _Neighbors:
    n_neighbors: int | None = _DEFAULT_NEIGHBORS


@dataclass(kw_only=True, repr=False, eq=False)
class _Metric(_Neighbors):
    radius: float | None = Settings.radius
    metric: str = Settings.metric


@dataclass(kw_only=True, repr=False, eq=False)
class _Paths:
    n_landmarks: int | str | None = Settings.landmarks
    tolerance: float = Settings.tolerance
    path_method: str = Settings.path_method


@dataclass(kw_only=True, repr=False, eq=False)
class _Dissimilarity(_Neighbors):
    alpha: float = Settings.alpha
    beta: float | None = Settings.beta


@dataclass(kw_only=True, repr=False, eq=False)
class Isomap(_Paths, _Metric, Reducer):
    """Classical scaling of shortest-path distances (Tenenbaum, de Silva and Langford, 2000).

    Exact, unless `n_landmarks` is given. `radius` takes the place of `n_neighbors`.
    """


@dataclass(kw_only=True, repr=False, eq=False)
class SNNIsomap(_Paths, _Metric, Reducer):
    """Isomap after removing the rows and edges that short-circuit the manifold.

    `denoised_` marks the rows that were placed afterwards, and `outlier_score_` gives each row's
    distance from the manifold. Without thresholds, nothing is removed unless that helps.
    """

    edge_threshold: float | None = Settings.edge_threshold
    point_threshold: float | None = Settings.point_threshold

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.denoised_ = per_row(model.state["denoised"], model.state["vertices"], False)
        self.outlier_score_ = per_row(model.state["outlier_score"], model.state["vertices"])


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedIsomap(_Paths, _Dissimilarity, Reducer):
    """S-Isomap: Isomap on a dissimilarity that parts the classes (Geng, Zhan and Zhou, 2005)."""


@dataclass(kw_only=True, repr=False, eq=False)
class ClassicalMDS(Reducer):
    """Classical scaling of direct distances. With the Euclidean metric it is PCA, at PCA's cost."""

    n_components: int | float = field(default=Settings.dims, kw_only=False)
    metric: str = Settings.metric
    n_landmarks: int | str | None = Settings.landmarks
    tolerance: float = Settings.tolerance


@dataclass(kw_only=True, repr=False, eq=False)
class _Projection(Reducer):
    n_components: int | float = field(default=Settings.dims, kw_only=False)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        mean, axes, shift, scale = (model.state[n] for n in ("mean", "axes", "shift", "scale"))
        if len(scale):  # These two are in the input's own units. Sparse rows are never shifted.
            mean, axes = (
                mean / scale + shift * (not model.chunks.shape.sparse),
                axes * scale[:, None],
            )
        self.mean_: Array = mean
        self.components_: Array = axes.T


class PCA(_Projection):
    """Principal components. An `n_components` below 1 is the share of the variance to keep."""

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.explained_variance_ = self.eigenvalues_
        self.explained_variance_ratio_ = np.diff(model.summary["explained_variance"], prepend=0)


class LDA(_Projection):
    """Fisher's discriminants, with a small ridge. C classes give C − 1 axes; more are zero."""


@dataclass(kw_only=True, repr=False, eq=False)
class LLE(_Neighbors, Reducer):
    """Locally linear embedding (Roweis and Saul, 2000)."""


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedLLE(_Neighbors, Reducer):
    """LLE, with other classes further away by `alpha` times the largest distance."""

    alpha: float = Settings.alpha


@dataclass(kw_only=True, repr=False, eq=False)
class LaplacianEigenmaps(_Metric, Reducer):
    """The smoothest functions on the graph, with heat-kernel weights (Belkin and Niyogi, 2003)."""


@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedLaplacianEigenmaps(_Dissimilarity, Reducer):
    """Laplacian eigenmaps on S-Isomap's dissimilarity."""


ESTIMATORS: dict[str, type[Reducer]] = {
    name: globals()[method.estimator] for name, method in METHODS.items()
}
for _name, _kind in ESTIMATORS.items():
    # A pickle names its class by the public path, which will not move.
    _kind._method, _kind.__module__ = _name, "isodask"


def load_model(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a file from `save` or from `isodask embed --save-model`."""
    model = read_model(Path(path))
    kind = ESTIMATORS[model.settings.method]
    saved = {PARAMETER_NAMES.get(name, name): value for name, value in vars(model.settings).items()}
    estimator = kind(**{f.name: saved[f.name] for f in fields(kind) if f.name in saved})
    if model.columns.names:
        estimator.feature_names_in_ = np.array(model.columns.names, object)
    estimator._adopt(model)
    return estimator
