"""Folds, and a classifier that is tuned and trained without seeing its test rows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from isodask_stages.arrays import Array

#: An SVM's time grows with the square of its training rows, or worse.
MAX_TRAINING, _MAX_TUNING = 3000, 600
_INNER_FOLDS = 3
# The plainest setting comes first, and wins a tie. γ is in units of 1 / mean squared distance.
_SVM_GRID = [(c, gamma) for gamma in (2.0, 0.5, 8.0) for c in (1.0, 10.0, 100.0)]
_KNN_GRID = [10, 5, 3, 1]

#: From squared distances, test × training, to predicted labels.
Predict = Callable[[Array], Array]


def assign_folds(groups: Array, labels: Array, folds: int, seed: int) -> Array:
    """A stratified fold for each row. The rows of a group share theirs."""
    _, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups)
    classes = np.full(len(sizes), labels.max())
    np.minimum.at(classes, groups, labels)
    order = np.lexsort((np.random.default_rng(seed).permutation(len(sizes)), -sizes, classes))
    return (np.argsort(order) % folds)[groups]


def stratified_sample(groups: Array, labels: Array, limit: int, seed: int) -> Array:
    """Up to `limit` rows with the classes in proportion, in an order set by their content."""
    rows = np.lexsort((labels, groups))
    if len(rows) > limit:
        rows = np.random.default_rng(seed).permutation(rows)
        rows = rows[np.argsort(labels[rows], kind="stable")][np.arange(limit) * len(rows) // limit]
    return rows


def train(
    kind: str, squares: Array, as_new: Array, labels: Array, groups: Array, seed: int
) -> Predict:
    """Tune a classifier by inner cross-validation, and then fit it.

    `squares` has the squared distances among the training rows. `as_new` has those to them from
    where each would be placed as a new row. Tuning is scored on the latter, because a supervised
    method's training coordinates already encode their labels.
    """
    unit = squares.mean() or 1.0
    fit: Any = _svm if kind == "svm" else _knn
    grid: Sequence[Any] = _SVM_GRID if kind == "svm" else _KNN_GRID
    rows = stratified_sample(groups, labels, _MAX_TUNING if kind == "svm" else len(labels), seed)
    folds, trials = assign_folds(groups[rows], labels[rows], _INNER_FOLDS, seed), []
    for fold in range(_INNER_FOLDS):
        known, held = rows[folds != fold], rows[folds == fold]
        if len(known) and len(held):
            among, across = squares[np.ix_(known, known)] / unit, as_new[np.ix_(held, known)] / unit
            trials.append((among, labels[known], across, labels[held]))
    best, fewest = grid[0], len(rows) + 1
    for setting in grid:
        errors = 0
        for among, known_labels, across, truth in trials:
            if errors < fewest:  # Otherwise it has lost already.
                errors += (fit(among, known_labels, setting)(across) != truth).sum()
        if errors < fewest:
            best, fewest = setting, errors
    predict = fit(squares / unit, labels, best)
    return lambda across: predict(across / unit)


def _svm(squares: Array, labels: Array, setting: tuple[float, float]) -> Predict:
    from sklearn import config_context
    from sklearn.svm import SVC

    if (labels == labels[0]).all():
        return lambda across: np.full(len(across), labels[0])
    c, gamma = setting
    with config_context(assume_finite=True, skip_parameter_validation=True):
        svm = SVC(C=c, kernel="precomputed", random_state=0).fit(np.exp(-gamma * squares), labels)
    return lambda across: svm.predict(np.exp(-gamma * across))


def _knn(_: Array, labels: Array, k: int) -> Predict:
    k = min(k, len(labels))

    def predict(across: Array) -> Array:
        nearest = np.argpartition(across, k - 1, axis=1)[:, :k]
        nearest = np.take_along_axis(nearest, np.take_along_axis(across, nearest, 1).argsort(), 1)
        near = labels[nearest]
        votes = (near[:, :, None] == near[:, None, :]).sum(axis=2)
        return near[np.arange(len(near)), votes.argmax(axis=1)]  # The nearest breaks a tie.

    return predict


def within_noise(best: Sequence[float], other: Sequence[float]) -> bool:
    """Whether a paired t-test over folds finds no gap at the 5% level.

    Folds share training rows, so the variance has Nadeau and Bengio's correction.
    """
    from scipy.special import stdtrit

    gaps, folds = np.subtract(best, other), len(best)
    error = np.sqrt(gaps.var(ddof=1) * (1 / folds + 1 / (folds - 1)))
    return bool(gaps.mean() <= stdtrit(folds - 1, 0.975) * error + 1e-12)
