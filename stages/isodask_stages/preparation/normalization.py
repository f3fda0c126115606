"""Making rows of different totals comparable. A row of zeros stays as it is."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, divide_rows, is_sparse, stored_values
from isodask_stages.native import kernel

_SMALL_COUNTS = 16


class _Composition(NamedTuple):
    """What the centred log-ratio needs to know of whole rows, which are dense."""

    totals: Array
    #: Of a row's shares that are not zero: the smallest, and the sum of their logarithms over the
    #: number of all columns.
    least_shares: Array
    mean_logs: Array
    #: The part of its columns that are zero.
    zeros: Array

    @classmethod
    def of(cls, rows: Array) -> "_Composition":
        totals = rows.sum(axis=1)
        is_zero = rows == 0
        shares = np.divide(rows, totals[:, None], out=np.ones(rows.shape), where=~is_zero)
        return cls(totals, shares.min(axis=1), np.log(shares).mean(axis=1), is_zero.mean(axis=1))


def share_for_zeros(sizes: Array) -> float:
    """A logarithm needs one. It is half the smallest share that these rows have, as if that were
    the limit of detection."""
    return float(_Composition(*sizes.T).least_shares.min() / 2)


def centred_log_ratios(rows: Array, sizes: Array, zero_share: float) -> Array:
    """The logarithms of the shares, less their mean. The rows may be only some columns."""
    whole = _Composition(*sizes.T)
    shares = np.full(rows.shape, zero_share)
    np.divide(rows, whole.totals[:, None], out=shares, where=rows != 0)
    means = whole.mean_logs + whole.zeros * np.log(zero_share)
    return np.log(shares, out=shares) - means[:, None]


def row_sizes(rows: Rows, how: str) -> Array:
    """What each row is divided by. For `clr`, a `_Composition` in each line."""
    if how == "clr":
        return np.column_stack(_Composition.of(rows))
    if how == "l2":
        return np.sqrt((rows * rows).sum(axis=1))
    return rows.sum(axis=1)


def usual_total(sizes: Array) -> float:
    """The median, among the rows that are not empty."""
    if not sizes.any():
        return 1.0
    return float(np.median(sizes[sizes > 0]))


def normalized(rows: Rows, sizes: Array, how: str, total: float) -> Rows:
    """It overwrites the rows, which may be only some columns of those that have these sizes."""
    divisors = np.where(sizes > 0, sizes, 1)
    if how == "counts":
        _log_counts(rows, divisors / total)
        return rows
    divide_rows(rows, divisors)
    if how == "hellinger":
        values = stored_values(rows)
        np.sqrt(values, out=values)
    return rows


def _log_counts(rows: Rows, divisors: Array) -> None:
    """Each value becomes log(1 + value / its row's divisor).

    The logarithm would be most of the cost of reading a sparse row. But nearly all its entries are
    the same few small counts, so theirs are looked up.
    """
    if not is_sparse(rows):
        divide_rows(rows, divisors)
        np.log1p(rows, out=rows)
        return
    table = np.log1p(np.arange(_SMALL_COUNTS) / divisors[:, None])
    others = np.empty(len(rows.data), np.int32)
    others = others[: _look_up(rows.indptr.astype(np.int64), rows.data, divisors, table, others)]
    rows.data[others] = np.log1p(rows.data[others])


@kernel
def _look_up(starts: Array, values: Array, divisors: Array, table: Array, others: Array) -> int:
    """The entries that are not in the table are only divided, and listed. Returns their number."""
    count = 0
    for row in range(len(divisors)):
        for at in range(starts[row], starts[row + 1]):
            value = values[at]
            if 0 <= value < _SMALL_COUNTS and value == int(value):
                values[at] = table[row, int(value)]
            else:
                values[at] = value / divisors[row]
                others[count] = at
                count += 1
    return count


def denormalized(rows: Array, how: str) -> Array:
    """Counts at the usual total, shares, or rows of length 1. A row's own size is lost."""
    if how == "counts":
        return np.expm1(rows.clip(0))
    if how == "hellinger":
        return rows.clip(0) ** 2
    if how == "clr":
        ratios = np.exp(rows - rows.max(axis=-1, keepdims=True))
        return ratios / ratios.sum(axis=-1, keepdims=True)
    return rows
