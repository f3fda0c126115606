"""A binary min-heap for kernels. The caller owns the arrays and the size."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.native import helper


class Heap(NamedTuple):
    keys: Array
    items: Array


def empty_heap(capacity: int) -> Heap:
    return Heap(np.empty(capacity), np.empty(capacity, np.int32))


@helper
def push(heap: Heap, size: int, key: float, item: int) -> int:
    keys, items = heap
    at = size
    while at > 0 and keys[(at - 1) >> 1] > key:
        keys[at], items[at] = keys[(at - 1) >> 1], items[(at - 1) >> 1]
        at = (at - 1) >> 1
    keys[at], items[at] = key, item
    return size + 1


@helper
def pop(heap: Heap, size: int) -> int:
    """Remove the entry at position 0."""
    keys, items = heap
    size -= 1
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and keys[child + 1] < keys[child]
        if keys[child] >= keys[size]:
            break
        keys[at], items[at] = keys[child], items[child]
        at = child
    keys[at], items[at] = keys[size], items[size]
    return size
