"""The stand-in for `sklearn.manifold.Isomap`."""

import inspect
import warnings
from functools import cached_property
from typing import Any, Self

import numpy as np
import sklearn.manifold
from sklearn.base import clone
from sklearn.decomposition import KernelPCA
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.validation import check_is_fitted

from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.geodesics import GeodesicReducer
from isodask.estimators.parameters import as_in_scipy, options_from
from isodask.manifold.base import StandIn
from isodask.models.model import Model
from isodask.models.rules.scaling import Geodesic
from isodask.settings.groups import LARGEST
from isodask_stages.arrays import Array, is_sparse, padded
from isodask_stages.errors import DisconnectedGraph, InputError


class FittedKernelPCA(KernelPCA):
    """The `KernelPCA` that scikit-learn would have fitted, made from a finished embedding."""

    def transform(self, X: Any) -> Array:
        """Coordinates, from −½ × the squared geodesic distances to the training rows."""
        return np.asarray(X) @ self._projector + self._offset


@with_shared_text
class Isomap(StandIn, GeodesicReducer, sklearn.manifold.Isomap):
    """`isodask.Isomap` with the parameters, defaults and attributes of scikit-learn's.

    Use `isodask.Isomap` itself for landmarks, a store, or a memory limit.

    Parameters
    ----------
    n_neighbors : int or None, default=5
        The neighbours of a row, itself not counted. It must be None if ``radius`` is given.
    radius : float, default=None
        A row's neighbours are all rows within this distance.
    n_components : int, default=2
        The dimensions of the map.
    eigen_solver, tol, max_iter, path_method, neighbors_algorithm
        As in scikit-learn. They only choose its algorithms, so here they change nothing.
    {n_jobs}
    metric : str or callable, default="minkowski"
        Any name that `sklearn.metrics.pairwise_distances` takes, or a function of two rows.
    {p}
    {metric_params}

    Attributes
    ----------
    embedding_ : ndarray of shape (n_samples, n_components)
        The training rows' coordinates: float32 if X was, and otherwise float64.
    kernel_pca_ : KernelPCA
        With ``eigenvalues_``, ``eigenvectors_`` and ``transform``.
    nbrs_ : NearestNeighbors
        Fitted to the training rows when it is first asked for.
    {dist_matrix_}
    {summary_}
    {n_features_in_}
    {feature_names_in_}

    References
    ----------
    {isomap_paper}

    Examples
    --------
    >>> from sklearn.datasets import make_s_curve
    >>> from isodask import manifold
    >>> X, _ = make_s_curve(300, random_state=0)
    >>> model = manifold.Isomap(n_neighbors=10).fit(X)
    >>> model.embedding_.shape, model.dist_matrix_.shape
    ((300, 2), (300, 300))
    """

    _method = "isomap"
    _is_its_recipe = True
    _derived = (*GeodesicReducer._derived, "nbrs_", "kernel_pca_")
    __init__ = sklearn.manifold.Isomap.__init__

    def fit(self, X: Any, y: Any = None) -> Self:
        self._validate_params()
        if self.n_neighbors is not None and self.radius is not None:
            raise InputError(
                f"Both n_neighbors and radius are provided. For the neighbours within "
                f"{self.radius}, also give n_neighbors=None."
            )
        if "p" in (self.metric_params or ()):
            message = "Parameter p is found in metric_params, and overrules the parameter p."
            warnings.warn(message, SyntaxWarning, stacklevel=2)
        try:
            return super().fit(X, y)
        except DisconnectedGraph as error:
            raise RuntimeError(f"The number of connected components is over 1. {error}") from None

    fit.__doc__ = GeodesicReducer.fit.__doc__

    def _options(self, matrix: Any) -> dict[str, Any]:
        self._dtype: Any = np.float32 if matrix.dtype == np.float32 else np.float64
        self._width = min(int(self.n_components), int(matrix.shape[0]))
        # A model keeps the training rows, but no precomputed distances.
        self._precomputed = matrix if self.metric == "precomputed" else None
        shared = "n_neighbors", "radius", "metric", "p", "metric_params", "n_jobs"
        self._searcher = NearestNeighbors(
            algorithm=self.neighbors_algorithm, **{name: getattr(self, name) for name in shared}
        )
        if self.n_neighbors is None and self.radius is None:
            raise InputError("Neither n_neighbors nor radius is provided. Give one of them.")
        differing = {
            "n_components": min(self.n_components, matrix.shape[0] - 1),
            "radius": self.radius and min(self.radius, LARGEST),
            "p": self.p if self.metric == "minkowski" else None,
            "metric": as_in_scipy(self.metric),
            "path_method": None,
            "join": "pairs",
        }
        # A subclass may fix some parameters, and then `get_params` does not list them.
        names = inspect.signature(sklearn.manifold.Isomap).parameters
        return options_from({name: getattr(self, name) for name in names} | differing)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.embedding_ = self._returned(self.embedding_, self._dtype)
        self.n_components_ = self._n_features_out = self._width

    def _returned(self, coordinates: Array, dtype: Any) -> Array:
        narrow = dtype == self._dtype == np.float32
        return padded(coordinates, self._width).astype(np.float32 if narrow else float, copy=False)

    def _warnings(self) -> list[str]:
        """scikit-learn's only one. The other notes are in `summary_`."""
        components = self.summary_["graph"]["components"]
        if components == 1:
            return []
        return [
            f"The number of connected components of the neighbors graph is {components} > 1. Every "
            "two were joined by their shortest edge. More neighbors would connect them."
        ]

    @cached_property
    def nbrs_(self) -> NearestNeighbors:
        """scikit-learn's search of the training rows. The fit itself does not use it."""
        check_is_fitted(self)
        rows = self._precomputed
        if rows is None:
            rows = self._training_rows()
        names = self._model.columns.names
        if names and not is_sparse(rows):
            import pandas as pd

            rows = pd.DataFrame(rows, columns=list(names))
        return clone(self._searcher).fit(rows)

    @cached_property
    def kernel_pca_(self) -> KernelPCA:
        """The eigenpairs of the centred matrix of squared geodesic distances."""
        check_is_fitted(self)
        values = padded(self.eigenvalues_, self._width).astype(self._dtype)
        lengths = np.sqrt(np.where(values > 0, values, np.inf))
        fitted = FittedKernelPCA(self._width, kernel="precomputed")
        fitted.eigenvalues_ = values
        fitted.eigenvectors_ = self.embedding_ / lengths
        fitted.n_features_in_ = len(self.embedding_)
        rule, vertices = self._model.rule, self._model.embedding.vertices
        assert isinstance(rule, Geodesic)
        by_vertex = -2 * rule.projector_by_vertex() / np.bincount(vertices)[:, None]
        fitted._projector = padded(by_vertex[vertices], self._width)
        fitted._offset = padded(rule.offset, self._width)
        return fitted
