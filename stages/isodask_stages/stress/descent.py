"""Stress majorization (SMACOF), one iteration at a time.

The *Guttman transform* moves each vertex by the force on it, over the weight of all. That never
raises the stress. Lengths are in a unit near the root mean square dissimilarity.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import NOTHING, Array
from isodask_stages.native import helper
from isodask_stages.stress.levels import Disparities, Levels, regress
from isodask_stages.stress.pairs import Balance

MOST_ITERATIONS = 1000
#: For a map that fits perfectly: the least misfit that counts, as a share of Σ d².
_NEGLIGIBLE = 1e-8


class Descent(NamedTuple):
    """The solver between two iterations."""

    #: The map to measure next. Once it has converged, the result.
    coordinates: Array
    #: The latest. Once it has converged, those that hold each vertex in its place.
    disparities: Disparities
    #: Whether the disparities are to be fitted to that map first.
    regresses: bool
    iterations: int = 0
    #: It also stops at its limit of iterations.
    converged: bool = False
    #: Σ (d − d̂)² and stress-1, of the latest map that was accepted.
    misfit: float = 0.0
    stress: float = 0.0
    #: That map's Guttman transform, and for how many iterations the momentum has grown.
    image: Array = NOTHING
    streak: int = 0

    @classmethod
    def at(cls, start: Array, weights: Array, levels: Levels | None, is_rough: bool) -> "Descent":
        """A rough start says nothing of the disparities, so its first step takes the
        dissimilarities themselves."""
        start = np.nan_to_num(start)  # A vertex that could not be placed.
        coordinates = start - np.average(start, axis=0, weights=weights)
        if coordinates.any():
            coordinates /= np.abs(coordinates).max()  # Or tiny values' squares would underflow.
            coordinates /= np.sqrt(2 * np.average(coordinates**2, axis=0, weights=weights).sum())
        coordinates = np.ascontiguousarray(coordinates)
        if levels is None:
            return cls(coordinates, Disparities(), regresses=False)
        return cls(coordinates, Disparities.of(levels.values, levels.values), not is_rough)

    @property
    def is_metric(self) -> bool:
        return not len(self.disparities.lower)

    def moved_to(self, coordinates: Array) -> "Descent":
        return self._replace(
            coordinates=coordinates, regresses=not self.is_metric, iterations=self.iterations + 1
        )


class Regression(NamedTuple):
    """The disparities of one iteration."""

    disparities: Disparities
    #: What they were fitted to, unless they are the descent's own.
    tally: Array = NOTHING


class Solver(Protocol):
    def regress(self, levels: Levels, tally: Array, before: Disparities) -> Regression: ...

    def advance(
        self, descent: Descent, fitted: Regression, balance: Balance, weights: Array
    ) -> Descent: ...


def _pair_count(weights: Array) -> float:
    return float(weights.sum() * (weights.sum() - 1) / 2)


def _stretch(descent: Descent, balance: Balance, weights: Array) -> float:
    """Non-metric MDS could shrink to a point, so a step takes its disparities times this. They
    then have a root mean square of 1."""
    if descent.is_metric or not balance.disparity_squares:
        return 1.0
    return float(np.sqrt(_pair_count(weights) / balance.disparity_squares))


def _guttman_transform(coordinates: Array, forces: Array, weights: Array) -> Array:
    moved = coordinates + forces / weights.sum()
    return moved - weights @ moved / weights.sum()  # Or stretching would blow up its rounding.


@helper
def momentum(streak: int) -> float:
    """Nesterov's."""
    return streak / (streak + 3)


@dataclass(frozen=True)
class Accelerated:
    """With momentum, which is dropped whenever the stress rises. A descent then takes about the
    root of the iterations, and rolls through shallow minima."""

    #: A map has converged when a step would gain under this share of its misfit.
    tolerance: float

    def regress(self, levels: Levels, tally: Array, before: Disparities) -> Regression:
        return Regression(regress(levels, tally, before), tally)

    def advance(
        self, descent: Descent, fitted: Regression, balance: Balance, weights: Array
    ) -> Descent:
        is_last = descent.iterations >= MOST_ITERATIONS
        if descent.is_metric:
            has_risen = balance.misfit > descent.misfit
        else:
            has_risen = balance.stress > descent.stress
        if has_risen and descent.streak > 1 and not is_last:
            return descent.moved_to(descent.image)._replace(streak=0)

        accepted = descent._replace(misfit=balance.misfit, stress=balance.stress)
        stretch = _stretch(descent, balance, weights)
        image = stretch * _guttman_transform(descent.coordinates, balance.forces, weights)
        gain = weights.sum() * (weights @ (image - descent.coordinates) ** 2).sum()
        misfit = balance.misfit + _NEGLIGIBLE * balance.distance_squares
        is_settled = gain <= self.tolerance * misfit
        if is_last or (is_settled and descent.iterations):
            return accepted._replace(disparities=fitted.disparities.scaled(stretch), converged=True)

        ahead = image
        if descent.streak:
            ahead = image + momentum(descent.streak) * (image - descent.image)
        return accepted.moved_to(ahead)._replace(
            disparities=fitted.disparities, image=image, streak=descent.streak + 1
        )


#: It only has to tell the starts' minima apart.
ROUGH = Accelerated(1e-5)
#: No picture would show a change beyond this.
FINE = Accelerated(1e-7)
#: Where iterations cost little. Rounding, as from other units, then moves no row that can be seen.
FINEST = Accelerated(1e-11)


@dataclass(frozen=True)
class Smacof:
    """scikit-learn's own iterates, and its rule for stopping. Its levels must have no ties."""

    max_iter: int
    eps: float

    def regress(self, levels: Levels, tally: Array, before: Disparities) -> Regression:
        """A dissimilarity of zero keeps a disparity of zero."""
        pinned = tally.copy()
        pinned[0, 0, 1] = 0
        return Regression(regress(levels, pinned, before), tally)

    def advance(
        self, descent: Descent, fitted: Regression, balance: Balance, weights: Array
    ) -> Descent:
        squares = balance.distance_squares
        misfit = balance.misfit
        if descent.regresses:  # It holds a map against the disparities that led to it.
            products = fitted.tally[0, :-1, 1] @ descent.disparities.lower[:-1]
            misfit = max(0.0, squares - 2 * float(products) + _pair_count(weights))

        stress = balance._replace(misfit=misfit).stress
        accepted = descent._replace(misfit=misfit, stress=stress)
        is_settled = descent.iterations > 1 and descent.misfit - misfit < self.eps * squares
        if is_settled or descent.iterations == self.max_iter:
            return accepted._replace(converged=True)
        stretch = _stretch(descent, balance, weights)
        image = stretch * _guttman_transform(descent.coordinates, balance.forces, weights)
        return accepted.moved_to(image)._replace(disparities=fitted.disparities.scaled(stretch))
