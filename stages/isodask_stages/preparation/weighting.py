"""A weighted, standardised or Mahalanobis metric is a plain one, after a linear map of the rows."""

import json
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import NOTHING, Array
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import Metric

#: A correlation matrix with a smaller eigenvalue is singular but for rounding.
_SINGULAR = 1e-12


class Weighting(NamedTuple):
    """A factor for each column, or a matrix. The other is empty."""

    stretch: Array = NOTHING
    whitening: Array = np.empty((0, 0))


def checked_params(metric: Metric, features: int) -> dict[str, Array]:
    """Its parameters that have a number for each feature, or for each two."""
    shape = (features, features) if metric.whitens else (features,)
    arrays = {}
    for name, value in json.loads(metric.params).items():
        if name == "p":
            continue
        array = arrays[name] = np.asarray(value, float)
        where = f"{name} in {opt.metric_params}"
        if array.shape != shape:
            raise InputError(f"{where} has the shape {array.shape}. Give one of {shape}.")
        if not np.isfinite(array).all() or (
            array.ndim == 1 and (array.min() < 0 or not array.any())
        ):
            raise InputError(f"{where} must be finite, and as weights or variances not negative.")
    return arrays


def from_params(metric: Metric, features: int) -> Weighting:
    """The map that the metric's parameters ask for."""
    given = checked_params(metric, features)
    if "w" in given:
        return Weighting(stretch=given["w"] ** (1 / metric.power))
    if "VI" in given:
        return Weighting(whitening=_root_of_precision(given["VI"]))
    return from_spread(given["V"])


def from_spread(spread: Array) -> Weighting:
    """From the columns' variances, or their covariance matrix. A constant column is left out."""
    variances = spread
    if spread.ndim != 1:
        variances = spread.diagonal()
    varying = variances > 0
    stretch = 1 / np.sqrt(np.where(varying, variances, np.inf))
    if spread.ndim == 1:
        return Weighting(stretch=stretch)
    correlations = stretch[:, None] * spread * stretch + np.diag(~varying)
    values, vectors = np.linalg.eigh(correlations)
    if values[0] < _SINGULAR * values[-1]:
        raise InputError(
            f"The covariance matrix has rank {(values >= _SINGULAR * values[-1]).sum()} of "
            f"{len(values)}, so {opt.metric('mahalanobis')} is undefined. Leave out the columns "
            f"that follow from others, or give VI in {opt.metric_params}."
        )
    return Weighting(whitening=stretch[:, None] * vectors / np.sqrt(values))


def _root_of_precision(precision: Array) -> Array:
    """L, such that L Lᵀ is the precision matrix. Columns in different units keep their digits."""
    sizes = np.sqrt(np.abs(precision.diagonal()))
    sizes[sizes == 0] = 1
    values, vectors = np.linalg.eigh((precision + precision.T) / 2 / sizes / sizes[:, None])
    if values[0] < -1e-8 * abs(values[-1]):
        raise InputError(
            f"VI in {opt.metric_params} has a negative eigenvalue, so some squared distances would "
            "be negative. Give the inverse of a covariance matrix."
        )
    return sizes[:, None] * vectors * np.sqrt(values.clip(0))
