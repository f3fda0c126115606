"""From points of the map back to rows, in the input's own units."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from isodask.inputs.points import GRAM_VALUES, Points
from isodask.models.model import Model
from isodask.models.rules.linear import Linear
from isodask_stages.arrays import Array, Rows, dense, sample_of, spans
from isodask_stages.errors import InputError, opt
from isodask_stages.metrics import EUCLIDEAN
from isodask_stages.preparation.scaling import Preparation
from isodask_stages.weights import interpolating, local_grams

#: The numbers of neighbours that are tried, and the training rows that they are tried on.
_COUNTS, _TRIED_ROWS = (10, 20, 40, 80), 256


def inverse_of(model: Model) -> Callable[[Array], Array]:
    """A function from points × dims to points × features."""
    if model.settings.distance.is_precomputed:
        raise InputError(
            f"With {opt.metric('precomputed')} there are no features to return to. Fit the "
            "features themselves."
        )
    if isinstance(model.rule, Linear):
        return partial(_linear, model, model.rule)
    return _Interpolation(model)


def _linear(model: Model, rule: Linear, coordinates: Array) -> Array:
    if rule.loadings is None:
        back = np.linalg.pinv(rule.axes)
    else:
        back = rule.loadings.T
    return model.preparation.restore(rule.mean + coordinates @ back, model.input_shape.sparse)


class _Interpolation:
    """Combines the training rows that are nearest in the map, but for those that were denoised.

    What the map leaves out is noise here, and more neighbours average it away. So their number is
    that which best rebuilds some training rows from the others.
    """

    def __init__(self, model: Model) -> None:
        from scipy.spatial import KDTree

        self.model = model
        self.has_nan = model.settings.distance.allows_nan
        vertices = model.kept
        if vertices is None:
            vertices = np.arange(len(model.vertex_rows))
        rows = model.vertex_rows[vertices]
        # The rows are blended as they are stored: as they were read, or as principal components.
        stored = model.preparation.after_projection()
        self.points = Points(model.chunks, rows, Preparation(stored.fill), EUCLIDEAN)
        self.coordinates = np.ascontiguousarray(model.embedding.coordinates[vertices])
        self.tree = KDTree(self.coordinates)
        count = min(_TRIED_ROWS, model.chunks.shape.tile)
        tried = sample_of(len(rows), count, seed=0)
        truth = dense(self.points.take(tried))
        units = stored.scale if len(stored.scale) else 1

        def error(k: int) -> float:
            return np.nansum(((self._rows(self.coordinates[tried], k, 1) - truth) * units) ** 2)

        self.k = min(sorted({min(k, len(rows) - 1) for k in _COUNTS}), key=error)

    def __call__(self, coordinates: Array) -> Array:
        rows = self._rows(coordinates, self.k, 0)
        if self.model.settings.pca:
            return self.model.preparation.restore(rows, self.model.input_shape.sparse)
        return rows

    def _rows(self, coordinates: Array, k: int, skipped: int) -> Array:
        """From k neighbours, after skipping the very nearest."""
        from scipy.sparse import csr_array

        nearest = self.tree.query(coordinates, range(1 + skipped, 1 + skipped + k))[1]
        parts = []
        for part in spans(len(nearest), GRAM_VALUES // k**2):
            grams = local_grams(coordinates[part], self.coordinates, nearest[part])
            parts.append(interpolating(grams))
        weights = np.vstack(parts)
        entries = weights.ravel(), nearest.ravel(), np.arange(len(nearest) + 1) * k
        mixing = csr_array(entries, shape=(len(nearest), self.points.size)).tocsc()
        if not self.has_nan:
            return self._mix(mixing, lambda rows: rows)
        # A missing value counts as the mean of those that the other neighbours have.
        each = (mixing != 0).astype(float)
        present = self._mix(each, np.isfinite)
        means = self._mix(each, np.nan_to_num) / np.where(present, present, np.nan)
        return self._mix(mixing, np.nan_to_num) + self._mix(mixing, np.isnan) * means

    def _mix(self, mixing: Any, values: Callable[[Rows], Rows]) -> Array:
        """mixing × the values of the training rows, which are read a tile at a time."""
        out = np.zeros((mixing.shape[0], self.points.chunks.shape.features))
        needed = np.flatnonzero(np.diff(mixing.indptr))
        for tile in self.points.tiles_of(needed):
            part = mixing[:, needed[tile]].tocsr()
            users = np.flatnonzero(np.diff(part.indptr))
            out[users] += dense(part[users] @ values(self.points.take(needed[tile])))
        return out
