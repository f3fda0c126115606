"""Venna and Kaski's trustworthiness. With the map and the data swapped, it is their continuity."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.graph import places_in
from isodask_stages.native import kernel

#: Distances that differ by a smaller share are tied. One pair may be measured in two ways.
_ROUNDING = 1e-8


def row_scores(ranks: Array, size: int) -> Array:
    """Each row's own term, from the ranks in the data of its k nearest in the map. It is 1 if those
    are its k nearest in the data too, and 0 if they are its k farthest. The score is their mean."""
    k = ranks.shape[1]
    intrusion = np.maximum(ranks - k, 0).sum(axis=1)
    return 1 - 2 * intrusion / (k * (2 * size - 3 * k - 1))


@kernel
def count_nearer(to_sample: Array, distances: Array, counts: Array) -> int:
    """For each of a row's distances, add how many of its distances to a sample are shorter. A tie
    counts as a half."""
    for row in range(len(distances)):
        for place in range(distances.shape[1]):
            low = distances[row, place] * (1 - _ROUNDING)
            high = distances[row, place] * (1 + _ROUNDING)
            halves = 0
            for sampled in range(to_sample.shape[1]):
                halves += (to_sample[row, sampled] < low) + (to_sample[row, sampled] <= high)
            counts[row, place] += halves / 2
    return 0


def estimated_ranks(counts: Array, own: Array, listed: Array, is_sampled: Array) -> Array:
    """The ranks of the `listed` vertices from their `own`, by `count_nearer`. They are exact if
    every vertex is in the sample."""
    # The sample may hold the row itself, which is nearer, and the listed one, which is tied.
    has_own = is_sampled[own, None].astype(int)
    has_listed = is_sampled[listed].astype(int)
    nearer = counts - has_own - has_listed / 2
    others = is_sampled.sum() - has_own - has_listed
    return 1 + (len(is_sampled) - 2) * nearer / others


def ranks_in_row(distances: Array, own: int, others: Array) -> Array:
    """The ranks of some other rows, from 1, by one row's distances to all.

    Counting the nearer rows is quicker than sorting. Only a tie needs the sort, which then orders
    it as scikit-learn's does.
    """
    distances = distances.astype(float if distances.dtype.kind != "f" else distances.dtype)
    distances[own] = np.inf
    wanted = distances[others]
    nearer = np.sort(distances[distances <= wanted.max()])
    first = np.searchsorted(nearer, wanted)
    last = np.searchsorted(nearer, wanted, "right")
    if (last - first == 1).all():
        return last
    return places_in(np.argsort(distances), len(distances))[others] + 1
