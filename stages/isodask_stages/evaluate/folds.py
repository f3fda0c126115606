"""Which fold each row is held out in. For a continuous outcome, all rows have one label."""

import numpy as np

from isodask_stages.arrays import Array

#: scikit-learn's splitter takes a Python loop for each group and fold.
_MOST_SPLIT_GROUPS = 5000
#: A class is cut at its gaps, unless one part would then have more than this share of it.
_LARGEST_PART = 0.9


def assign_folds(groups: Array, labels: Array, folds: int, seed: int) -> Array:
    """A stratified fold for each row, by dealing out the groups. That suits small groups, such as
    the copies of a row."""
    _, groups = np.unique(groups, return_inverse=True)
    sizes = np.bincount(groups)
    classes = np.full(len(sizes), labels.max())
    np.minimum.at(classes, groups, labels)
    order = np.lexsort((np.random.default_rng(seed).permutation(len(sizes)), -sizes, classes))
    return (np.argsort(order) % folds)[groups]


def grouped_folds(groups: Array, labels: Array, folds: int, seed: int) -> Array:
    """The same for groups of any size and mixture. There are at least as many groups as folds."""
    from sklearn.model_selection import StratifiedGroupKFold

    names, groups = np.unique(groups, return_inverse=True)
    # The splitter warns of a class with fewer rows than folds.
    if len(names) > _MOST_SPLIT_GROUPS or np.unique(labels, return_counts=True)[1].min() < folds:
        return assign_folds(groups, labels, folds, seed)
    # Its own shuffling spoils the stratification before scikit-learn 1.8.
    shuffled = np.random.default_rng(seed).permutation(len(names))[groups]
    found = groups * 0
    for fold, (_, held) in enumerate(StratifiedGroupKFold(folds).split(labels, labels, shuffled)):
        found[held] = fold
    return np.unique(found, return_inverse=True)[1]


def is_one_series(labels: Array, gaps: Array) -> bool:
    """Whether the rows run on smoothly as their label changes. `gaps` says which rows do not
    continue the row before."""
    changes = 1 + np.flatnonzero(np.diff(labels))
    return bool(len(changes) > labels.max() and gaps[changes].mean() < 0.5)


def block_folds(labels: Array, gaps: Array, folds: int) -> tuple[Array, Array]:
    """Folds of consecutive rows: of one series, or else of each class.

    Also returns, for each row, the other fold that it is too near to be trained on for, or −1.
    """
    if is_one_series(labels, gaps):
        # A cut at a change would always set held-out rows beside another class, and a cut
        # elsewhere beside their own.
        runs = 1 + int(np.count_nonzero(np.diff(labels)))
        return _with_margins(len(labels), folds, len(labels) // runs)
    found = np.empty(len(labels), int)
    for rows in np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1]):
        found[rows] = _parts(gaps[rows] | (np.diff(rows, prepend=0) > 1), folds)
    return np.unique(found, return_inverse=True)[1], np.full(len(labels), -1)


def _with_margins(count: int, folds: int, margin: int) -> tuple[Array, Array]:
    rows = np.arange(count)
    margin = min(margin, count // folds // 2)
    own, before, after = (
        (rows + step).clip(0, count - 1) * folds // count for step in (0, -margin, margin)
    )
    return own, np.where(before < own, before, np.where(after > own, after, -1))


def _parts(gaps: Array, folds: int) -> Array:
    """One class's rows in consecutive parts. A cut moves to the nearest gap, so that no subject or
    episode is split. With few gaps, some parts are empty."""
    cuts = np.arange(1, folds) * len(gaps) / folds
    places = np.r_[0, np.flatnonzero(gaps), len(gaps)]
    moved = places[np.abs(places - cuts[:, None]).argmin(axis=1)]
    if np.diff(np.r_[0, moved, len(gaps)]).max() <= _LARGEST_PART * len(gaps):
        cuts = moved
    return np.searchsorted(cuts, np.arange(len(gaps)), "right")


def stratified_sample(copies: Array, labels: Array, limit: int, seed: int) -> Array:
    """Up to `limit` rows with the classes in proportion. `copies` numbers them by their content,
    which sets their order."""
    rows = np.lexsort((labels, copies))
    if len(rows) > limit:
        rows = np.random.default_rng(seed).permutation(rows)
        rows = rows[np.argsort(labels[rows], kind="stable")][np.arange(limit) * len(rows) // limit]
    return rows
