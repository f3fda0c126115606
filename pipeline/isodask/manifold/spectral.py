"""The stand-ins for `sklearn.manifold.SpectralEmbedding` and `spectral_embedding`."""

import warnings
from functools import partial
from typing import Any, Self

import numpy as np
import sklearn.manifold
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_symmetric
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from isodask.engine.blas import one_blas_thread
from isodask.engine.budget import Budget, allowed_memory
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.parameters import in_python_terms, options_from
from isodask.estimators.running import Running
from isodask.inputs.chunks import in_own_form
from isodask.manifold.affinities import Affinity
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array, Rows, is_sparse, spans
from isodask_stages.eigen.axes import signs
from isodask_stages.eigen.sparse.affinities import GraphSpectrum, spectrum_of
from isodask_stages.eigen.sparse.problems import Room
from isodask_stages.errors import InputError
from isodask_stages.generalize import nystrom_gain
from isodask_stages.preparation.duplicates import Lookup, fingerprint
from isodask_stages.preparation.scaling import Preparation

#: `transform` takes so many rows at a time, each with its affinities to all training rows.
_ROWS_AT_ONCE = 2048


def _solve(
    affinities: Any, dims: int, normalised: bool, random_state: Any, n_jobs: int | None
) -> GraphSpectrum:
    """With scikit-learn's checks, warning and type. The first axis is the constant one."""
    affinities = check_array(affinities, accept_sparse="csr", dtype=[np.float64, np.float32])
    affinities = check_symmetric(affinities)
    with in_python_terms(), one_blas_thread():
        seed = Settings.pick(options_from({"random_state": random_state})).seed
        reserve = partial(
            Budget(allowed_memory()).reserve,
            purpose="The sparse factorisation",
            remedy="give fewer rows",
        )
        room = Room(reserve, Running(n_jobs, None, None, False).cores())
        spectrum = spectrum_of(affinities, dims, normalised, seed, room)
    if not spectrum.is_connected:
        message = "Graph is not fully connected, spectral embedding may not work as expected."
        warnings.warn(message, stacklevel=3)
    return spectrum._replace(axes=(spectrum.axes * signs(spectrum.axes)).astype(affinities.dtype))


def _hashes(rows: Rows) -> Array:
    return fingerprint(Preparation().filled(in_own_form(rows))).hashes


