"""What all the estimators share: scikit-learn's contract, over the same jobs as the commands."""

import io
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from functools import cached_property, partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from isodask.engine.runner import Runner
from isodask.engine.schedulers import yielding_worker_thread
from isodask.estimators import matrices
from isodask.estimators.callables import with_user_metric
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.labels import classes_of, warn_if_misaligned
from isodask.estimators.parameters import as_parameter, in_python_terms, options_from
from isodask.estimators.running import Running
from isodask.inputs.checks import CellNames, check_not_logged
from isodask.inputs.chunks import Chunks, Shape, UnchangedBlocks
from isodask.inputs.table import Columns
from isodask.jobs.job import Job
from isodask.jobs.summary import fit_summary, run_summary
from isodask.models.export import network
from isodask.models.file import read_model, write_model
from isodask.models.inverse import inverse_of
from isodask.models.model import Model
from isodask.models.novelty import TOO_OLD_FOR_NOVELTY, novelty
from isodask.models.placement import Asked, PlacedRows
from isodask.models.transform import NewRows
from isodask.outputs.files import check_targets, write_all
from isodask.recipes import methods
from isodask.recipes.fit import Fit
from isodask.recipes.input.training import TrainingData
from isodask.settings.groups import Settings
from isodask.settings.methods import METHODS
from isodask_stages.arrays import Array, padded
from isodask_stages.errors import InputError, spell
from isodask_stages.metrics import UserMetric

Fitting = Callable[[Runner, TrainingData, Settings], Fit]


