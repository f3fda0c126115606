"""Placing rows that took no part in the embedding: removed ones, and new ones."""

from typing import NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.batches import batch_spans
from isodask_stages.native import kernel
from isodask_stages.native.lanes import LANES, least, load, plus, splat, store, times
from isodask_stages.neighbors.lists import NeighborLists
from isodask_stages.paths.layout import Layout
from isodask_stages.paths.sweep import Sweeper
from isodask_stages.weights import combine, heat

#: A removed row is a combination of this many kept ones.
SUPPORT = 10
SUPPORT_REGULARISATION = 0.01


def plane_distances(grams: Array, features: int) -> Array:
    """Each query's distance from the plane that best fits its neighbours, from `local_grams`."""
    means = grams.mean(axis=2)
    to_centroid = means.mean(axis=1)
    offsets = means - to_centroid[:, None]
    values, vectors = np.linalg.eigh(grams - means[:, :, None] - offsets[:, None, :])
    plane = slice(-1, -1 - min(2, features - 1), -1)
    along = np.einsum("qk,qkj->qj", offsets, vectors[..., plane]) ** 2
    spreads = np.where(values[:, plane] > 1e-12 * values[:, -1:], values[:, plane], np.inf)
    return np.sqrt(np.maximum(to_centroid - (along / spreads).sum(axis=1), 0))


def _entries(layout: Layout, places: Array, lists: NeighborLists) -> tuple[Array, Array, Array]:
    """Where new rows enter the graph, after what steps, and the shortest step t of each row.

    The steps are given less t, so a sweep finds e = distance − t. The projector sums to zero, so
    t² drops out of distance² = t² + (2t + e) e, and a far row loses no digits to it.
    """
    shortest = lists.distances[:, 0]
    steps = np.where(lists.is_listed(), (lists.distances - shortest[:, None]) / layout.unit, np.inf)
    entered = places[lists.indices()]
    return entered, steps.astype(layout.dtype), shortest / layout.unit


def sweep_from_rows(layout: Layout, lists: NeighborLists, projector: Array) -> Array:
    """Σ distance² × projector over all vertices, by shortest paths from the new rows."""
    places, steps, shortest = _entries(layout, layout.places(), lists)
    projector = np.ascontiguousarray(projector[layout.vertices].T) * layout.unit**2
    sweeper = Sweeper(layout)
    out = np.empty((len(places), len(projector)))
    together = np.argsort(places[:, 0], kind="stable")
    for batch in batch_spans(len(places)):
        rows = np.resize(together[batch], LANES)
        sums = np.zeros((len(projector), LANES))
        _project(sweeper.from_seeds(places[rows], steps[rows]), shortest[rows], projector, sums)
        out[rows] = sums.T
    return out


@kernel
def _project(beyond: Array, shortest: Array, projector: Array, sums: Array) -> int:
    for place in range(len(beyond)):
        for axis in range(len(sums)):
            weight = projector[axis, place]
            for lane in range(sums.shape[1]):
                rest = np.float64(beyond[place, lane])
                sums[axis, lane] += (2 * shortest[lane] + rest) * rest * weight
    return 0


def sweep_from_landmarks(
    layout: Layout, lists: NeighborLists, landmarks: Array, projector: Array
) -> Array:
    """The same sum over some landmarks, by shortest paths from those."""
    all_places = layout.places()
    places, steps, shortest = _entries(layout, all_places, lists)
    sweeper = Sweeper(layout)
    out = np.zeros((len(places), projector.shape[1]))
    squares = np.empty((len(places), LANES), steps.dtype)
    for batch in batch_spans(len(landmarks)):
        distances = sweeper.from_places(all_places[landmarks[batch]])
        _through_neighbors(distances, places, steps, shortest, squares)
        out += squares[:, : len(projector[batch])] @ (projector[batch] * layout.unit**2)
    return out


@kernel
def _through_neighbors(
    distances: Array, places: Array, steps: Array, shortest: Array, squares: Array
) -> int:
    for row in range(len(places)):
        rest = splat(np.inf, steps)
        for i, place in enumerate(places[row]):
            rest = least(rest, plus(load(distances, place, 0), splat(steps[row, i], steps)))
        store(squares, row, 0, times(plus(splat(2 * shortest[row], steps), rest), rest))
    return 0


def heat_beyond_nearest(lists: NeighborLists, width: float) -> Array:
    """Measuring from the nearest changes no ratio, and keeps a far row's weights apart."""
    return heat(np.sqrt(np.maximum(lists.distances**2 - lists.distances[:, :1] ** 2, 0)), width)


def regression_width(nearest: Array) -> float:
    """The square of half the usual distance to a row's nearest. A wider kernel averages across
    classes, and puts rows in the empty space between them."""
    if not nearest.any():
        return 1.0
    return float(np.median(nearest[nearest > 0]) / 2) ** 2


def regress(coordinates: Array, lists: NeighborLists, width: float) -> Array:
    """Gaussian kernel regression on the neighbours: a GRNN."""
    weights = heat_beyond_nearest(lists, width)
    return combine(weights / weights.sum(axis=1, keepdims=True), coordinates[lists.vertices])


def medoids(places: Array) -> Array:
    """From rows × k × d: each row's place that is nearest to its others. Unlike their mean, it
    never falls between two islands."""
    totals = np.zeros(places.shape[:2])
    for other in places.swapaxes(0, 1):
        totals += np.linalg.norm(places - other[:, None], axis=2)
    return places[np.arange(len(places)), totals.argmin(axis=1)]


def nystrom_gain(values: Array) -> Array:
    """An eigenvector of a Laplacian is its neighbours' mean over 1 − λ. That blows up as λ nears 1,
    where an axis is noise. There the mean stands."""
    return 1 / (1 - np.where(values < 0.9, values, 0))


class Nystrom(NamedTuple):
    """The eigenvectors of a Laplacian, as they extend to new rows."""

    coordinates: Array
    components: Array
    #: components × d.
    centres: Array
    values: Array

    def extend(self, lists: NeighborLists, weights: Array) -> Array:
        """Within the component of each row's nearest neighbour."""
        present = lists.is_listed()
        vertices = lists.indices()
        own = self.components[vertices[:, 0]]
        weights = weights * (present & (self.components[vertices] == own[:, None]))
        mean = combine(weights / weights.sum(axis=1, keepdims=True), self.coordinates[vertices])
        return self.centres[own] + (mean - self.centres[own]) * nystrom_gain(self.values[own])
