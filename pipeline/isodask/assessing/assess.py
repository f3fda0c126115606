"""`isodask.assess`."""

from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_consistent_length

from isodask.assessing.transformers import TransformerFit, assess_transformer, transformer_costs
from isodask.engine.identity import identity_of
from isodask.engine.runner import Runner
from isodask.engine.schedulers import yielding_worker_thread
from isodask.estimators import matrices
from isodask.estimators.base import Reducer, fitting_job
from isodask.estimators.callables import with_user_metric
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.labels import warn_if_misaligned
from isodask.estimators.parameters import as_parameter, in_python_terms, options_from
from isodask.estimators.running import Running
from isodask.evaluation.transformers import Transformer
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Shape
from isodask.jobs import planning
from isodask.jobs.findings import AssessedFit
from isodask.jobs.job import Job
from isodask.jobs.summary import fit_summary, run_summary
from isodask.jobs.verdict import assessment_summary
from isodask.outputs.formats import axis_columns
from isodask.recipes.assess.assessment import Assessment, assessment_costs, fit_and_assess
from isodask.recipes.input.training import TrainingData
from isodask.recipes.methods import points_for
from isodask.settings.groups import Settings
from isodask_stages.errors import InputError


@with_shared_text
def assess(
    estimator: Any,
    X: Any,
    y: Any = None,
    *,
    metric: Any = None,
    missing: str | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    store: Any = None,
    verbose: bool | None = None,
) -> pd.DataFrame:
    """Embed X, and say how far that map can be trusted, as a whole and at each row.

    A copy of the estimator is fitted to all rows, and then ten times to four fifths of them. For
    one of isodask's estimators, a keyword that is None leaves its own parameter as it is.

    Another library's map is held against X itself. So scale X beforehand, not in a pipeline.

    Parameters
    ----------
    estimator : scikit-learn transformer
        One of isodask's, or any other that has ``fit_transform``. It is not changed.
    {X}
    y : array-like of shape (n_samples,), default=None
        For an estimator that needs it.
    metric : str or callable, default=None
        The distance in X that the map should keep. None is the estimator's ``metric`` if it has
        one, and otherwise Euclidean.
    {missing}
    {random_state}
    {n_jobs}
    {memory_limit}
    {store}
    {verbose}

    Returns
    -------
    rows : pandas.DataFrame
        For each row of X: its coordinates ``dim1`` and so on; its ``instability``, which is how
        far it moves between refits, in units of the map's radius; and its own terms of
        ``trustworthiness`` and ``continuity``. ``attrs['assessment']`` has the ``verdict``, and
        the measures of the whole map.

    Examples
    --------
    >>> from isodask import Isomap, assess
    {curve}
    >>> rows = assess(Isomap(), X)
    >>> rows.attrs["assessment"]["stable"]
    True
    """
    given = {"metric": metric, "missing": missing, "random_state": random_state}
    given |= {"n_jobs": n_jobs, "memory_limit": memory_limit, "store": store, "verbose": verbose}
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(estimator, Reducer) and estimator._is_its_recipe:
        rows = _assess_own(estimator, X, y, given)
    elif hasattr(estimator, "fit_transform") and hasattr(estimator, "get_params"):
        with in_python_terms(), yielding_worker_thread(matrices.is_dask(X)):
            rows = _assess_other(estimator, X, y, given)
    else:
        raise InputError(
            f"The estimator is {estimator!r}. Give a scikit-learn transformer that has "
            "`fit_transform`, such as isodask.Isomap()."
        )
    if isinstance(X, pd.DataFrame):
        rows.index = X.index
    elif matrices.is_anndata(X):
        rows.index = X.obs_names
    return rows


def _assess_own(estimator: Reducer, X: Any, y: Any, given: dict[str, Any]) -> pd.DataFrame:
    estimator = clone(estimator)
    for name, value in given.items():
        if not hasattr(estimator, name):
            raise InputError(f"{type(estimator).__name__} takes no {name}. Leave it out.")
        setattr(estimator, name, value)

    def work(job: Job, run: Runner, data: TrainingData) -> pd.DataFrame:
        fit, found = fit_and_assess(run, data, job.settings)
        rows = _frame(found, AssessedFit.of(fit, job.settings))
        rows.attrs |= fit_summary(run, fit, job.settings, job.cell_names) | run_summary(run)
        return rows

    with fitting_job(estimator, X, y) as job:
        job.extra |= assessment_costs(job.sizes.projected)
        return job.execute(partial(work, job))


def _assess_other(estimator: Any, X: Any, y: Any, given: dict[str, Any]) -> pd.DataFrame:
    matrix = matrices.checked(X, 2, "assess")
    columns = matrices.columns_for_transformers(X, matrix.shape[1])
    if y is not None:
        warn_if_misaligned(y, X, stacklevel=4)
        y = np.asarray(y)
        check_consistent_length(range(matrix.shape[0]), y)
    transformer = Transformer.of(type(estimator).__name__, estimator, columns.names)
    fit = TransformerFit(transformer, identity_of(y), y)

    options = options_from(_own_options(estimator, "metric" not in given) | given)
    settings = Settings.pick(with_user_metric(options, matrix, "store" in given) | {"neighbors": 1})
    shape = Shape.of(matrix, settings)
    planning.check_limits(shape, shape.rows, settings)

    def work(run: Runner, data: TrainingData) -> pd.DataFrame:
        points = points_for(run, data, settings, merge=False)
        found = assess_transformer(run, points, fit, settings.seed)
        rows = _frame(found, AssessedFit(is_supervised=transformer.supervised))
        rows.attrs |= run_summary(run)
        return rows

    running = Running(*map(given.get, Running._fields))
    with running.environment(shape, settings) as environment:
        job = Job(matrix, CellNames(columns), settings, environment, fits_all_rows=False)
        job.extra |= transformer_costs(job.sizes, transformer)
        return job.execute(work)


def _own_options(estimator: Any, with_metric: bool) -> dict[str, Any]:
    """What its parameters say of the map's size, and of the distance that it tries to keep."""
    parameters = estimator.get_params(deep=False)
    options = {}
    if isinstance(parameters.get("n_components"), Integral):
        options["n_components"] = parameters["n_components"]
    # In some of scikit-learn's releases, MDS calls it `dissimilarity`, and `metric` is a switch.
    metric = parameters.get("metric")
    if parameters.get("dissimilarity") == "precomputed":
        metric = "precomputed"
    if with_metric and (isinstance(metric, str) or callable(metric)):
        options |= {"metric": metric, "metric_params": parameters.get("metric_params")}
        if metric == "minkowski":
            options["p"] = parameters.get("p")
    return options


def _frame(found: Assessment, fit: AssessedFit) -> pd.DataFrame:
    vertices = found.drawn.fitted.vertices.load()
    coordinates = vertices.per_row(found.drawn.placed.read.coordinates)
    rows = pd.DataFrame(axis_columns(coordinates) | found.columns())
    rows.attrs["assessment"] = assessment_summary(found, fit, as_parameter)
    return rows
