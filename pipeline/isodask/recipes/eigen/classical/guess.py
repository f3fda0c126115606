"""The landmarks' approximation of B: the exact solver's first guess, and its preconditioner."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.centering import CENTERING, Factors
from isodask.recipes.matrix.distances import Distances
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import classical, landmarks


class GuessedAxes(NamedTuple):
    #: As in `Spectrum`.
    values: Array
    mixtures: Array
    #: The mean of the rows of F, and their weight.
    mean: Array
    rows: float


def guess_axes(factors: Factors) -> GuessedAxes:
    basis = factors.basis()
    scatter = factors.scatter()
    spectrum = landmarks.spectrum_of(basis, scatter, np.arange(len(basis.values)))
    return GuessedAxes(*spectrum, scatter.mean, scatter.weight)


@dataclass(frozen=True)
class Guess:
    distances: Distances
    factors: Factors
    axes: StepResult[GuessedAxes]

    @classmethod
    def of(cls, run: Runner, distances: Distances, factors: Factors) -> "Guess":
        return cls(distances, factors, run(CENTERING.once(guess_axes, factors)))

    def vectors(self, chosen: list[int]) -> Array:
        """These eigenvectors, each times the root of its eigenvalue's size."""
        return self._times(self.axes.read.mixtures[:, chosen])

    def precondition(self, dims: int, residuals: Array, shifts: Array) -> Array:
        """Davidson's correction, with this approximation in place of B."""
        values, mixtures, mean, _ = self.axes.load()
        along = mixtures.T @ self.factors.transposed_times(self._roots() * residuals, mean)
        along *= classical.inverse_gains(values, shifts, dims)
        return residuals + self._times(mixtures @ along)

    def _roots(self) -> Array:
        return np.sqrt(self.distances.weights())[:, None]

    def _times(self, mixtures: Array) -> Array:
        return self._roots() * self.factors.times(mixtures, self.axes.read.mean)
