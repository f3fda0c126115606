"""Whether the rows' order in the file is that of a series, and its folds if so."""

from dataclasses import replace
from functools import partial

import numpy as np

from isodask.evaluation.grouping import stored_outcome
from isodask.inputs.points import GRAM_VALUES, Points, StoredPoints
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.distances.pairs import pair_distances
from isodask_stages.evaluate import dependence
from isodask_stages.evaluate.folds import block_folds, is_one_series

_MOST_PROBES, _FEWEST_PROBES = 2000, 200


def _points_in_order(plain: StoredPoints, copies: StepResult) -> tuple[Points, Array]:
    """The distinct rows in the order of the file, and their labels."""
    firsts = copies["firsts"]
    return replace(plain.open(), rows=copies["rows"][firsts]), copies["labels"][firsts]


def _squares(points: Points, ignored: Array | None, one: Array, other: Array) -> Array:
    """The squared distances of pairs of rows, without the ignored columns."""
    out = np.empty(len(one))
    for tile in points.tiles_of(one):
        left, each = points.take(one[tile]), np.arange(len(tile))
        if points.metric.is_precomputed:
            out[tile] = left[each, points.rows[other[tile]]] ** 2
            continue
        right = points.take(other[tile])
        if ignored is not None:
            left, right = (rows[:, np.flatnonzero(~ignored)] for rows in (left, right))
        out[tile] = pair_distances(left, each, right, each, 2)
    return out


def _probes(points: Points, labels: Array, seed: int) -> dependence.Probes:
    count = np.clip(GRAM_VALUES // points.chunks.shape.row_values, _FEWEST_PROBES, _MOST_PROBES)
    return dependence.choose_probes(labels, count, seed)


def _can_measure(points: Points, probes: dependence.Probes) -> bool:
    is_graph = points.metric.is_precomputed and points.chunks.shape.sparse
    return len(probes.rows) > 0 and not is_graph


def examine_order(
    plain: StoredPoints, copies: StepResult, target: StepResult | None, seed: int
) -> Block:
    """Whether rows resemble their neighbours in the file, beyond what sorting them explains."""
    points, labels = _points_in_order(plain, copies)
    outcome = stored_outcome(target, points.rows, labels)
    probes = _probes(points, labels, seed)
    if not _can_measure(points, probes) or (target and outcome.is_sorted()):
        return {"resemblance": None}
    keys, has_a_trend = None, False
    if not outcome.comes_in_runs():  # If it does, columns that only rise are a series that drifts.
        pairs = np.sort([probes.rows, probes.random[0]], axis=0)[:, : points.chunks.shape.tile]
        if not points.metric.is_precomputed:
            keys = dependence.sorting_columns(*map(points.take, pairs))
            has_a_trend = bool(keys.any())
        if target:
            has_a_trend |= dependence.sorting_columns(*outcome.values[pairs, None])[0]
    if keys is not None and keys.all():
        return {"resemblance": None}
    others = probes.lagged if has_a_trend else probes.random
    return {"resemblance": dependence.resemblance(probes, others, partial(_squares, points, keys))}


def in_blocks(
    plain: StoredPoints, copies: StepResult, folds: int, seed: int
) -> tuple[Array, Array, bool]:
    """As from `block_folds`, and whether each class was cut by itself. A copy of a row goes with
    the first."""
    points, labels = _points_in_order(plain, copies)
    probes, gaps = _probes(points, labels, seed), np.zeros(points.size, bool)
    if _can_measure(points, probes):
        usual = np.median(_squares(points, None, probes.rows, probes.random[0]))
        steps = _squares(points, None, np.arange(1, points.size), np.arange(points.size - 1))
        gaps[1:] = dependence.find_gaps(steps, usual)
    by_content = np.empty((2, points.size), int)
    by_content[:, copies["copies"][copies["firsts"]]] = block_folds(labels, gaps, folds)
    found, beside = by_content[:, copies["copies"]]
    return found, beside, bool(labels.any()) and not is_one_series(labels, gaps)
