"""How labels change the dissimilarity between rows, before neighbours are chosen."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.neighbors.lists import NO_NEIGHBOR, NeighborLists

#: The dissimilarity grows exponentially, so without a cap a far pair would overflow it.
_MAX_EXPONENT = 30


@dataclass(frozen=True)
class Exponential:
    """S-Isomap's and SLE's (Geng, Zhan and Zhou, 2005)."""

    alpha: float
    beta: float

    def __call__(self, distances: Array, same_class: Array | bool) -> Array:
        exponent = distances**2 / self.beta
        within = np.sqrt(-np.expm1(-exponent))
        between = np.exp(np.minimum(exponent, _MAX_EXPONENT) / 2) - self.alpha
        return np.where(same_class, within, between)


@dataclass(frozen=True)
class Penalty:
    """SLLE's: other classes are further by α times the largest distance."""

    penalty: float

    def __call__(self, distances: Array, same_class: Array | bool) -> Array:
        return np.where(same_class, distances, distances + self.penalty)


#: From distances, and whether their rows are of one class, to dissimilarities.
Dissimilarity = Callable[[Array, Array], Array]


def choose(
    within: NeighborLists, between: NeighborLists, dissimilarity: Dissimilarity
) -> NeighborLists:
    """The k least dissimilar rows. Dissimilarity rises with distance within a class and between
    classes, so they are among the k nearest of either kind."""
    vertices = np.hstack([within.vertices, between.vertices])
    distances = np.hstack([within.distances, between.distances])
    k = within.vertices.shape[1]
    scores = dissimilarity(distances, np.arange(2 * k) < k)
    scores[vertices == NO_NEIGHBOR] = np.inf
    best = np.lexsort((vertices, distances, scores))[:, :k]
    return NeighborLists(vertices, scores).picked(best)
