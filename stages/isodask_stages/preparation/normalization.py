"""Making rows of different totals comparable. A row of zeros stays as it is."""

import numpy as np

from isodask_stages.arrays import Array, Rows, divide_rows, is_sparse, stored_values
from isodask_stages.native import kernel

_SMALL_COUNTS = 16


def row_sizes(rows: Rows, how: str) -> Array:
    """What each row is divided by."""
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
    return rows
