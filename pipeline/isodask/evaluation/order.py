"""Whether the rows' order in the file is that of a series, and its folds if so."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from isodask.evaluation.grouping import stored_outcome
from isodask.inputs.points import GRAM_VALUES, Points
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.input.training import ForEachRow
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.evaluate import dependence
from isodask_stages.evaluate.folds import block_folds, is_one_series

_MOST_PROBES, _FEWEST_PROBES = 2000, 200


class Copies(NamedTuple):
    #: The rows in use, their classes, and numbers that are equal for identical rows.
    rows: Array
    labels: Array
    numbers: Array
    #: The position of the first with each number, in the order of the file.
    firsts: Array


class Resemblance(NamedTuple):
    #: Of the rows, that resemble their neighbours in the file. None if that could be chance.
    share: float | None


def _points_in_order(plain: StoredPoints, copies: Copies) -> tuple[Points, Array]:
    """The distinct rows in the order of the file, and their labels."""
    return replace(plain.open(), rows=copies.rows[copies.firsts]), copies.labels[copies.firsts]


def _probes(points: Points, labels: Array, seed: int) -> dependence.Probes:
    count = np.clip(GRAM_VALUES // points.chunks.shape.row_values, _FEWEST_PROBES, _MOST_PROBES)
    return dependence.choose_probes(labels, count, seed)


def _can_measure(plain: StoredPoints, probes: dependence.Probes) -> bool:
    return len(probes.rows) > 0 and not plain.is_graph


def examine_order(
    plain: StoredPoints,
    copies: StepResult[Copies],
    target: StepResult[ForEachRow] | None,
    seed: int,
) -> Resemblance:
    """Whether rows resemble their neighbours in the file, beyond what sorting them explains."""
    points, labels = _points_in_order(plain, copies.load())
    outcome = stored_outcome(target, points.rows, labels)
    probes = _probes(points, labels, seed)
    if not _can_measure(plain, probes) or (target and outcome.is_sorted()):
        return Resemblance(None)
    keys, has_a_trend = None, False
    if not outcome.comes_in_runs():  # If it does, columns that only rise are a series that drifts.
        pairs = np.sort([probes.rows, probes.random[0]], axis=0)[:, : points.chunks.shape.tile]
        if plain.has_whole_features:
            keys = dependence.sorting_columns(*map(points.take, pairs))
            has_a_trend = bool(keys.any())
        if target:
            has_a_trend |= dependence.sorting_columns(*outcome.values[pairs, None])[0]
    if keys is not None and keys.all():
        return Resemblance(None)
    others = probes.lagged if has_a_trend else probes.random
    return Resemblance(
        dependence.resemblance(probes, others, partial(points.squares_of_pairs, ignored=keys))
    )


def in_blocks(
    plain: StoredPoints, copies: Copies, folds: int, seed: int
) -> tuple[Array, Array, bool]:
    """As from `block_folds`, and whether each class was cut by itself. A copy of a row goes with
    the first."""
    points, labels = _points_in_order(plain, copies)
    probes = _probes(points, labels, seed)
    gaps = np.zeros(points.size, bool)
    if _can_measure(plain, probes):
        usual = np.nanmedian(points.squares_of_pairs(probes.rows, probes.random[0]))
        steps = points.squares_of_pairs(np.arange(1, points.size), np.arange(points.size - 1))
        gaps[1:] = dependence.find_gaps(steps, usual)
    by_content = np.empty((2, points.size), int)
    by_content[:, copies.numbers[copies.firsts]] = block_folds(labels, gaps, folds)
    found, beside = by_content[:, copies.numbers]
    return found, beside, bool(labels.any()) and not is_one_series(labels, gaps)
