"""Distances under the metrics that have no reduced form."""

import json

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.metrics import SIGNED_BRAYCURTIS, Metric
from isodask_stages.native import kernel

#: The rows that one row is measured against at once. Their sums stay in the nearest cache.
_STRIP_ROWS = 128


def pairwise(left: Array, right: Array, metric: Metric) -> Array:
    """left × right. If both are the same rows, each pair is measured once."""
    if metric.allows_nan:
        return _nan_euclidean(left, right)
    from scipy.spatial.distance import cdist, pdist, squareform

    how = "braycurtis" if metric.name == SIGNED_BRAYCURTIS else metric.name
    function = metric.user.function if metric.user else how
    params = json.loads(metric.params)
    if left is right:
        found = squareform(pdist(left, function, **params))
    else:
        found = np.ascontiguousarray(cdist(left, right, function, **params))
    if metric.name == "jensenshannon":
        # For rows in the same proportions, SciPy takes the root of a sum that may round below 0.
        found[np.isnan(found)] = 0
    return found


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