@with_shared_text
class SpectralEmbedding(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, sklearn.manifold.SpectralEmbedding
):
    """Laplacian eigenmaps, with the parameters, affinities and attributes of scikit-learn's.

    Use `isodask.LaplacianEigenmaps` or `isodask.DiffusionMap` for a store or a memory limit.

    Parameters
    ----------
    {n_components}
    affinity : str or callable, default='nearest_neighbors'
        'nearest_neighbors' or 'rbf'; 'precomputed', if X has the affinities;
        'precomputed_nearest_neighbors', if it has distances; or a function of all rows that gives
        their affinities.
    gamma : float, default=None
        Of the 'rbf' kernel. None is 1 / n_features.
    {random_state}
    eigen_solver, eigen_tol
        As in scikit-learn. They only steer its algorithms, so here they change nothing.
    n_neighbors : int, default=None
        The neighbours of a row, itself included. None is a tenth of the rows.
    {n_jobs}

    Attributes
    ----------
    {embedding_}
    affinity_matrix_ : ndarray or sparse matrix of shape (n_samples, n_samples)
        Between the training rows.
    n_neighbors_ : int
        With 'nearest_neighbors', how many were taken.
    {n_features_in_}
    {feature_names_in_}

    References
    ----------
    {le_paper}

    Examples
    --------
    {curve}
    >>> from isodask import manifold
    >>> model = manifold.SpectralEmbedding(n_neighbors=10).fit(X[:250])
    >>> model.embedding_.shape, model.transform(X[250:]).shape
    ((250, 2), (50, 2))
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The rows; with a precomputed ``affinity``, their affinities or distances.
        y : None
            It is not used.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from isodask import manifold
        >>> model = manifold.SpectralEmbedding(1, affinity="precomputed").fit([[0, 2], [2, 0]])
        >>> model.embedding_.ravel().round(1)
        array([ 0.5, -0.5])
        """
        self._validate_params()
        is_pairwise = self.__sklearn_tags__().input_tags.pairwise
        X = validate_data(self, X, accept_sparse="csr", ensure_min_samples=2, copy=not is_pairwise)
        self._affinity = vars(self._settled_affinity(X))  # A pickle names no class but this one.
        self.affinity_matrix_ = Affinity(**self._affinity).among_training_rows()
        found = _solve(
            self.affinity_matrix_, self.n_components + 1, True, self.random_state, self.n_jobs
        )
        self.embedding_ = found.axes[:, 1:]
        self._gains = nystrom_gain(found.values[1:])
        self._n_features_out = self.embedding_.shape[1]
        return self

    def _settled_affinity(self, X: Rows) -> Affinity:
        size, features = X.shape
        kind = self.affinity
        if kind == "nearest_neighbors" and is_sparse(X):
            warnings.warn(
                "Nearest neighbors affinity currently does not support sparse input, falling back "
                "to rbf affinity",
                stacklevel=3,
            )
            kind = "rbf"
        count = self.n_neighbors or max(size // 10, 1)
        gamma = 1 / features if self.gamma is None else self.gamma
        if kind == "nearest_neighbors":
            self.n_neighbors_ = count
            if count > size:
                raise InputError(f"n_neighbors is {count}, but {size} rows allow at most {size}.")
        if kind == "rbf":
            self.gamma_ = gamma
        return Affinity(kind, X, count, gamma, self.n_jobs)

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Embed the rows of X, and return their coordinates.

        Parameters
        ----------
        X, y
            As for ``fit``.

        Returns
        -------
        coordinates : ndarray of shape (n_samples, n_components)
            A copy of ``embedding_``.

        Examples
        --------
        >>> from isodask import manifold
        >>> manifold.SpectralEmbedding(affinity="rbf").fit_transform([[0], [1], [2], [4]]).shape
        (4, 2)
        """
        return self.fit(X).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Place rows by the Nyström formula. A training row gets its own coordinates.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            The rows; with a precomputed ``affinity``, their affinities or distances to the
            training rows.

        Returns
        -------
        coordinates : ndarray of shape (n_queries, n_components)
            A row with no affinity to any training row lies at the origin.

        Examples
        --------
        >>> from isodask import manifold
        >>> model = manifold.SpectralEmbedding(1, affinity="rbf").fit([[0], [1], [2], [3]])
        >>> abs(model.transform([[1.5]])).round(6)
        array([[0.]])
        """
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False)
        affinity = Affinity(**self._affinity)
        copied = Lookup(_hashes(affinity.training)).find(_hashes(X))
        coordinates = self.embedding_[copied]
        unseen = np.flatnonzero(copied < 0)
        for span in spans(len(unseen), _ROWS_AT_ONCE):
            weights = affinity.from_rows(X[unseen[span]])
            totals = weights @ np.ones((weights.shape[1], 1))
            means = weights @ self.embedding_ / np.where(totals > 0, totals, 1)
            coordinates[unseen[span]] = means * self._gains
        return coordinates


def spectral_embedding(
    adjacency: Any,
    *,
    n_components: int = 8,
    eigen_solver: str | None = None,
    random_state: Any = None,
    eigen_tol: float | str = "auto",
    norm_laplacian: bool = True,
    drop_first: bool = True,
) -> Array:
    """The bottom eigenvectors of a graph's Laplacian.

    Parameters
    ----------
    adjacency : array-like or sparse matrix of shape (n_samples, n_samples)
        The affinities. The diagonal does not count.
    n_components : int, default=8
        The dimensions of the map.
    eigen_solver, random_state, eigen_tol
        As in `SpectralEmbedding`.
    norm_laplacian : bool, default=True
        Whether to solve L y = λ D y, in place of L y = λ y.
    drop_first : bool, default=True
        Whether to leave out the first eigenvector, which is constant.

    Returns
    -------
    coordinates : ndarray of shape (n_samples, n_components)
        One eigenvector in each column.

    Examples
    --------
    >>> from isodask import manifold
    >>> path = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
    >>> manifold.spectral_embedding(path, n_components=1).ravel().round(2) + 0
    array([ 0.71,  0.  , -0.71])
    """
    shared = {"eigen_solver": eigen_solver, "eigen_tol": eigen_tol, "random_state": random_state}
    SpectralEmbedding(n_components, **shared)._validate_params()
    first = 1 if drop_first else 0
    found = _solve(adjacency, first + n_components, norm_laplacian, random_state, None)
    return found.axes[:, first:]
