"""Making rows of different totals comparable. A row of zeros stays as it is."""

import numpy as np

from isodask_stages.arrays import Array, Rows, divide_rows, stored_values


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
        divisors = divisors / total
    divide_rows(rows, divisors)
    values = stored_values(rows)
    if how == "counts":
        np.log1p(values, out=values)
    elif how == "hellinger":
        np.sqrt(values, out=values)
    return rows


def denormalized(rows: Array, how: str) -> Array:
    """Counts at the usual total, shares, or rows of length 1. A row's own size is lost."""
    if how == "counts":
        return np.expm1(rows.clip(0))
    if how == "hellinger":
        return rows.clip(0) ** 2
    return rows
