"""Neighbours by a dissimilarity that the labels alter."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_lists import Neighbors, Query, StoredLists
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.input.prepare import INPUT, SAMPLED_ROWS
from isodask.recipes.neighbors.search import NEIGHBORS, nearest
from isodask.settings.groups import Settings
from isodask_stages.arrays import sample_of
from isodask_stages.generalize import regression_width
from isodask_stages.neighbors import supervised
from isodask_stages.neighbors.supervised import Dissimilarity, Exponential, Penalty


class DistanceScale(NamedTuple):
    """Of the distances within a sample of the vertices."""

    mean: float
    largest: float


def sample_distances(stored_points: StoredPoints, seed: int) -> DistanceScale:
    sample = sample_of(stored_points.size, SAMPLED_ROWS, seed)
    distances = stored_points.open().distances(sample, sample)
    np.fill_diagonal(distances, 0)
    mean = distances.sum() / (len(sample) * (len(sample) - 1))
    # Rounded, because the last bits depend on the order of the rows.
    return DistanceScale(float(f"{mean:.10g}"), float(f"{distances.max():.10g}"))


def _exponential(settings: Settings, scale: DistanceScale) -> Dissimilarity:
    return Exponential(settings.alpha, settings.beta or scale.mean**2 or 1.0)


def _penalty(settings: Settings, scale: DistanceScale) -> Dissimilarity:
    return Penalty(settings.alpha * scale.largest)


DISSIMILARITIES = {"exponential": _exponential, "penalty": _penalty}


def dissimilarity(
    run: Runner, stored_points: StoredPoints, settings: Settings
) -> Dissimilarity | None:
    """How the labels alter the distances. None if they do not."""
    name = settings.algorithm.dissimilarity
    if name is None:
        return None
    scale = run(INPUT.once(sample_distances, stored_points, settings.seed)).load()
    return DISSIMILARITIES[name](settings, scale)


def choose_by_class(within: StoredLists, between: StoredLists, measure: Dissimilarity) -> Neighbors:
    same, other = within.load(), between.load()
    chosen = supervised.choose(same, other, measure)
    bandwidth = regression_width(np.minimum(same.distances[:, 0], other.distances[:, 0]))
    return Neighbors(chosen.vertices, chosen.distances, bandwidth=bandwidth)


def least_dissimilar(
    run: Runner, stored_points: StoredPoints, count: int, measure: Dissimilarity
) -> StoredLists:
    within = nearest(run, stored_points, Query(count, classes="same"))
    between = nearest(run, stored_points, Query(count, classes="other"))
    chosen = run(NEIGHBORS.once(choose_by_class, within, between, measure))
    return StoredLists(chosen, within.count)
