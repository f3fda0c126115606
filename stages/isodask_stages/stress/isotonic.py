"""Isotonic regression: the rising sequence that is nearest to some values, by least squares."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper, kernel

#: Dissimilarities that differ by under this share are tied. Distances have about ten digits.
TIED = 1e-10


class Shepard(NamedTuple):
    """Some pairs, by rising dissimilarity."""

    dissimilarities: Array
    distances: Array
    disparities: Array


class Pools(NamedTuple):
    """Weighted values, as `pool_violators` takes them."""

    sums: Array
    weights: Array
    ends: Array

    @classmethod
    def empty(cls, count: int) -> "Pools":
        return cls(np.empty(count), np.empty(count), np.empty(count, np.int64))


def isotonic(values: Array, weights: Array) -> Array:
    """SciPy's would take longer to import than most fits take."""
    fitted = np.empty(len(values))
    _fit(Pools(values * weights, weights.copy(), np.empty(len(values), np.int64)), fitted)
    return fitted


@kernel
def _fit(pools: Pools, fitted: Array) -> int:
    pool_violators(pools, fitted)
    return 0


@helper
def pool_violators(pools: Pools, fitted: Array) -> None:
    """Fits as many values as `fitted` has places. The pools are overwritten."""
    sums, weights, ends = pools
    count = 0
    for at in range(len(fitted)):
        total, weight = sums[at], weights[at]
        while count and sums[count - 1] * weight >= total * weights[count - 1]:
            count -= 1
            total += sums[count]
            weight += weights[count]
        sums[count], weights[count], ends[count] = total, weight, at + 1
        count += 1

    start = 0
    for pool in range(count):
        for at in range(start, ends[pool]):
            fitted[at] = sums[pool] / weights[pool]
        start = ends[pool]


def starts_of_ties(rising: Array) -> Array:
    """Whether each of these dissimilarities is the first of its value."""
    return np.diff(rising, prepend=-np.inf) > TIED * rising


def kruskal_disparities(dissimilarities: Array, distances: Array, weights: Array) -> Array:
    """From the exact ranks. Tied pairs need not get equal disparities, so they are taken in the
    order of their distances: Kruskal's primary approach."""
    order = np.argsort(dissimilarities)
    is_first = starts_of_ties(dissimilarities[order])
    is_last = np.append(is_first[1:], True)
    tied = np.flatnonzero(~(is_first & is_last))
    ranks = np.cumsum(is_first)[tied]
    order[tied] = order[tied][np.lexsort((distances[order[tied]], ranks))]

    disparities = np.empty(len(order))
    disparities[order] = isotonic(distances[order], weights[order])
    return disparities
