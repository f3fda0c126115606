"""Groups that grow by joining pairs, as in Kruskal's and Borůvka's methods."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper, kernel


def unite(left: Array, right: Array, count: int, largest: int) -> tuple[Array, Array]:
    """Join the pairs in order, except those that would make a group of more than `largest`.

    Returns the root of each of the `count` items, and which pairs joined two groups.
    """
    parents = np.arange(count, dtype=np.int32)
    sizes = np.ones(count, np.int32)
    used = np.zeros(len(left), bool)
    _unite(left.astype(np.int32), right.astype(np.int32), largest, parents, sizes, used)
    return parents, used


@kernel
def _unite(
    left: Array, right: Array, largest: int, parents: Array, sizes: Array, used: Array
) -> int:
    for pair in range(len(left)):
        one, other = _root(parents, left[pair]), _root(parents, right[pair])
        if one != other and sizes[one] + sizes[other] <= largest:
            parents[one], used[pair] = other, True
            sizes[other] += sizes[one]
    for item in range(len(parents)):
        parents[item] = _root(parents, item)
    return 0


@helper
def _root(parents: Array, item: int) -> int:
    while parents[item] != item:
        parents[item] = parents[parents[item]]
        item = parents[item]
    return item
