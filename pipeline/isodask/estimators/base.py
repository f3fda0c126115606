"""What all the estimators share: scikit-learn's contract, over the same jobs as the commands."""

import io
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, fields, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d, validate_data

from isodask.engine.budget import allowed_cores, allowed_memory
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads, active_client, yielding_worker_thread
from isodask.estimators import matrices
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import BlocksOfMatrix, Chunks, Shape
from isodask.inputs.classes import Classes
from isodask.inputs.table import Columns
from isodask.jobs import planning
from isodask.jobs.environment import Environment, on_cluster
from isodask.jobs.job import Job
from isodask.jobs.planning import Limits
from isodask.jobs.summary import fit_summary, run_summary
from isodask.models.export import network
from isodask.models.file import read_model, write_model
from isodask.models.model import Model, per_row
from isodask.models.tasks import transform_cost, transform_in_store
from isodask.outputs import privacy
from isodask.outputs.files import check_targets, write_all
from isodask.recipes import methods
from isodask.recipes.methods import stage_costs
from isodask.recipes.prepare import TrainingData
from isodask.settings.groups import Resources, Settings
from isodask.settings.methods import METHODS
from isodask.store.catalog import Store
from isodask.store.files import files_at
from isodask.store.temporary import TemporaryFiles
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, IsodaskError, opt, spell

#: The options that scikit-learn has another name for.
PARAMETER_NAMES = {
    "neighbors": "n_neighbors",
    "dims": "n_components",
    "landmarks": "n_landmarks",
    "seed": "random_state",
    "workers": "n_jobs",
    "memory": "memory_limit",
}
#: Below about this many operations, starting threads takes longer than they save.
_TINY = 10**6
#: Without a store, a job that needs less disk than this needs none.
_IN_MEMORY = 200e6


def _as_parameter(name: str, value: str | None) -> str:
    if name == "method" and value:
        return METHODS[value].estimator
    shown = "" if value is None else f"={value}" if value.isdecimal() else f'="{value}"'
    return PARAMETER_NAMES.get(name, name) + shown


@contextmanager
def in_python_terms() -> Iterator[None]:
    """Within this, errors name parameters in place of a command's flags."""
    try:
        yield
    except IsodaskError as error:
        error.respell(_as_parameter)
        raise


def _warn(doubt: str) -> None:
    warnings.warn(spell(doubt, _as_parameter), stacklevel=5)


def _log(message: str) -> None:
    logging.getLogger("isodask").warning(spell(message, _as_parameter))


class UnsetCount(int):
    """A default number, which can be told from the same number given on purpose."""

    def __call__(self) -> int:
        """scikit-learn's checks allow a default of a type of our own only if it is callable."""
        return int(self)


