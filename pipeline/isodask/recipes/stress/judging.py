"""How well a finished map keeps the dissimilarities, from all pairs within groups of vertices."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.stress.stage import STRESS, Ordination
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, ceil_div, sample_of
from isodask_stages.quality import SAMPLED_PAIRS, residual_variances
from isodask_stages.stress.forces import stress_1
from isodask_stages.stress.isotonic import Shepard, kruskal_disparities
from isodask_stages.thresholds import THRESHOLDS

#: With landmarks, the stress is estimated from up to so many groups.
_MOST_GROUPS = 20
_SHEPARD_PAIRS = 3000
#: A pair has collapsed if it lies this many times closer than its dissimilarity would suggest, and
#: than the usual pair.
_COLLAPSED = 20


class GroupFit(NamedTuple):
    #: As in `Balance`, in units of the map's largest coordinate.
    misfit: float
    distance_squares: float
    #: Against the disparities.
    residual_variances: list[float]
    #: The share of the pairs that have collapsed.
    collapsed: float
    shepard: Shepard


def _group_count(size: int) -> int:
    return ceil_div(size, THRESHOLDS.tried_vertices)


def _collapsed_share(dissimilarities: Array, distances: Array) -> float:
    if not dissimilarities.any():
        return 0.0
    expected = np.minimum(dissimilarities / dissimilarities.mean(), 1) * distances.mean()
    return float(np.mean(_COLLAPSED * distances < expected))


def judge_group(
    group: int,
    stored_points: StoredPoints,
    solved: StepResult[Ordination],
    by_rank: bool,
    seed: int,
) -> GroupFit:
    size = stored_points.size
    vertices = np.sort(sample_of(size, size, seed)[group :: _group_count(size)])
    counts = stored_points.vertices.read.counts[vertices].astype(float)
    coordinates = solved.read.coordinates
    unit = np.abs(coordinates).max()
    coordinates = coordinates[vertices] / unit
    matrix = stored_points.open().distances(vertices, vertices)

    first, second = np.nonzero(np.tri(len(vertices), k=-1, dtype=bool) & ~np.isnan(matrix))
    dissimilarities = matrix[first, second] / unit
    weights = counts[first] * counts[second]
    distances = np.sqrt(sum((axis[first] - axis[second]) ** 2 for axis in coordinates.T))
    disparities = dissimilarities
    if by_rank:
        disparities = kruskal_disparities(dissimilarities, distances, weights)

    random = np.random.default_rng(seed)
    sample = random.choice(len(first), min(len(first), SAMPLED_PAIRS), replace=False)
    pairs = np.stack([first[sample], second[sample]])
    shown = sample[:_SHEPARD_PAIRS]
    shown = shown[np.lexsort((disparities[shown], dissimilarities[shown]))]
    return GroupFit(
        misfit=float(weights @ (distances - disparities) ** 2),
        distance_squares=float(weights @ distances**2),
        residual_variances=residual_variances(disparities[sample], pairs, coordinates, counts),
        collapsed=_collapsed_share(dissimilarities, distances),
        shepard=Shepard(
            *(unit * each[shown] for each in (dissimilarities, distances, disparities))
        ),
    )


class Judgement(NamedTuple):
    stress: float
    is_estimate: bool
    #: The other figures are those of the first group.
    first_group: GroupFit


def judge(
    run: Runner,
    stored_points: StoredPoints,
    solved: StepResult[Ordination],
    by_rank: bool,
    seed: int,
) -> Judgement:
    groups = _group_count(stored_points.size)
    has_landmarks = len(solved.read.sources) < stored_points.size
    count = min(groups, _MOST_GROUPS) if has_landmarks else 1
    judged = run(STRESS.each(count, judge_group, stored_points, solved, by_rank, seed))
    parts = list(judged.load_each())
    if groups > 1 and not has_landmarks:  # Only the descent has seen all the pairs.
        return Judgement(solved.read.stress, False, parts[0])
    misfit = sum(part.misfit for part in parts)
    stress = stress_1(misfit, sum(part.distance_squares for part in parts))
    return Judgement(stress, groups > 1, parts[0])
