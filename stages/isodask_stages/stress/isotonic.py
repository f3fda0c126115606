"""Isotonic regression: the rising sequence that is nearest to some values, by least squares."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import kernel

#: Dissimilarities that differ by under this share are tied. Distances have about ten digits.
TIED = 1e-10


class Shepard(NamedTuple):
    """Some pairs, by rising dissimilarity."""

    dissimilarities: Array
    distances: Array
    disparities: Array


def isotonic(values: Array, weights: Array) -> Array:
    """SciPy's would take longer to import than most fits take."""
    sums = values * weights
    ends = np.empty(len(values), np.int64)
    weights = weights.copy()
    pools = _pool_violators(sums, weights, ends)
    return np.repeat(sums[:pools] / weights[:pools], np.diff(ends[:pools], prepend=0))


@kernel
def _pool_violators(sums: Array, weights: Array, ends: Array) -> int:
    """Returns the number of pools. Those take the first places of the arrays."""
    pools = 0
    for at in range(len(sums)):
        total, weight = sums[at], weights[at]
        while pools and sums[pools - 1] * weight >= total * weights[pools - 1]:
            pools -= 1
            total += sums[pools]
            weight += weights[pools]
        sums[pools], weights[pools], ends[pools] = total, weight, at + 1
        pools += 1
    return pools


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
