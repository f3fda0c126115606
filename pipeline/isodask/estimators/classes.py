"""The methods as scikit-learn estimators."""

import json
import os
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from isodask.estimators.base import Reducer
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.geodesics import GeodesicReducer
from isodask.estimators.matrices import are_distinct
from isodask.estimators.parameters import PARAMETER_NAMES
from isodask.models.file import read_model
from isodask.models.model import Model
from isodask.models.rules import Linear
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS
from isodask_stages.arrays import Array


@dataclass(kw_only=True, repr=False, eq=False)
class _Neighbors:
    n_neighbors: int | None = Settings.neighbors


@dataclass(kw_only=True, repr=False, eq=False)
class _Metric:
    metric: Any = Settings.metric
    p: float = Settings.p
    metric_params: dict[str, Any] | None = None


@dataclass(kw_only=True, repr=False, eq=False)
class _Graph(_Metric):
    #: None, so that a sparse precomputed graph is cut only if that is asked for.
    n_neighbors: int | None = None
    radius: float | None = Settings.radius


@dataclass(kw_only=True, repr=False, eq=False)
class _Paths:
    n_landmarks: int | str | None = Settings.landmarks
    tolerance: float = Settings.tolerance
    path_method: str = Settings.path_method


@dataclass(kw_only=True, repr=False, eq=False)
class _Dissimilarity(_Neighbors):
    alpha: float = Settings.alpha
    beta: float | None = Settings.beta


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class Isomap(_Paths, _Graph, GeodesicReducer):
    """Isomap: classical scaling of the shortest paths through a neighbour graph.

    It is exact unless ``n_landmarks`` is given, and never holds the n × n matrix.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}
    {dist_matrix_}
    {graph_}

    References
    ----------
    {isomap_paper}

    Examples
    --------
    {curve}
    >>> from isodask import Isomap
    >>> model = Isomap(n_neighbors=10).fit(X)
    >>> model.embedding_.shape, model.residual_variance_ < 0.01
    ((300, 2), True)
    """

    join: str = Settings.join


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SNNIsomap(_Paths, _Graph, GeodesicReducer):
    """Isomap after removing the rows and edges that short-circuit the manifold.

    Those are found by their shared nearest neighbours (SNN). Without thresholds, nothing is removed
    unless that helps. A removed row is placed afterwards.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}
    {dist_matrix_}
    {graph_}
    denoised_ : ndarray of bool of shape (n_samples,)
        Whether each row was removed.
    outlier_score_ : ndarray of shape (n_samples,)
        Higher for rows that lie off the manifold, or between its parts.

    References
    ----------
    {isomap_paper}

    Jarvis, R. A. and Patrick, E. A. (1973). Clustering using a similarity measure based on shared
    near neighbors. IEEE Transactions on Computers C-22, 1025–1034.

    Examples
    --------
    {curve}
    >>> from isodask import SNNIsomap
    >>> model = SNNIsomap().fit(X)
    >>> int(model.denoised_.sum())  # Clean data is left alone.
    0
    """

    edge_threshold: float | None = Settings.edge_threshold
    point_threshold: float | None = Settings.point_threshold

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        assert model.marks
        marks = model.marks.per_row(model.embedding)
        self.denoised_ = marks.denoised
        self.outlier_score_ = marks.outlier_score


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedIsomap(_Paths, _Dissimilarity, GeodesicReducer):
    """S-Isomap: Isomap on a dissimilarity that parts the classes.

    The labels shape the map, so judge it only by rows that ``transform`` places. Its geodesic
    distances are sums of dissimilarities.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}
    {dist_matrix_}
    {graph_}

    References
    ----------
    {s_isomap_paper}

    Examples
    --------
    {wine}
    >>> from isodask import SupervisedIsomap
    >>> model = SupervisedIsomap(scale="standard").fit(X, y)
    >>> model.transform(X[:5] + 0.01).shape
    (5, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class ClassicalMDS(_Metric, Reducer):
    """Classical scaling of direct distances, also called principal coordinates analysis (PCoA).

    With the Euclidean metric it is PCA, at PCA's cost.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {explained_variance_ratio_}
    {landmark_error_}

    References
    ----------
    {gower_paper}

    Examples
    --------
    {wine}
    >>> from isodask import ClassicalMDS
    >>> model = ClassicalMDS(metric="braycurtis").fit(X)
    >>> model.embedding_.shape, model.summary_["negative_share"] > 0
    ((178, 2), True)
    """

    n_components: int | float = field(default=Settings.dims, kw_only=False)
    n_landmarks: int | str | None = Settings.landmarks
    tolerance: float = Settings.tolerance


@dataclass(kw_only=True, repr=False, eq=False)
class _Stress(_Metric, Reducer):
    n_components: int | float = field(default=Settings.dims, kw_only=False)
    n_init: int | None = Settings.starts
    n_landmarks: int | str | None = Settings.landmarks

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.stress_ = model.summary["stress"]
        self.n_iter_ = model.summary["iterations"]


@with_shared_text
class StressMDS(_Stress):
    """Metric MDS: the map whose distances are nearest to the rows' own, by least squares.

    With ``metric="precomputed"``, a pair whose distance is NaN is left out.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {stress_}
    {n_iter_}

    References
    ----------
    {smacof_paper}

    Examples
    --------
    {wine}
    >>> from isodask import StressMDS
    >>> model = StressMDS(scale="standard", n_init=2).fit(X)
    >>> model.embedding_.shape, round(model.stress_, 2)
    ((178, 2), 0.23)
    """


@with_shared_text
class NonMetricMDS(_Stress):
    """Non-metric MDS (NMDS): the map whose distances best follow the order of the rows' own.

    Tied pairs need not be equally far apart in it, as in Kruskal's and vegan's. With
    ``metric="precomputed"``, a pair whose distance is NaN is left out.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {stress_}
    {n_iter_}

    References
    ----------
    {kruskal_paper}

    Examples
    --------
    {wine}
    >>> from isodask import NonMetricMDS
    >>> model = NonMetricMDS(metric="braycurtis", n_init=2).fit(X)
    >>> model.embedding_.shape, model.stress_ < 0.05
    ((178, 2), True)
    """


@dataclass(kw_only=True, repr=False, eq=False)
class _Projection(Reducer):
    n_components: int | float = field(default=Settings.dims, kw_only=False)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        assert isinstance(model.rule, Linear)
        prepared, axes = model.preparation, model.rule.axes
        mean = prepared._replace(normalize="none").restore(
            model.rule.mean, model.input_shape.sparse
        )
        if len(prepared.pca_axes):
            axes = prepared.pca_axes @ axes
        if len(prepared.scale):
            axes = axes * prepared.scale[:, None]
        self.mean_: Array = mean
        self.components_: Array = axes.T


@with_shared_text
class PCA(_Projection):
    """Principal component analysis: the orthogonal axes along which the rows vary most.

    Parameters
    ----------
    n_components : int or float, default=2
        The dimensions of the map; or, if it is below 1, the share of the variance to keep.
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {components_}
    {mean_}
    explained_variance_ : ndarray of shape (n_components,)
        The variance along each axis.
    {explained_variance_ratio_}

    References
    ----------
    Pearson, K. (1901). On lines and planes of closest fit to systems of points in space.
    Philosophical Magazine 2, 559–572.

    Examples
    --------
    {wine}
    >>> from isodask import PCA
    >>> model = PCA(0.9, scale="standard").fit(X)
    >>> model.n_components_
    8
    """

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.explained_variance_ = self.eigenvalues_


@with_shared_text
class LDA(_Projection):
    """Linear discriminant analysis: Fisher's axes that part the classes, with a small ridge.

    C classes give C − 1 axes. Any more are zero.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {components_}
    {mean_}

    References
    ----------
    Fisher, R. A. (1936). The use of multiple measurements in taxonomic problems. Annals of
    Eugenics 7, 179–188.

    Examples
    --------
    {wine}
    >>> from isodask import LDA
    >>> model = LDA().fit(X, y)
    >>> model.components_.shape
    (2, 13)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class LLE(_Neighbors, Reducer):
    """Locally linear embedding: a map in which each row is rebuilt from the same neighbours.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    {lle_paper}

    Examples
    --------
    {curve}
    >>> from isodask import LLE
    >>> model = LLE(n_neighbors=12).fit(X)
    >>> model.embedding_.shape
    (300, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedLLE(_Neighbors, Reducer):
    """LLE, with other classes further away by ``alpha`` times the largest distance.

    The labels shape the map, so judge it only by rows that ``transform`` places.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    de Ridder, D., Kouropteva, O., Okun, O., Pietikäinen, M. and Duin, R. P. W. (2003). Supervised
    locally linear embedding. ICANN/ICONIP 2003, 333–341.

    Examples
    --------
    {wine}
    >>> from isodask import SupervisedLLE
    >>> model = SupervisedLLE(scale="standard").fit(X, y)
    >>> model.transform(X[:5] + 0.01).shape
    (5, 2)
    """

    alpha: float = Settings.alpha


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class LaplacianEigenmaps(_Graph, Reducer):
    """Laplacian eigenmaps: the smoothest functions on the graph, with heat-kernel weights.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    {le_paper}

    Examples
    --------
    {curve}
    >>> from isodask import LaplacianEigenmaps
    >>> model = LaplacianEigenmaps().fit(X)
    >>> model.embedding_.shape
    (300, 2)
    """


@with_shared_text
@dataclass(kw_only=True, repr=False, eq=False)
class SupervisedLaplacianEigenmaps(_Dissimilarity, Reducer):
    """Laplacian eigenmaps on S-Isomap's dissimilarity.

    The labels shape the map, so judge it only by rows that ``transform`` places.

    Parameters
    ----------
    {parameters}

    Attributes
    ----------
    {attributes}
    {eigenvalues_}
    {graph_}

    References
    ----------
    {le_paper}

    {s_isomap_paper}

    Examples
    --------
    {wine}
    >>> from isodask import SupervisedLaplacianEigenmaps
    >>> model = SupervisedLaplacianEigenmaps(scale="standard").fit(X, y)
    >>> model.transform(X[:5] + 0.01).shape
    (5, 2)
    """


ESTIMATORS: dict[str, type[Reducer]] = {
    name: globals()[method.estimator] for name, method in METHODS.items()
}
for _name, _kind in ESTIMATORS.items():
    # A pickle names its class by the public path, which will not move.
    _kind._method = _name
    _kind.__module__ = "isodask"


@with_shared_text
def load_model(path: str | os.PathLike[str]) -> Any:
    """Read a fitted estimator. The file is checked, and no code in it is run.

    Parameters
    ----------
    path : str or path-like
        A file from an estimator's ``save``, or from ``isodask embed --save-model``.

    Returns
    -------
    estimator : object
        Of the method's class, with the fit's options as its parameters.

    Examples
    --------
    {line}
    >>> model.save("line.model")
    >>> from isodask import load_model
    >>> load_model("line.model").n_neighbors
    1
    """
    model = read_model(Path(path))
    kind = ESTIMATORS[model.settings.method]
    saved = {PARAMETER_NAMES.get(name, name): value for name, value in vars(model.settings).items()}
    saved["metric_params"] = saved["metric_params"] and json.loads(saved["metric_params"])
    if model.default_neighbors:
        saved["n_neighbors"] = None
    estimator = kind(**{f.name: saved[f.name] for f in fields(kind) if f.name in saved})
    if model.columns.names and are_distinct(model.columns.names):
        estimator.feature_names_in_ = np.array(model.columns.names, object)
    estimator._adopt(model)
    return estimator