@dataclass(kw_only=True, repr=False, eq=False)
class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The base of the estimators. A subclass adds its method's parameters as fields."""

    _method: ClassVar[str]
    #: Whether its map is just what its method's recipe gives. An assessment then follows that.
    _is_its_recipe: ClassVar[bool] = True
    #: Attributes that are computed from the model when they are first asked for.
    _derived: ClassVar[tuple[str, ...]] = ("graph_", "_inverse")

    n_components: int | float = Settings.dims
    scale: str = Settings.scale
    missing: str = Settings.missing
    normalize: str = Settings.normalize
    n_pca: int | None = Settings.pca
    n_jobs: int | None = None
    memory_limit: int | str | None = None
    store: str | os.PathLike[str] | None = None
    random_state: Any = Settings.seed
    verbose: bool | int = False

    @with_shared_text
    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed the rows of X.

        Parameters
        ----------
        {X}
        {y}

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        {line}
        >>> model.embedding_.ravel().round(1)
        array([-2.5, -1.5,  0.5,  3.5])
        """
        return self._fit_by(methods.fit, X, y)

    def _fit_by(self, recipe: Fitting, X: Any, y: Any) -> Self:
        with fitting_job(self, X, y) as job:
            model = job.execute(partial(_fit_model, recipe, job))
        model.default_neighbors = getattr(self, "n_neighbors", 0) is None
        self._adopt(model)
        self.summary_ = model.summary | run_summary(job.run)
        for note in self._warnings():
            warnings.warn(note, stacklevel=3)
        return self

    @with_shared_text
    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Embed the rows of X, and return their coordinates.

        Parameters
        ----------
        {X}
        {y}

        Returns
        -------
        coordinates : ndarray of shape (n_samples, n_components)
            A copy of ``embedding_``.

        Examples
        --------
        >>> from isodask import PCA
        >>> PCA(n_components=1).fit_transform([[0, 0], [0, 1], [0, 5]]).ravel()
        array([-2., -1.,  3.])
        """
        return self.fit(X, y).embedding_.copy()

    @with_shared_text
    def transform(self, X: Any) -> Array:
        """Place rows without their labels. A training row gets its own coordinates.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            Of any kind that ``fit`` takes. Named columns are matched by name. With
            ``metric="precomputed"``, the distances to the training rows.

        Returns
        -------
        coordinates : ndarray of shape (n_queries, n_components)
            In the map of the training rows.

        Examples
        --------
        {line}
        >>> model.transform([[7.5]]).round(1)
        array([[5.]])
        """
        check_is_fitted(self)
        placed, dtype = self._place(X, Asked())
        return self._returned(placed.coordinates, dtype)

    @with_shared_text
    def novelty(self, X: Any) -> Array:
        """How unlike the training rows each row is, from 0 to 1.

        It is the share of the training rows whose mean distance to their ten nearest is shorter.
        Rows like the training rows are spread evenly over that range. A row near 1 lies outside
        them, wherever ``transform`` puts it.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_queries, n_features)
            As for ``transform``.

        Returns
        -------
        novelty : ndarray of shape (n_queries,)
            NaN for a row that is dropped.

        Examples
        --------
        {line}
        >>> model.novelty([[2], [50]])
        array([0., 1.])
        """
        check_is_fitted(self)
        if not self._model.knows_novelty:
            raise InputError(TOO_OLD_FOR_NOVELTY)
        placed, _ = self._place(X, Asked(novelty=True))
        return novelty(placed.isolations, self._model.usual_isolations)

    def _place(self, X: Any, asked: Asked) -> tuple[PlacedRows, Any]:
        """With the type of X's numbers."""
        model = self._model
        with in_python_terms(), yielding_worker_thread(matrices.is_dask(X)):
            matrix = self._matrix(X, reset=False)
            check_not_logged(X, matrix, model.settings)
            cell_names = CellNames(Columns(model.columns.count, model.columns.names))
            new_rows = NewRows(model, matrix, cell_names, asked=asked)
            return self._running.place(new_rows), matrix.dtype

    @with_shared_text
    def inverse_transform(self, X: Any) -> Array:
        """Rows for points of the map, in the input's own units.

        The linear methods give the least-squares estimate, which for PCA is the exact inverse. The
        others interpolate between the training rows that are nearest in the map.

        With ``normalize``, a row's own size is lost: counts come back at the median total,
        'hellinger' and 'clr' give shares, and 'l2' rows of length 1.

        Parameters
        ----------
        X : array-like of shape (n_points, n_components)
            Coordinates. A point with a NaN, as a dropped row has, gives a row of NaN.

        Returns
        -------
        rows : ndarray of shape (n_points, n_features)
            Dense, even if the input was sparse.

        Examples
        --------
        {line}
        >>> model.inverse_transform([[0.5]]).round(1)
        array([[3.]])
        """
        check_is_fitted(self)
        points = check_array(X, dtype=float, order="C", ensure_all_finite="allow-nan")
        if points.shape[1] != self.n_components_:
            raise InputError(
                f"X has {points.shape[1]} columns, and the map has {self.n_components_} "
                "dimensions. Give one column for each."
            )
        points = padded(points, self._model.embedding.dims)
        absent = np.isnan(points.sum(axis=1))
        with in_python_terms():
            rows = self._inverse(np.where(absent[:, None], 0, points))
        rows[absent] = np.nan
        return rows

    @cached_property
    def _inverse(self) -> Callable[[Array], Array]:
        return inverse_of(self._model)

    @with_shared_text
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `isodask.load_model` and for ``isodask transform``.

        The file holds no code. A graph method's model contains the training rows.

        Parameters
        ----------
        path : str or path-like
            The file, which appears whole or not at all.

        Examples
        --------
        {line}
        >>> model.save("line.model")
        """
        check_is_fitted(self)
        if self._model.settings.distance.user:
            raise InputError(
                "A saved model holds no code, and this one's metric is a function. Use pickle or "
                "joblib.dump, or give the metric by name."
            )
        check_targets({"The path": (Path(path), ())}, [])
        with in_python_terms():
            write_all({Path(path): partial(write_model, self._model)})

    @property
    def graph_(self) -> Any:
        """The graph that was embedded, as a `networkx.Graph` with a node for each row."""
        if self._model.graph is None:
            raise AttributeError(f"{type(self).__name__} builds no graph.")
        return network(self._model)

    def __dir__(self) -> list[str]:
        """A notebook shows an estimator by reading every attribute listed here, so those that take
        long are left out until they have been computed."""
        pending = set(self._derived) - vars(self).keys()
        return [n for n in object.__dir__(self) if n not in pending and hasattr(self, n)]

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the saved-model format, and no class of ours but the estimator's own. So
        it opens in later releases, however their modules are arranged."""
        state = {k: v for k, v in vars(self).items() if k not in ("_model", *self._derived)}
        if self.__sklearn_is_fitted__():
            saved = io.BytesIO()
            write_model(self._model, saved)
            state["_saved_model"] = saved.getvalue()
            user = self._model.settings.distance.user
            if user:
                state["_saved_metric"] = user.function, user.identity
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        saved = self.__dict__.pop("_saved_model", None)
        if saved:
            metric = self.__dict__.pop("_saved_metric", None)
            self._model = read_model(io.BytesIO(saved), metric and UserMetric(*metric))

    def _adopt(self, model: Model) -> None:
        """Set the fitted attributes from a model, whether it was just fitted or was loaded."""
        self._model = model
        self.summary_ = model.summary
        for name in self._derived:
            self.__dict__.pop(name, None)
        shares = model.summary.get("explained_variance")
        if shares:
            self.explained_variance_ratio_ = np.diff(shares, prepend=0)
        self.embedding_ = model.embedding.per_row(model.embedding.coordinates)
        if model.settings.algorithm.has_eigenvalues:
            self.eigenvalues_ = np.array(model.summary["eigenvalues"])
        self.residual_variance_ = model.summary["residual_variance"]
        if model.settings.takes("tolerance"):  # A model of 0.1.0 has no estimate.
            self.landmark_error_ = model.summary.get("landmark_error")
        self.n_features_in_ = model.columns.count
        self.n_components_ = self._n_features_out = self.embedding_.shape[1]

    def _warn_like_distances(self, message: str) -> None:
        warnings.warn(spell(message, as_parameter), stacklevel=6)

    def _warnings(self) -> list[str]:
        """Labels part a supervised method's graph on purpose, so its notes are no warnings."""
        if self._model.settings.algorithm.supervised:
            return []
        return self.summary_["notes"]

    def _returned(self, coordinates: Array, dtype: Any) -> Array:
        """Coordinates as the caller gets them, for rows of this type."""
        return coordinates

    @property
    def _running(self) -> Running:
        return Running(self.n_jobs, self.memory_limit, self.store, self.verbose)

    def _options(self, matrix: Any) -> dict[str, Any]:
        return options_from({field.name: getattr(self, field.name) for field in fields(self)})

    def _settings_for(self, matrix: Any) -> Settings:
        given = with_user_metric(self._options(matrix), matrix, self.store is not None)
        settings = Settings.pick(given | {"method": self._method})
        if "neighbors" in given:
            return settings
        return settings.with_whole_graph(matrix)

    def _matrix(self, X: Any, reset: bool) -> Any:
        import pandas as pd

        if not reset:
            X = matrices.in_order_of(self._model.columns.names or (), X)
        names = matrices.column_names(X)
        matrix = matrices.checked(X, fewest_rows=2 if reset else 1, user=self)
        # scikit-learn keeps and checks the names, which it takes only from some kinds of frame.
        header = np.empty((0, matrix.shape[1]))
        if names and matrices.are_distinct(names):
            header = pd.DataFrame(columns=names)
        validate_data(self, header, reset=reset, skip_check_array=True)
        return matrix

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        metric = getattr(self, "metric", "")
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error" or metric == "nan_euclidean"
        if metric == "precomputed" and METHODS[self._method].skips_missing_pairs:
            tags.input_tags.allow_nan = True
        tags.input_tags.pairwise = tags.input_tags.positive_only = metric == "precomputed"
        tags.target_tags.required = METHODS[self._method].supervised
        return tags


