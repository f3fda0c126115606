"""Column statistics, and the filling and scaling that a fit learns from them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import (
    NOTHING,
    Array,
    Rows,
    is_sparse,
    scale_columns,
    stored_values,
    with_values,
)
from isodask_stages.metrics import EUCLIDEAN, Metric
from isodask_stages.native import kernel
from isodask_stages.preparation.centred import Centred
from isodask_stages.preparation.normalization import (
    centred_log_ratios,
    denormalized,
    normalized,
    row_sizes,
)
from isodask_stages.preparation.row_maps import ROW_MAPS
from isodask_stages.sparse_products import Compressed

#: A matrix with at least this share of its cells filled gains nothing from being sparse.
SPARSE_BELOW = 0.25
#: What a long sum, or printing with 15 digits, may leave of a value.
_ROUNDING = 1e-14


class Moments(NamedTuple):
    """Of each column. `spread` is the sum of squared deviations, and `filled` counts the values
    that are not zero."""

    total: Array
    mean: Array
    spread: Array
    low: Array
    high: Array
    filled: Array

    def deviation(self) -> Array:
        return np.where(self.low < self.high, np.sqrt(self.spread / self.total), 0)

    def varies(self) -> Array:
        """Whether each column is more than a constant and its rounding, as a sum of shares is."""
        return self.deviation() > _ROUNDING * np.abs(self.mean)


class _ColumnSums(NamedTuple):
    """As `Moments`, about a first estimate of the mean. `excess` is the sum of the deviations."""

    excess: Array
    spread: Array
    low: Array
    high: Array
    filled: Array


def moments(rows: Rows, counts: Array) -> Moments:
    """Of the columns of these rows, each row weighed by its count."""
    total = counts.sum()
    mean = counts @ rows / total
    if is_sparse(rows):
        sums = _sums_of_columns(rows, counts, mean)
    else:
        steps = rows - mean
        sums = _ColumnSums(
            excess=counts @ steps,
            spread=counts @ np.square(steps, out=steps),
            low=rows.min(axis=0),
            high=rows.max(axis=0),
            filled=counts @ (rows != 0),
        )
    mean += sums.excess / total  # What rounding took from the first sum.
    mean = mean.clip(sums.low, sums.high)  # This makes a constant column's mean exact.
    return Moments(np.array([total], float), mean, sums.spread, sums.low, sums.high, sums.filled)


def _sums_of_columns(rows: Rows, counts: Array, mean: Array) -> _ColumnSums:
    excess, spread, filled = np.zeros((3, len(mean)))
    low = np.full(len(mean), np.inf)
    sums = _ColumnSums(excess, spread, low, -low, filled)
    _add_entries(Compressed.of_rows(rows), counts.astype(float), mean, sums)

    zeros = counts.sum() - filled
    return _ColumnSums(
        excess=excess - zeros * mean,
        spread=spread + zeros * mean**2,
        low=np.where(zeros > 0, np.minimum(sums.low, 0), sums.low),
        high=np.where(zeros > 0, np.maximum(sums.high, 0), sums.high),
        filled=filled,
    )


@kernel
def _add_entries(rows: Compressed, counts: Array, mean: Array, sums: _ColumnSums) -> int:
    """Those that are not zero."""
    for row in range(len(counts)):
        for at in range(rows.starts[row], rows.starts[row + 1]):
            column = rows.positions[at]
            value = rows.values[at]
            if value != 0:
                step = value - mean[column]
                sums.excess[column] += counts[row] * step
                sums.spread[column] += counts[row] * step * step
                sums.low[column] = min(sums.low[column], value)
                sums.high[column] = max(sums.high[column], value)
                sums.filled[column] += counts[row]
    return 0


def pooled_mean(
    weight: Any, mean: Array, other_weight: Any, other_mean: Array
) -> tuple[Array, Array, Any]:
    """Chan, Golub and LeVeque's update for two groups of rows: the mean of both, the step between
    their means, and the factor by which that step's square adds to their scatter."""
    total = weight + other_weight
    step = other_mean - mean
    return mean + step * (other_weight / total), step, weight * other_weight / total


def pool(parts: Iterable[Moments]) -> Moments:
    """The moments of all the parts' rows together."""
    remaining = iter(parts)
    both = next(remaining)
    for part in remaining:
        mean, step, pull = pooled_mean(both.total, both.mean, part.total, part.mean)
        both = Moments(
            both.total + part.total,
            mean,
            both.spread + part.spread + step**2 * pull,
            np.minimum(both.low, part.low),
            np.maximum(both.high, part.high),
            both.filled + part.filled,
        )
    return both


