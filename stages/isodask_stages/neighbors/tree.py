"""A k-d tree, for the neighbours of rows with few features.

SciPy's has no tags to filter by, and breaks ties in no stated order.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.distances.pairs import term
from isodask_stages.native import helper, kernel
from isodask_stages.neighbors.lists import NeighborLists, Tags, offer

_LEAF = 16
_MIXED = -(2**31)


class Tree(NamedTuple):
    """Node i has the children 2i + 1 and 2i + 2, and holds rows[spans[i, 0] : spans[i, 1]]."""

    rows: Array
    vertices: Array
    spans: Array
    low: Array
    high: Array


def suits(count: int, features: int) -> bool:
    """Whether a k-d tree will be quicker than tiles. It skips little unless the rows far outnumber
    2 to the power of the features."""
    return features < 32 and count >= 64 * 2**features


def build_tree(rows: Array, leaf: int = _LEAF) -> Tree:
    count, features = rows.shape
    nodes = 2 ** (((count - 1) // leaf).bit_length() + 1) - 1
    tree = Tree(
        np.array(rows, np.float64, order="C"),
        np.arange(count, dtype=np.int32),
        np.empty((nodes, 2), np.int64),
        np.full((nodes, features), np.inf),
        np.full((nodes, features), -np.inf),
    )
    _build(tree)
    return tree


@kernel
def _build(tree: Tree) -> int:
    rows, _, spans, low, high = tree
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(spans)):
        start, stop, widest = spans[node, 0], spans[node, 1], 0
        for i in range(start, stop):
            for axis in range(rows.shape[1]):
                low[node, axis] = min(low[node, axis], rows[i, axis])
                high[node, axis] = max(high[node, axis], rows[i, axis])
        if 2 * node + 1 < len(spans):
            for axis in range(rows.shape[1]):
                if high[node, axis] - low[node, axis] > high[node, widest] - low[node, widest]:
                    widest = axis
            middle = (start + stop) // 2
            _select(tree, start, stop - 1, middle, widest)
            spans[2 * node + 1, 0], spans[2 * node + 1, 1] = start, middle
            spans[2 * node + 2, 0], spans[2 * node + 2, 1] = middle, stop
    return 0


@helper
def _select(tree: Tree, first: int, last: int, middle: int, axis: int) -> None:
    """Hoare's selection: move the row of rank `middle` along `axis` into that place."""
    rows, vertices = tree.rows, tree.vertices
    while first < last:
        pivot, i, j = rows[first + (middle * 7919 + last) % (last - first), axis], first, last
        while i <= j:
            while rows[i, axis] < pivot:
                i += 1
            while rows[j, axis] > pivot:
                j -= 1
            if i <= j:
                vertices[i], vertices[j] = vertices[j], vertices[i]
                for other in range(rows.shape[1]):
                    rows[i, other], rows[j, other] = rows[j, other], rows[i, other]
                i, j = i + 1, j - 1
        if j < middle:
            first = i
        if middle < i:
            last = j


def search_tree(
    tree: Tree, tags: Tags, rows: Array, queries: Tags, power: int, out: NeighborLists
) -> None:
    """Fill `out` with the neighbours of `rows`. `tags` is indexed by vertex."""
    shared = np.empty(len(tree.spans), np.int64)
    stack = np.empty(128, np.int64), np.empty(128)
    _search(tree, tags.at(tree.vertices), shared, rows, queries, power, out, stack)


@helper
def _share_tags(tree: Tree, apart: Array, shared: Array) -> None:
    """The `apart` tag that all of a node's rows have, so that a query with it skips the node."""
    for node in range(len(shared) - 1, -1, -1):
        if 2 * node + 1 < len(shared):
            same = shared[2 * node + 1] == shared[2 * node + 2]
            shared[node] = shared[2 * node + 1] if same else _MIXED
            continue
        shared[node] = apart[tree.spans[node, 0]]
        for i in range(tree.spans[node, 0], tree.spans[node, 1]):
            if apart[i] != shared[node]:
                shared[node] = _MIXED


@helper
def _box_distance(tree: Tree, node: int, rows: Array, query: int, power: int) -> float:
    total = 0.0
    for axis in range(rows.shape[1]):
        value = rows[query, axis]
        gap = max(tree.low[node, axis] - value, value - tree.high[node, axis], 0.0)
        total += term(gap, power)
    return total * (1 - 1e-12)  # Rounding must not hide a tie.


@kernel
def _search(
    tree: Tree,
    tags: Tags,
    shared: Array,
    rows: Array,
    queries: Tags,
    power: int,
    out: NeighborLists,
    stack: tuple[Array, Array],
) -> int:
    _share_tags(tree, tags.apart, shared)
    (nodes, gaps), last = stack, out.distances.shape[1] - 1
    for query in range(len(rows)):
        alike, apart = queries.alike[query], queries.apart[query]
        nodes[0], gaps[0], size = 0, 0.0, 1
        while size:
            size -= 1
            node = nodes[size]
            if gaps[size] > out.distances[query, last] or shared[node] == apart:
                continue
            if 2 * node + 1 < len(shared):
                left = _box_distance(tree, 2 * node + 1, rows, query, power)
                right = _box_distance(tree, 2 * node + 2, rows, query, power)
                nodes[size], gaps[size] = 2 * node + 1 + (left <= right), max(left, right)
                nodes[size + 1], gaps[size + 1] = 2 * node + 2 - (left <= right), min(left, right)
                size += 2
                continue
            for i in range(tree.spans[node, 0], tree.spans[node, 1]):
                if tags.alike[i] == alike and tags.apart[i] != apart:
                    distance = 0.0  # Under 32 features, this is the sum of `pair_distances`.
                    for axis in range(rows.shape[1]):
                        distance += term(rows[query, axis] - tree.rows[i, axis], power)
                    offer(out, query, tree.vertices[i], distance)
    return 0
