"""What an axis's share of the variance is a share of: the sum of B's positive eigenvalues.

Geodesic and most other distances fit no Euclidean space exactly, so B has negative eigenvalues too,
and its trace is less than that sum.
"""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.centering import after_product

#: The spectrum of so many landmarks takes some milliseconds.
SAMPLED_LANDMARKS = 384
#: Twice the rows have √2 times the negative sum if the distances are pure noise, and never more.
_STEEPEST_GROWTH = 2**0.5


class SpectrumSums(NamedTuple):
    """Of the sizes of the eigenvalues."""

    positive: float
    negative: float

    @classmethod
    def of(cls, squares: Array, weights: Array, floor: float = 0.0) -> "SpectrumSums":
        """From all of S. A value under ten times `floor` of the largest is rounding."""
        centred = after_product(after_product(squares, weights).T, weights) * -2
        values = np.linalg.eigvalsh(centred)
        rounding = 10 * floor * np.abs(values).max()
        negative = np.abs(values[values < -rounding]).sum()
        return cls(float(values.sum() + negative), float(negative))

    @property
    def negative_share(self) -> float:
        """It is 0 if, and only if, the distances are those of some Euclidean space."""
        return self.negative / (self.positive + self.negative or 1)


def estimate_positive_sum(squares: Array, weights: Array, size: int) -> float:
    """That of `size` rows as a multiple of their trace, from S among a sample of them.

    A sample lacks the many small eigenvalues of the whole. So the negative sum is measured on
    quarters, on halves and on all of the sample. Each further doubling of the rows is taken to add
    a fixed multiple of what the one before it added.
    """
    quarter = _negative_over_trace(squares, weights, parts=4)
    half = _negative_over_trace(squares, weights, parts=2)
    whole = _negative_over_trace(squares, weights, parts=1)
    added = max(whole - half, 0)
    growth = _STEEPEST_GROWTH
    if added < growth * (half - quarter):
        growth = added / (half - quarter)
    doublings = np.log2(size / len(squares))
    taken = np.clip(doublings - np.arange(np.ceil(doublings)), 0, 1)  # The last is a part of one.
    return float(1 + whole + added * taken @ growth ** np.arange(1, len(taken) + 1))


def _negative_over_trace(squares: Array, weights: Array, parts: int) -> float:
    negative = trace = 0.0
    for part in range(min(parts, len(squares))):
        sums = SpectrumSums.of(squares[part::parts, part::parts], weights[part::parts])
        negative += sums.negative
        trace += sums.positive - sums.negative
    return negative / (trace or 1)