def shift_and_scale(columns: Moments, how: str, metric: Metric = EUCLIDEAN) -> tuple[Array, Array]:
    """A constant column is only shifted, unless it is so large that its rounding would show.

    Data that could be sparse is not shifted even if it is dense, so that both round alike,
    unless the metric would see that.
    """
    if how == "minmax":
        centre = (columns.high + columns.low) / 2
        width = (columns.high - columns.low) / 2
    else:
        # Sums depend on the order of the rows in their last bits, which would then break ties.
        # Rounding to 32 bits removes that.
        fraction, exponent = np.frexp(columns.deviation())
        width = np.ldexp(np.round(fraction * 2.0**32), exponent - 32)
        step = np.ldexp(1.0, exponent - 32)
        centre = np.where(width > 0, np.round(columns.mean / step) * step, columns.mean)
    if metric.ignores_shifts and columns.filled.mean() < SPARSE_BELOW * columns.total[0]:
        centre = np.zeros_like(centre)
    large_constant = (columns.low < columns.high) & (np.abs(columns.mean) > 1)
    width = np.where(columns.varies(), width, np.where(large_constant, np.abs(columns.mean), 1))
    return centre, 1 / width


def medians(columns: Rows) -> Array:
    """Each column's median over its finite values; 0 if it has none."""
    if is_sparse(columns):
        by_column = columns.tocsc()
        found = np.zeros(columns.shape[1])
        # Where most entries are absent, the median is 0.
        for column in np.flatnonzero(2 * np.diff(by_column.indptr) >= columns.shape[0]):
            found[column] = medians(by_column[:, [column]].toarray())[0]
        return found
    found = np.zeros(columns.shape[1])
    for at, values in enumerate(columns.T):
        known = values[np.isfinite(values)]
        if len(known):
            found[at] = np.median(known)
    return found


class Preparation(NamedTuple):
    """What is done to every row, in fitting and afterwards, in this order. An empty array skips its
    part."""

    fill: Array = NOTHING
    normalize: str = "none"
    #: The total that `counts` brings each row to.
    row_total: float = 1.0
    #: The share that `clr` gives to a zero.
    zero_share: float = 1.0
    shift: Array = NOTHING
    scale: Array = NOTHING
    #: The mean and the principal axes, features × components, that the rows are projected on.
    pca_mean: Array = NOTHING
    pca_axes: Array = np.empty((0, 0))
    #: What turns a weighted metric into a plain one: a factor for each column, or a matrix.
    stretch: Array = NOTHING
    whitening: Array = np.empty((0, 0))

    @classmethod
    def of(cls, parts: Mapping[str, Any]) -> "Preparation":
        return cls(**{name: parts[name] for name in parts.keys() & cls._fields})

    def after_projection(self) -> "Preparation":
        """What is left to do to rows that are stored as principal components, if they are."""
        if not len(self.pca_axes):
            return self
        return Preparation(stretch=self.stretch, whitening=self.whitening)

    def of_columns(self, columns: slice) -> "Preparation":
        return self._replace(
            fill=self.fill[columns], shift=self.shift[columns], scale=self.scale[columns]
        )

    def filled(self, raw: Rows, copy: bool = True) -> Rows:
        """A float64 copy with its missing values filled. Without `copy`, it may be `raw` itself."""
        if is_sparse(raw):
            rows: Rows = with_values(raw, raw.data.astype(np.float64))
        else:
            rows = np.array(raw, np.float64, order="C", copy=copy or None)
        if len(self.fill):
            values = stored_values(rows)
            holes = np.nonzero(~np.isfinite(values))
            columns = rows.indices[holes] if is_sparse(rows) else holes[1]
            values[holes] = self.fill[columns]
        return rows

    def apply(
        self, raw: Rows, metric: Metric, copy: bool = True, sizes: Array | None = None
    ) -> Rows:
        """`sizes` are the rows' own, where `raw` has only some of their columns."""
        rows = self.filled(raw, copy)
        if self.normalize != "none":
            if sizes is None:
                sizes = row_sizes(rows, self.normalize)
            if self.normalize == "clr":
                rows = centred_log_ratios(rows, sizes, self.zero_share)
            else:
                rows = normalized(rows, sizes, self.normalize, self.row_total)
        if len(self.scale):
            if not is_sparse(rows):  # Sparse rows are never shifted.
                rows -= self.shift
            scale_columns(rows, self.scale)
        if len(self.pca_axes):
            rows = Centred(rows, self.pca_mean).times(self.pca_axes)
        if len(self.stretch):
            scale_columns(rows, self.stretch)
        if len(self.whitening):
            rows = rows @ self.whitening
        if metric.row_map:
            rows = ROW_MAPS[metric.row_map](rows, metric)
        return rows

    def restore(self, rows: Array, were_sparse: bool) -> Array:
        """Back from principal components or scaled rows, as far as the input's units."""
        if len(self.pca_axes):
            rows = self.pca_mean + rows @ self.pca_axes.T
        if len(self.scale):
            rows = rows / self.scale
            if not were_sparse:
                rows += self.shift
        return denormalized(rows, self.normalize)
