"""Distances under the metrics that have no reduced form, from SciPy and scikit-learn."""

import json

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.metrics import Metric


def pairwise(left: Array, right: Array, metric: Metric) -> Array:
    """left × right. If both are the same rows, each pair is measured once."""
    if metric.allows_nan:
        from sklearn.metrics.pairwise import nan_euclidean_distances

        return nan_euclidean_distances(left, right)
    from scipy.spatial.distance import cdist, pdist, squareform

    how, params = metric.user.function if metric.user else metric.name, json.loads(metric.params)
    if left is right:
        return squareform(pdist(left, how, **params))
    return np.ascontiguousarray(cdist(left, right, how, **params))
