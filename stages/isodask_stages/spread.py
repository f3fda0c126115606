"""Where the rows' variance lies: in which column or row, and along which axes of a map."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array, Rows, dense, is_sparse, mostly_filled, subtract_sparse
from isodask_stages.distances.matrix import norms

#: The summary names so many features for an axis.
_FEATURES = 5


def usual_row(sample: Rows) -> Array:
    """Near most rows, so that sums about it do not cancel. For sparse rows it is mostly zero."""
    if not is_sparse(sample):
        return np.median(sample, axis=0)
    origin = np.zeros(sample.shape[1])
    full = mostly_filled(sample)
    origin[full] = np.median(dense(sample[:, full]), axis=0)
    return origin


class Sums(NamedTuple):
    """Over rows less an origin, each weighed by its count."""

    #: features × (1 + axes): with 1, and with each coordinate.
    products: Array
    squares: Array

    @classmethod
    def of(cls, moved: Rows, counts: Array, coordinates: Array) -> "Sums":
        weighed = np.c_[counts, counts[:, None] * coordinates]
        return cls(moved.T @ weighed, counts @ (moved * moved))

    def plus(self, other: "Sums") -> "Sums":
        return Sums(self.products + other.products, self.squares + other.squares)

    def scatters(self, rows: float) -> Array:
        """Each column's sum of squared deviations."""
        found = self.squares - self.products[:, 0] ** 2 / rows
        return np.where(found > 1e-12 * self.squares, found, 0)

    def correlations(self, counts: Array, coordinates: Array) -> Array:
        """features × axes. It is 0 where either never varies."""
        rows = counts.sum()
        mean = counts @ coordinates / rows
        lengths = np.sqrt(self.scatters(rows))[:, None] * np.sqrt(
            counts @ (coordinates - mean) ** 2
        )
        products = self.products[:, 1:] - self.products[:, :1] * mean
        return (products / np.where(lengths > 0, lengths, np.inf)).clip(-1, 1)


def less(rows: Rows, origin: Array) -> Rows:
    """It may overwrite the rows."""
    if is_sparse(rows):
        return subtract_sparse(rows, np.flatnonzero(origin), origin[origin != 0])
    rows -= origin
    return rows


def farthest(moved: Rows, counts: Array) -> tuple[float, int]:
    """The largest squared distance from the origin times its row's count, and that row."""
    weighed = counts * norms(moved, 2)
    return float(weighed.max()), int(weighed.argmax())


def in_range(coordinates: Array) -> Array:
    """In units that keep their products with the features in range."""
    return coordinates / np.abs(coordinates).max(axis=0, initial=1e-300)


def strongest(correlations: Array) -> list[tuple[int, float]]:
    """The columns that go with an axis most, each with its correlation."""
    # Rounded, so that the last bits do not order equal correlations.
    order = np.argsort(-np.abs(correlations).round(9), kind="stable")[:_FEATURES]
    return [(int(column), correlations[column]) for column in order if correlations[column]]
