"""`isodask.compare`."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.multiclass import type_of_target

from isodask.engine.schedulers import yielding_worker_thread
from isodask.estimators import matrices
from isodask.estimators.callables import with_user_metric
from isodask.estimators.docstrings import with_shared_text
from isodask.estimators.labels import as_words, classes_of, index_in_another_order, per_row_values
from isodask.estimators.metadata import Joined, join_metadata
from isodask.estimators.parameters import as_parameter, in_python_terms, options_from
from isodask.estimators.running import Running
from isodask.evaluation.candidates import choose_candidates, default_methods, shared_settings
from isodask.evaluation.findings import Findings
from isodask.evaluation.grouping import Grouping, by_column, by_keyword, from_columns
from isodask.evaluation.study import Study, scoring
from isodask.evaluation.transformers import Transformer
from isodask.inputs.checks import CellNames, check_not_logged
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Response, Target
from isodask.readers.base.names import is_identifier, unused_name
from isodask.settings.groups import GROUPINGS, CompareOptions, Evaluation, Settings
from isodask.settings.methods import COMPARED_METHODS, KERNEL_PCA, METHOD_OPTIONS, METHODS
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt, suggestion

_RESERVED = "none", "majority", "mean", "fold", *METHODS, KERNEL_PCA


@with_shared_text
def compare(
    X: Any,
    y: Any,
    methods: Any = None,
    groups: Any = None,
    *,
    metadata: Any = None,
    n_components: int | Sequence[int] | None = None,
    n_neighbors: int | Sequence[int] | None = None,
    folds: int = Evaluation.folds,
    classifier: str = Evaluation.classifier,
    score: str | None = None,
    scale: str | None = None,
    missing: str = Settings.missing,
    return_predictions: bool = False,
    random_state: Any = Settings.seed,
    n_jobs: int | None = None,
    memory_limit: int | str | None = None,
    store: Any = None,
    verbose: bool = False,
    **options: Any,
) -> Any:
    """Cross-validate reductions: how well is y predicted on held-out rows after each?

    Filling, scaling, the reduction and the learner's tuning see only a fold's training rows. A
    column of X that is named as an identifier, such as 'patient_id', is no feature.

    A transformer gets each fold's rows once they are prepared, and so by default standardised.

    Parameters
    ----------
    {X}
    y : array-like of shape (n_samples,) or str
        The classes; or a continuous outcome, if it has numbers that are not whole. Or the name
        of such a column of ``metadata``.
    methods : list or dict, default=None
        Names, such as 'isomap' or 'umap', and scikit-learn transformers. A dict gives the
        transformers their names. None is all of isodask's own that suit y.
    groups : array-like of shape (n_samples,) or str, default=None
        Rows with the same value share a fold. Or the name of such a column of X or of
        ``metadata``; 'none', for independent rows; or 'blocks', for rows in time order. None
        finds them from the data, and then gives the scores both ways.
    metadata : data frame, default=None
        Facts about the rows, in any order. They are joined by the rows' names, which each table
        has as its index or in a column. Other samples in it are ignored.
    n_components : int or list of int, default=None
        The dimensions to score. None is a spread for the data, and leaves a transformer its own.
    n_neighbors : int or list of int, default=None
        For isodask's graph methods. None is their default.
    folds : int, default=5
        The number of folds. Few groups may fill fewer.
    classifier : {'svm', 'knn'}, default='svm'
        The learner, which for a continuous outcome is a regression.
    score : {'accuracy', 'balanced', 'r2'}, default=None
        What ranks and tunes. 'r2' takes any numbers for continuous. None is 'accuracy' or 'r2'.
    scale : {'none', 'standard', 'minmax'}, default=None
        Scale the columns before every method. None is 'standard', unless the metric takes none
        or the rows are normalised.
    return_predictions : bool, default=False
        Whether to return those too.
    {parameters}
    **options
        Other parameters of isodask's estimators, such as ``metric`` or ``n_pca``. Each goes
        to the methods that take it.

    Returns
    -------
    scores : pandas.DataFrame
        A row for each method, k and dimension, the best first. Its ``attrs`` hold the answer in
        words, which folds were used and why, the best method's confusion matrix and the notes.
    predictions : pandas.DataFrame
        If asked for: each row's fold, and what each row of ``scores`` predicted for it.

    Examples
    --------
    {wine}
    >>> from sklearn.decomposition import FactorAnalysis
    >>> from isodask import compare
    >>> scores = compare(X, y, ["lda", FactorAnalysis(2)], n_components=2)
    >>> sorted(scores["method"])
    ['FactorAnalysis', 'lda', 'majority', 'none']
    """
    with in_python_terms(), yielding_worker_thread(matrices.is_dask(X)):
        unknown = sorted(options_from(options).keys() - {*METHOD_OPTIONS, "normalize", "pca"})
        if unknown:
            raise TypeError(f"compare() got an unexpected keyword argument {unknown[0]!r}")
        for name, values in ("y", y), ("groups", groups):
            misalignment = index_in_another_order(name, values, X)
            if misalignment:
                raise InputError(misalignment)
        joined = None
        if metadata is not None:
            joined = join_metadata(X, metadata)
            X = joined.X
            if isinstance(y, str):
                y = joined.outcome(y)
        X, groups, column = _without_groups(X, groups, joined)
        X, identifiers = _without_identifiers(X)
        matrix = matrices.checked(X, 2, "compare")
        columns = matrices.columns_for_transformers(X, matrix.shape[1])
        options |= {"n_components": n_components, "n_neighbors": n_neighbors, "folds": folds}
        options |= {"classifier": classifier, "score": score, "scale": scale, "missing": missing}
        given = options_from(options | {"random_state": random_state})
        given = with_user_metric(given, matrix, store is not None)
        chosen: Sequence[str | Transformer] = COMPARED_METHODS
        if methods is not None:
            chosen = _methods(methods, None if "pca" in given else columns.names)
        shared = shared_settings(given, chosen)
        rows = matrix.shape[0]
        check_not_logged(X, matrix, shared)
        response = _response(y, rows, score, shared.missing)
        shape = Shape.of(matrix, shared)
        evaluation = scoring(given, response)
        wanted = CompareOptions.pick(given)
        if methods is None:
            chosen = default_methods(response)
        candidates = choose_candidates(chosen, wanted, shared, shape, response, evaluation.folds)
        if groups is None:
            subjects = identifiers | _facts_beside(y, joined)
            grouping = from_columns(subjects.items(), response, evaluation.folds)
        else:
            grouping = _grouping(groups, column, rows)
        study = Study(shape, response, grouping, evaluation, shared, *candidates)
        with Running(n_jobs, memory_limit, store, verbose).environment(
            shape, shared
        ) as environment:
            findings = study.job(matrix, CellNames(columns), environment).execute(study.run)
    summary = study.summary(findings, as_parameter)
    if joined:
        summary["notes"] = [joined.note, *summary["notes"]]
    scores = _frame(summary)
    if not return_predictions:
        return scores
    return scores, _predictions(findings, y)


def _without_groups(X: Any, groups: Any, joined: Joined | None) -> tuple[Any, Any, str]:
    """X without the column that `groups` names, the groups, and their name."""
    if not isinstance(groups, str) or groups in GROUPINGS:
        return X, groups, "groups"
    names = matrices.column_names(X) or []
    if joined and groups not in names:
        return X, joined.column("groups", groups), groups
    if groups not in names:
        raise InputError(
            f"{opt.groups} is {groups!r}, which is no column of X.{suggestion(groups, names)} Give "
            "a value for each row, 'none' or 'blocks'."
        )
    return matrices.select_columns(X, [name for name in names if name != groups]), X[groups], groups


def _without_identifiers(X: Any) -> tuple[Any, dict[str, Array]]:
    """X without the columns that are named as identifiers and hold no fractions, and those."""
    names = matrices.column_names(X) or []
    identifiers = {}
    if matrices.is_anndata(X) or not matrices.are_distinct(names):
        return X, {}
    for name in filter(is_identifier, names):
        values, absent = per_row_values(name, X[name], len(X))
        if values.dtype.kind != "f" or not (values[~absent] % 1).any():
            identifiers[name] = as_words(values, absent)
    if not identifiers:
        return X, {}
    warnings.warn(f"Set aside as identifiers: {', '.join(identifiers)}.", stacklevel=3)
    features = [name for name in names if name not in identifiers]
    return matrices.select_columns(X, features), identifiers


def _facts_beside(y: Any, joined: Joined | None) -> dict[str, Array]:
    """The metadata's columns, any of which may name the rows' subjects."""
    if not joined:
        return {}
    facts = {}
    for name, column in joined.facts.items():
        if name != getattr(y, "name", None):
            facts[str(name)] = as_words(*per_row_values(str(name), column, len(column)))
    return facts


def _grouping(groups: Any, name: str, rows: int) -> Grouping:
    if isinstance(groups, str):
        return by_keyword(groups)
    return by_column(name, as_words(*per_row_values("groups", groups, rows)))


def _response(y: Any, rows: int, score: str | None, missing: str) -> Response:
    values, absent = per_row_values("y", y, rows)
    are_floats = values.dtype.kind == "f" and np.isfinite(values[~absent]).all()
    if score == "r2" or (
        not score and are_floats and type_of_target(values[~absent]) == "continuous"
    ):
        numbers = None
        if values.dtype.kind in "iuf":
            numbers = np.where(absent, np.nan, values)
        return Target.of("y", numbers, missing, CellNames())
    return classes_of(y, rows, "compare", missing)


def _methods(given: Any, names: tuple[str, ...] | None) -> list[str | Transformer]:
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif isinstance(given, list | tuple):
        pairs = [(None, each) for each in given]
    else:
        pairs = [(None, given)]
    methods: dict[str, str | Transformer] = {}
    for name, method in pairs:
        if isinstance(method, str):
            (known,) = CompareOptions(methods=(method,)).methods
            methods[known] = known
        elif not all(hasattr(method, needed) for needed in ("fit", "transform", "get_params")):
            raise InputError(
                f"The method {method!r} cannot place held-out rows. Give a method's name, or a "
                "scikit-learn transformer that has `fit` and `transform`."
            )
        else:
            name = unused_name(str(name or type(method).__name__), {*_RESERVED, *methods})
            methods[name] = Transformer.of(name, method, names)
    return list(methods.values())


def _frame(summary: dict[str, Any]) -> pd.DataFrame:
    """It warns of what a user who reads only the scores would miss."""
    scores = pd.DataFrame(summary.pop("scores")).astype({"k": "Int64", "dims": "Int64"})
    if summary["groups_found"]:
        warnings.warn(f"{summary['groups_reason']} {summary['answer']}", stacklevel=3)
    for name, why in summary["skipped"].items():
        warnings.warn(f"Skipped {name}: {why}", stacklevel=3)
    scores.attrs = summary
    return scores


def _predictions(findings: Findings, y: Any) -> pd.DataFrame:
    """Classes are given back as the values of y."""
    labels = None
    if not isinstance(findings.response, Target):
        codes, firsts = np.unique(findings.response.codes, return_index=True)
        labels = np.ravel(np.asarray(y, object))[firsts[codes >= 0]]
    index = y.index if isinstance(y, pd.Series) else None
    return pd.DataFrame(findings.prediction_columns(labels), index=index).infer_objects()
