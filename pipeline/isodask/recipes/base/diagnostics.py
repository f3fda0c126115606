"""What every method gives: coordinates, and what it can say of their axes."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import Array


class HasCoordinates(Protocol):
    """A record with some vertices' coordinates. A step's blocks have those of all, in order."""

    @property
    def coordinates(self) -> Array: ...


class VarianceShares(NamedTuple):
    #: What the axes' eigenvalues are shares of.
    total: float
    is_estimate: bool = False
    #: The negative eigenvalues' share of the spectrum. None where that is not known.
    negative: float | None = 0.0


class Diagnostics(NamedTuple):
    """A method leaves out whatever does not apply to it."""

    dims: int
    #: How many of the last axes are zero.
    zero_dims: int = 0
    eigenvalues: list[float] | None = None
    #: In one dimension, in two, and so on.
    residual_variances: Sequence[float] = ()
    #: Whether the zero axes are not empty, but hidden by the rounding of float64.
    out_of_range: bool = False
    shares: VarianceShares | None = None
    #: For PCA: the share of the variance in one axis, in two, and so on past the last.
    cumulative_shares: Sequence[float] = ()
    #: For an approximate result: their number, and the estimated disparity from the exact one.
    landmarks: int | None = None
    landmark_error: float | None = None

    @classmethod
    def of_eigenvalues(cls, eigenvalues: Array) -> "Diagnostics":
        """Where an axis is zero if its eigenvalue is."""
        zeros = len(eigenvalues) - int(np.count_nonzero(eigenvalues))
        return cls(len(eigenvalues), zeros, eigenvalues.tolist())
