"""Identical rows become one vertex, and vertices get an order that follows from their content."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, is_sparse
from isodask_stages.native import helper, kernel


class Fingerprints(NamedTuple):
    """The same for a row whether it is dense or sparse, and whatever its type was."""

    #: Sorting by the sum gives an order that survives a change of offset or of units.
    sums: Array
    #: rows × 2: a 128-bit hash. Saved models hold these, so the function must not change.
    hashes: Array


class Distinct(NamedTuple):
    #: For each vertex: one of its rows, and how many it has.
    rows: Array
    counts: Array
    #: For each row: its vertex.
    vertices: Array


def fingerprint(rows: Rows) -> Fingerprints:
    """Each row's sum and hash. Zeros add nothing to either, so sparse and dense rows agree."""
    count, features = rows.shape
    out = Fingerprints(np.empty(count), np.empty((count, 2), np.uint64))
    if is_sparse(rows):
        values = rows.data
        starts = rows.indptr.astype(np.int64)
        columns = rows.indices
    else:
        values = rows.ravel()
        starts = np.arange(count + 1) * features
        columns = np.empty(0)
    _fingerprint(values, values.view(np.uint64), starts, columns.astype(np.uint64), out)
    return out


@helper
def _mix(bits: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@kernel
def _fingerprint(
    values: Array, bits: Array, starts: Array, columns: Array, out: Fingerprints
) -> int:
    for row in range(len(out.sums)):
        total, first, second = 0.0, np.uint64(0), np.uint64(0)
        for at in range(starts[row], starts[row + 1]):
            column = columns[at] if len(columns) else np.uint64(at - starts[row])
            salt = (column + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
            mixed = _mix(bits[at] + salt)
            present = np.uint64(values[at] != 0)
            total += values[at]
            first += mixed * present
            second += _mix(mixed ^ salt) * present
        out.sums[row], out.hashes[row, 0], out.hashes[row, 1] = total, first, second
    return 0


def distinct(prints: Fingerprints, labels: Array | None = None) -> Distinct:
    """Merge identical rows; with labels, only those whose labels agree too."""
    keys = [*prints.hashes.T, prints.sums]
    if labels is not None:
        keys.insert(0, labels)
    order = np.lexsort(keys)
    new = np.zeros(len(order), bool)
    new[0] = True
    for key in keys[:-1]:
        new[1:] |= key[order[1:]] != key[order[:-1]]
    vertices = np.empty(len(order), np.int32)
    vertices[order] = np.cumsum(new) - 1
    return Distinct(order[new], np.bincount(vertices), vertices)


class Lookup:
    """Finds the vertex that a new row is identical to."""

    def __init__(self, hashes: Array) -> None:
        self.order = np.argsort(hashes[:, 0], kind="stable")
        self.first, self.second = hashes[self.order].T.copy()

    def find(self, hashes: Array) -> Array:
        """A vertex for each row, or -1."""
        at = np.searchsorted(self.first, hashes[:, 0]).clip(max=len(self.order) - 1)
        same = (self.first[at] == hashes[:, 0]) & (self.second[at] == hashes[:, 1])
        return np.where(same, self.order[at], -1)
