"""Several starts on a few vertices, and the best map that they lead to."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.stress.descents import StressProblem, descend, ordinate
from isodask.recipes.stress.stage import STRESS, Ordination
from isodask.recipes.stress.triangle import triangle_of, with_kept_pairs
from isodask.settings.groups import MOST_STARTS, Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, padded
from isodask_stages.assess.stability import squared_moves
from isodask_stages.eigen.axes import signs
from isodask_stages.eigen.classical import pivot_axes
from isodask_stages.eigen.krylov import DOUBLE
from isodask_stages.stress.descent import ROUGH, Descent

#: Unless their number is given, no more starts follow if so many all lead to one map, or one of
#: them to no stress.
_FIRST_STARTS = 4
#: Two maps are the same within this disparity. A typical row then moves by a tenth of the radius.
_SAME = 0.01
#: A rough descent stops up to this share above its minimum.
_EQUAL = 1e-4


class Start(NamedTuple):
    coordinates: Array


class StartsTried(NamedTuple):
    #: The stress that each led to, among the vertices that they were tried on.
    stresses: list[float]
    #: How many led to the best map.
    best_found: int


def _completed(distances: Array) -> Array:
    """A missing distance becomes the shortest path through the known ones. Often the long ones are
    missing, and any constant would fold the map."""
    from scipy.sparse import csgraph

    paths = csgraph.shortest_path(csgraph.csgraph_from_dense(distances, np.inf), directed=False)
    paths[np.isinf(paths)] = paths[np.isfinite(paths)].max()  # A sample may be in pieces.
    return np.where(np.isnan(distances), paths, distances)


def classical_start(stored_points: StoredPoints, dims: int) -> Start:
    vertices = np.arange(stored_points.size)
    distances = stored_points.open().distances(vertices, vertices)
    if np.isnan(distances).any():
        distances = _completed(distances)
    squares = (distances / distances.max()) ** 2
    values, axes = pivot_axes(squares, squares, dims)
    count = np.count_nonzero(values[:dims] > DOUBLE.floor * values[0])
    coordinates = padded(axes[:, :count] / np.sqrt(values[:count]), dims)
    return Start(coordinates * signs(coordinates))


def random_start(size: int, dims: int, number: int, seed: int) -> Start:
    return Start(np.random.default_rng([seed, number]).standard_normal((size, dims)))


def best_of(descents: list[StepResult[Descent]]) -> StepResult[Descent]:
    """Of minima that are equal as far as the descents can tell, the first."""
    least = min(descent.read.stress for descent in descents)
    as_good = max(least * (1 + _EQUAL), ROUGH.zero_stress)
    return next(each for each in descents if each.read.stress <= as_good)


def _times_found(descents: list[StepResult[Descent]]) -> int:
    best = best_of(descents).read.coordinates
    disparities = [squared_moves(best, each.read.coordinates).mean() for each in descents]
    return int(np.count_nonzero(np.less(disparities, _SAME)))


def try_starts(
    run: Runner, stored_points: StoredPoints, settings: Settings
) -> tuple[StepResult[Ordination], StartsTried]:
    dims, seed = int(settings.dims), settings.seed
    triangle = with_kept_pairs(run, triangle_of(run, stored_points, settings))
    problem = StressProblem(triangle, ROUGH, starts_are_rough=True)

    def first(count: int) -> list[StepResult[Descent]]:
        steps = [STRESS.once(classical_start, stored_points, dims)]
        for number in range(1, count):
            steps.append(STRESS.once(random_start, stored_points.size, dims, number, seed))
        starts: list[StepResult[HasCoordinates]] = list(run.all(steps))
        return descend(run, problem, starts)

    descents = first(settings.starts or _FIRST_STARTS)
    is_perfect = best_of(descents).read.stress < ROUGH.zero_stress
    if not (settings.starts or is_perfect or _times_found(descents) == _FIRST_STARTS):
        descents = first(MOST_STARTS)
    best = run(STRESS.once(ordinate, triangle, best_of(descents), keeps_units=True))
    return best, StartsTried([each.read.stress for each in descents], _times_found(descents))