@dataclass(kw_only=True, repr=False, eq=False)
class Reducer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """The base of the estimators. A subclass adds its method's parameters as fields."""

    _method: ClassVar[str]

    n_components: int | float = Settings.dims
    scale: str = Settings.scale
    missing: str = Settings.missing
    n_jobs: int | None = None
    memory_limit: int | str | None = None
    store: str | os.PathLike[str] | None = None
    random_state: Any = Settings.seed

    def fit(self, X: Any, y: Any = None) -> Self:
        """Embed X: a NumPy, pandas, SciPy sparse, Dask or Zarr matrix of rows × features."""
        with in_python_terms(), yielding_worker_thread(matrices.is_dask(X)):
            settings, matrix = self._settings(), self._matrix(X, reset=True)
            if isinstance(getattr(self, "n_neighbors", None), UnsetCount | None):
                settings = settings.with_whole_graph(matrix)
            names = getattr(self, "feature_names_in_", None)
            columns = Columns(matrix.shape[1], None if names is None else tuple(names))
            supervised = settings.algorithm.supervised
            codes = self._codes(y, matrix.shape[0], settings.missing) if supervised else None
            with self._environment(Shape.of(matrix, settings), settings) as environment:
                job = Job(matrix, CellNames(columns), settings, environment, codes, doubt=_warn)
                model = job.execute(partial(_fit_model, job, columns))
        self._adopt(model)
        self.summary_ = model.summary | run_summary(job.run)
        for note in () if supervised else model.summary["notes"]:
            warnings.warn(note, stacklevel=2)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        """Embed X, and return its coordinates."""
        return self.fit(X, y).embedding_.copy()

    def transform(self, X: Any) -> Array:
        """Place rows without their labels. A training row gets its own coordinates."""
        check_is_fitted(self)
        with in_python_terms(), yielding_worker_thread(matrices.is_dask(X)):
            matrix, model = self._matrix(X, reset=False), self._model
            cell_names = CellNames(Columns(model.columns.count, model.columns.names))
            if self.store is None or active_client() is None:
                return model.transform(matrix, cell_names, self._cores())
            with self._environment(model.chunks.shape, model.settings) as cluster:
                recipe = partial(transform_in_store, model, matrix, cell_names, None)
                return cluster.transform(
                    recipe, transform_cost(model), model.settings, matrix.shape
                )

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `load_model`. A graph method's model contains the training rows."""
        check_is_fitted(self)
        check_targets({"The path": (Path(path), ())}, [])
        write_all({Path(path): partial(write_model, self._model)})

    @property
    def graph_(self) -> Any:
        """The graph that was embedded, as a `networkx.Graph` with a node for each row."""
        if "starts" not in self._model.state:
            raise AttributeError(f"{type(self).__name__} builds no graph.")
        return network(self._model.state)

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the saved-model format, and no class of ours but the estimator's own. So
        it opens in later releases, however their modules are arranged."""
        state = {name: value for name, value in vars(self).items() if name != "_model"}
        if isinstance(state.get("n_neighbors"), UnsetCount):
            del state["n_neighbors"]  # The class has it.
        if self.__sklearn_is_fitted__():
            write_model(self._model, saved := io.BytesIO())
            state["_saved_model"] = saved.getvalue()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if saved := self.__dict__.pop("_saved_model", None):
            self._model = read_model(io.BytesIO(saved))

    def _adopt(self, model: Model) -> None:
        """Set the fitted attributes from a model, whether it was just fitted or was loaded."""
        self._model, self.summary_ = model, model.summary
        self.embedding_ = per_row(model.state["coordinates"], model.state["vertices"])
        self.eigenvalues_ = np.array(model.summary["eigenvalues"])
        self.residual_variance_ = model.summary["residual_variance"]
        if hasattr(self, "n_landmarks"):  # A model of 0.1.0 has no estimate.
            self.landmark_error_ = model.summary.get("landmark_error")
        self.n_features_in_ = model.columns.count
        self.n_components_ = self._n_features_out = self.embedding_.shape[1]

    def _settings(self) -> Settings:
        own = self.get_params(deep=False)
        if isinstance(seed := own["random_state"], np.random.RandomState | np.random.Generator):
            own["random_state"] = int.from_bytes(seed.bytes(4))
        given = {f.name: own.get(PARAMETER_NAMES.get(f.name, f.name)) for f in fields(Settings)}
        chosen = {name: value for name, value in given.items() if value is not None}
        return Settings.pick(chosen | {"method": self._method})

    def _cores(self) -> int:
        """Negative values count back from all cores, as in scikit-learn."""
        jobs = -1 if self.n_jobs is None else self.n_jobs
        if isinstance(jobs, int | np.integer) and jobs < 0:
            jobs = max(1, allowed_cores() + 1 + jobs)
        return Resources(workers=jobs).workers or 1

    @contextmanager
    def _environment(self, shape: Shape, settings: Settings) -> Iterator[Environment]:
        """`memory_limit` covers what the fit adds to the process."""
        cores = None if self.n_jobs in (None, -1) else self._cores()
        resources = Resources.pick({"memory": self.memory_limit, "workers": cores})
        limits = Limits(
            allowed_memory() if resources.memory is None else resources.memory, 0, np.inf
        )
        tiny = shape.rows * (shape.rows + 10 * shape.row_values) < _TINY
        with ExitStack() as stack:
            if self.store is None:
                planning.check_limits(shape, shape.rows, settings)
                size = planning.disk_need(stage_costs(shape, shape.rows, settings))
                # A small job's files stay in memory, but for those that the plan did not foresee.
                in_memory = 2 * size * (size < min(_IN_MEMORY, limits.memory / 8))
                store = Store(stack.enter_context(closing(TemporaryFiles(in_memory))))
                limits = replace(limits, taken=1.5 * in_memory)
            else:
                location = Resources.pick({"store": self.store}).store
                store = Store(files_at(location, privacy.mode_for_memory(location)))
            limits = replace(limits, disk=store.files.free())
            environment = Environment(store, self._cores(), limits, Threads(tiny), say=_log)
            client = None if self.store is None else active_client()
            yield environment if client is None else on_cluster(environment, client, resources)

    def _matrix(self, X: Any, reset: bool) -> Any:
        import pandas as pd

        names, fitted = matrices.column_names(X), list(getattr(self, "feature_names_in_", ()))
        if not reset and fitted and names != fitted and set(fitted) <= set(names or ()):
            X, names = matrices.select_columns(X, fitted), fitted
        matrix = matrices.values_of(X)
        if not matrices.is_lazy(matrix):
            options = {"accept_sparse": "csr", "ensure_all_finite": False, "estimator": self}
            matrix = check_array(matrix, ensure_min_samples=1 + reset, **options)
            matrix = matrix if matrix.dtype.kind in "biuf" else matrix.astype(float)
        # scikit-learn keeps and checks the names, which it takes only from some kinds of frame.
        header = pd.DataFrame(columns=names) if names else np.empty((0, matrix.shape[1]))
        validate_data(self, header, reset=reset, skip_check_array=True)
        return matrix

    def _codes(self, y: Any, rows: int, missing: str) -> Array:
        import pandas as pd

        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        labels = column_or_1d(np.asarray(y), warn=True)
        if len(labels) != rows:
            raise InputError(
                f"X has {rows} rows and y has {len(labels)}. Give one label for each row."
            )
        absent = pd.isna(labels) | np.ravel(y.mask if np.ma.isMaskedArray(y) else False)
        if absent.any() and missing != "drop":
            raise InputError(
                f"y is NaN or missing in {CellNames().row(int(absent.argmax()))}. Give every row a "
                f"label, or use {opt.missing('drop')}."
            )
        known = labels[~absent]
        whole = known.dtype.kind == "f" and np.isfinite(known).all() and not (known % 1).any()
        text = np.full(rows, "", object)
        text[~absent] = (known.astype(np.int64) if whole else known).astype(str)
        return Classes.of(text.astype(str), type(self).__name__, missing, CellNames()).codes

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = self.missing != "error"
        tags.input_tags.pairwise = tags.input_tags.positive_only = (
            getattr(self, "metric", "") == "precomputed"
        )
        tags.target_tags.required = METHODS[self._method].supervised
        return tags


def _fit_model(job: Job, columns: Columns, run: Runner, data: TrainingData) -> Model:
    """The model outlives the store. It copies the training rows unless they are too large for
    that, and then reads them from the caller's own array."""
    fit, shape = methods.fit(run, data, job.settings), job.shape
    summary = fit_summary(fit, job.settings, job.cell_names)
    model = replace(Model.of(fit, job.settings, columns), summary=summary)
    if model.has_rows:
        fits = shape.rows * shape.row_values * shape.itemsize < job.environment.limits.spare / 2
        model.chunks = (
            model.chunks.in_memory() if fits else Chunks(shape, BlocksOfMatrix(job.matrix, shape))
        )
    return model
