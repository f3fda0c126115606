"""Stress majorization (SMACOF), one iteration at a time.

The *Guttman transform* moves each vertex by the force on it, over the weight of all. That never
raises the stress. Lengths are in a unit near the root mean square dissimilarity.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from isodask_stages.arrays import NOTHING, Array
from isodask_stages.native import helper
from isodask_stages.stress.forces import Balance
from isodask_stages.stress.levels import Disparities, Levels
from isodask_stages.stress.tally import regress

MOST_ITERATIONS = 1000


class Descent(NamedTuple):
    """The solver between two iterations."""

    #: The map to measure next. Once it has converged, the result.
    coordinates: Array
    #: The latest. Once it has converged, those that hold each vertex in its place.
    disparities: Disparities
    #: Whether the disparities are to be fitted to that map first.
    regresses: bool
    #: Regression makes the disparities shorter than the distances. The forces take them times this,
    #: which is Σ d² / Σ d̂², or the map would shrink, and most where the most pairs are known.
    stretch: float = 1.0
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

    def having(self, balance: Balance) -> "Descent":
        """With what a pass has found of its map."""
        measured = self._replace(misfit=balance.misfit, stress=balance.stress)
        if self.regresses and balance.disparity_squares:
            return measured._replace(stretch=balance.distance_squares / balance.disparity_squares)
        return measured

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


def _scale(descent: Descent, balance: Balance) -> float:
    """Non-metric MDS has no size of its own. This gives its disparities a root mean square of 1."""
    if descent.is_metric or not balance.disparity_squares:
        return 1.0
    return float(np.sqrt(balance.weight / balance.disparity_squares))


def _guttman_transform(descent: Descent, balance: Balance, weights: Array) -> Array:
    moved = descent.coordinates + balance.forces / weights.sum()
    moved -= weights @ moved / weights.sum()
    return moved * (_scale(descent, balance) / descent.stretch)


@helper
def momentum(streak: int) -> float:
    """Nesterov's."""
    return streak / (streak + 3)


@dataclass(frozen=True)
class Accelerated:
    """With momentum, which is dropped whenever the stress rises. A descent then takes about the
    root of the iterations, and rolls through shallow minima."""

    #: A map has converged when a step would gain under this share of its misfit, or when its
    #: stress is as good as zero.
    tolerance: float
    zero_stress: float

    def regress(self, levels: Levels, tally: Array, before: Disparities) -> Regression:
        return Regression(regress(levels, tally, before), tally)

    def advance(
        self, descent: Descent, fitted: Regression, balance: Balance, weights: Array
    ) -> Descent:
        if not (descent.iterations or descent.regresses):
            # With some pairs missing, a start of the wrong size would crumple as it grew.
            to_size = np.sqrt(balance.disparity_squares / (balance.distance_squares or 1))
            return descent._replace(coordinates=to_size * descent.coordinates, iterations=1)

        is_last = descent.iterations >= MOST_ITERATIONS
        if descent.is_metric:
            has_risen = balance.misfit > descent.misfit
        else:
            has_risen = balance.stress > descent.stress
        if has_risen and descent.streak > 1 and not is_last:
            return descent.moved_to(descent.image)._replace(streak=0)

        accepted = descent.having(balance)
        image = _guttman_transform(descent, balance, weights)
        gain = weights.sum() * (weights @ (image - descent.coordinates) ** 2).sum()
        is_settled = gain <= self.tolerance * balance.misfit or balance.stress < self.zero_stress
        has_own_disparities = descent.is_metric or descent.regresses
        if is_last or (is_settled and has_own_disparities):
            holding = fitted.disparities.scaled(accepted.stretch)
            return accepted._replace(disparities=holding, converged=True)

        ahead = image
        if descent.streak:
            ahead = image + momentum(descent.streak) * (image - descent.image)
        return accepted.moved_to(ahead)._replace(
            disparities=fitted.disparities, image=image, streak=descent.streak + 1
        )


#: It only has to tell the starts' minima apart.
ROUGH = Accelerated(tolerance=1e-5, zero_stress=1e-4)
#: No picture would show a change beyond this.
FINE = Accelerated(tolerance=1e-6, zero_stress=1e-5)
#: Where iterations cost little. Rounding, as from other units, then moves no row that can be seen.
FINEST = Accelerated(tolerance=1e-11, zero_stress=1e-9)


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
            misfit = max(0.0, squares - 2 * float(products) + balance.weight)

        accepted = descent.having(balance._replace(misfit=misfit))
        is_settled = descent.iterations > 1 and descent.misfit - misfit < self.eps * squares
        if is_settled or descent.iterations == self.max_iter:
            return accepted._replace(converged=True)
        moved = accepted.moved_to(_guttman_transform(descent, balance, weights))
        return moved._replace(disparities=fitted.disparities.scaled(_scale(descent, balance)))