@contextmanager
def fitting_job(estimator: Reducer, X: Any, y: Any) -> Iterator[Job]:
    """The job that the estimator's parameters ask for, with its environment open."""
    with in_python_terms(), yielding_worker_thread(matrices.is_dask(X)):
        matrix = estimator._matrix(X, reset=True)
        settings = estimator._settings_for(matrix)
        check_not_logged(X, matrix, settings)
        names = matrices.column_names(X)
        columns = Columns(matrix.shape[1], None if names is None else tuple(names))
        codes = None
        if settings.algorithm.supervised:
            warn_if_misaligned(y, X, stacklevel=6)
            codes = classes_of(y, matrix.shape[0], type(estimator).__name__, settings.missing).codes
        with estimator._running.environment(Shape.of(matrix, settings), settings) as environment:
            job = Job(matrix, CellNames(columns), settings, environment, codes)
            job.if_like_distances = estimator._warn_like_distances
            yield job


def _fit_model(recipe: Fitting, job: Job, run: Runner, data: TrainingData) -> Model:
    """The model outlives the store. It copies the training rows unless they are too large for
    that, and then reads them from the caller's own array."""
    fit = recipe(run, data, job.settings)
    shape = job.shape
    summary = fit_summary(run, fit, job.settings, job.cell_names)
    model = Model.to_keep(fit, job.settings, job.cell_names.columns, summary)
    if model.has_rows:
        fits = (
            job.settings.pca
            or shape.rows * shape.row_values * shape.itemsize < job.environment.limits.spare / 2
        )
        if fits:
            model.chunks = model.chunks.in_memory()
        else:
            model.chunks = Chunks(shape, UnchangedBlocks(job.matrix, shape, job.crcs))
    return model
