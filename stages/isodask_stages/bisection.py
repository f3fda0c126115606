"""An order of rows in which those that are close lie together: the leaves of a k-d tree."""

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper, kernel


def bisection_order(rows: Array, leaf: int) -> Array:
    """Halve the rows along their widest axis, again and again, down to groups of `leaf`."""
    order = np.arange(len(rows), dtype=np.int32)
    # Node i has the children 2i + 1 and 2i + 2, and holds rows[spans[i, 0] : spans[i, 1]].
    spans = np.empty((2 ** (((len(rows) - 1) // leaf).bit_length() + 1) - 1, 2), np.int64)
    _bisect(np.array(rows, np.float32, order="C"), order, spans, np.empty((2, rows.shape[1])))
    return order


@kernel
def _bisect(rows: Array, order: Array, spans: Array, box: Array) -> int:
    spans[0, 0], spans[0, 1] = 0, len(rows)
    for node in range(len(spans) // 2):
        start, stop, widest = spans[node, 0], spans[node, 1], 0
        for axis in range(rows.shape[1]):
            box[0, axis], box[1, axis] = np.inf, -np.inf
        for i in range(start, stop):
            for axis in range(rows.shape[1]):
                box[0, axis] = min(box[0, axis], rows[i, axis])
                box[1, axis] = max(box[1, axis], rows[i, axis])
        for axis in range(rows.shape[1]):
            if box[1, axis] - box[0, axis] > box[1, widest] - box[0, widest]:
                widest = axis
        middle = (start + stop) // 2
        _select(rows, order, start, stop - 1, middle, widest)
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = start, middle
        spans[2 * node + 2, 0], spans[2 * node + 2, 1] = middle, stop
    return 0


@helper
def _select(rows: Array, order: Array, first: int, last: int, middle: int, axis: int) -> None:
    """Hoare's selection: move the row of rank `middle` along `axis` into that place."""
    while first < last:
        pivot, i, j = rows[first + (middle * 7919 + last) % (last - first), axis], first, last
        while i <= j:
            while rows[i, axis] < pivot:
                i += 1
            while rows[j, axis] > pivot:
                j -= 1
            if i <= j:
                order[i], order[j] = order[j], order[i]
                for other in range(rows.shape[1]):
                    rows[i, other], rows[j, other] = rows[j, other], rows[i, other]
                i, j = i + 1, j - 1
        if j < middle:
            first = i
        if middle < i:
            last = j
