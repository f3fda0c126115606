"""How much a map changes when it is fitted again to most of its rows."""

import math
from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array

#: Each refit leaves out one of so many folds, and the rows are dealt into folds so many times.
_FOLDS, _ROUNDS = 5, 2
REFIT_COUNT = _FOLDS * _ROUNDS
KEPT_SHARE = 1 - 1 / _FOLDS
#: A map is stable if the median refit is within this disparity. Its root is how far a typical row
#: moves, in units of the map's radius: here 0.22.
_STABLE = 0.05
#: The noise of sampling changes all refits about alike, and a lost link or a new short cut changes
#: one far more. A refit has jumped from so many times the median, within these disparities.
_JUMP, _LEAST_JUMP, _SURE_JUMP = 5, 0.02, 0.1
#: A graph is in pieces that matter if this share of its vertices lies outside the largest.
DETACHED = 0.02


def kept_in(refit: int, size: int, seed: int) -> Array:
    """The vertices of one refit, in rising order. Every vertex is in equally many."""
    dealing, left_out = divmod(refit, _FOLDS)
    folds = np.random.default_rng([seed, dealing]).permutation(size) % _FOLDS
    return np.flatnonzero(folds != left_out)


def listed_for(k: int) -> int:
    """The length of a list in which a refit nearly always keeps k neighbours: four standard
    deviations beyond the mean that this takes."""
    return math.ceil((k + 4 * math.sqrt(k * (1 - KEPT_SHARE))) / KEPT_SHARE)


def _standardised(coordinates: Array) -> Array:
    """Centred, with a root mean square radius of 1."""
    centred = coordinates - coordinates.mean(axis=0)
    if not centred.any():
        return centred
    centred /= np.abs(centred).max()  # The squares of tiny values would underflow.
    return centred / np.sqrt((centred**2).sum(axis=1).mean())


def squared_moves(original: Array, refitted: Array) -> Array:
    """For each row, in units of the map's radius, once the refit has been turned, mirrored and
    scaled to match. Their mean is the Procrustes disparity."""
    target = _standardised(original)
    moved = _standardised(refitted)
    left, values, right = np.linalg.svd(moved.T @ target / len(target), full_matrices=False)
    matched = values.sum() * moved @ (left @ right)
    return ((target - matched) ** 2).sum(axis=1)


class Stability(NamedTuple):
    """What some refits show together."""

    #: Their median disparity, and the largest.
    median: float
    worst: float
    #: How many gave another map, and how many had a graph that broke where the map's own held.
    jumps: int
    breaks: int

    @classmethod
    def of(cls, disparities: Array, newly_detached: Array) -> "Stability":
        median = float(np.median(disparities))
        jumps = disparities > np.clip(_JUMP * median, _LEAST_JUMP, _SURE_JUMP)
        breaks = newly_detached > DETACHED
        return cls(median, float(disparities.max()), int(jumps.sum()), int(breaks.sum()))

    @property
    def is_stable(self) -> bool:
        return self.median <= _STABLE

    @property
    def is_robust(self) -> bool:
        """Whether it is stable, and hangs on no few rows."""
        return self.is_stable and not self.jumps and not self.breaks
