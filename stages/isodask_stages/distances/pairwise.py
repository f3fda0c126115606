"""Distances under the metrics that have no reduced form."""

import json

import numpy as np

from isodask_stages.arrays import Array, Rows, spans
from isodask_stages.distances.entries import Entries
from isodask_stages.distances.formulas import FORMULAS, Tile
from isodask_stages.metrics import Metric
from isodask_stages.native import kernel
from isodask_stages.native.lanes import LANES

#: The rows that one row is measured against at once. Their sums stay in the nearest cache.
_STRIP_ROWS = 128


def pairwise(left: Rows, right: Rows, metric: Metric) -> Array:
    """left × right."""
    if metric.name in FORMULAS:
        return _by_formula(left, right, metric)
    if metric.allows_nan:
        return _nan_euclidean(left, right)
    from scipy.spatial.distance import cdist, pdist, squareform

    function = metric.user.function if metric.user else metric.name
    params = json.loads(metric.params)
    if left is right:  # Each pair is measured once.
        return squareform(pdist(left, function, **params))
    return np.ascontiguousarray(cdist(left, right, function, **params))


def paired(left: Rows, right: Rows, metric: Metric) -> Array:
    """From each left row to the right row in its place."""
    at_once = 1
    if metric.name in FORMULAS:  # Their call costs more than the other pairs of a small square.
        at_once = 2 * LANES
    out = np.empty(left.shape[0])
    for span in spans(len(out), at_once):
        out[span] = pairwise(left[span], right[span], metric).diagonal()
    return out


def _by_formula(left: Rows, right: Rows, metric: Metric) -> Array:
    given = json.loads(metric.params).get("w")
    weights = np.ones(left.shape[1]) if given is None else np.array(given)
    if metric.name == "chebyshev":  # In SciPy, its weights only choose the columns.
        weights = np.sign(weights)

    def weighted(rows: Rows) -> Entries:
        entries = Entries.of(rows)
        if given is None:
            return entries
        return entries._replace(values=entries.values * weights[entries.columns])

    own = Tile.of(weighted(left))
    others = weighted(right)
    out = np.empty((left.shape[0], right.shape[0]))
    with np.errstate(divide="ignore", invalid="ignore"):  # The caller names such a pair.
        for strip in spans(out.shape[1], _STRIP_ROWS):
            out[:, strip] = FORMULAS[metric.name](own, Tile.of(others.part(strip)), weights)
    return out


def _nan_euclidean(left: Array, right: Array) -> Array:
    """scikit-learn's definition, from differences: its own products lose the digits that an offset
    takes. It is NaN for two rows with no column in common."""
    left, out = np.ascontiguousarray(left), np.empty((len(left), len(right)))
    for first in range(0, len(right), _STRIP_ROWS):
        columns = np.ascontiguousarray(right[first : first + _STRIP_ROWS].T)
        sums, shared = np.zeros((2, len(left), columns.shape[1]))
        _add_known_squares(left, columns, sums, shared)
        with np.errstate(invalid="ignore"):
            out[:, first : first + _STRIP_ROWS] = np.sqrt(sums / shared * left.shape[1])
    return out


@kernel
def _add_known_squares(left: Array, columns: Array, sums: Array, shared: Array) -> int:
    for row in range(len(left)):
        for feature in range(len(columns)):
            value = left[row, feature]
            for other in range(columns.shape[1]):
                step = value - columns[feature, other]
                is_known = step == step
                sums[row, other] += step * step if is_known else 0.0
                shared[row, other] += 1.0 if is_known else 0.0
    return 0
