"""Classical scaling from start to end: the distances, their centering, and the eigenproblem."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner, temporary_runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import source_count
from isodask.recipes.centering import CENTERING
from isodask.recipes.distances import DISTANCES, direct_distances
from isodask.recipes.eigen.classical.approximate import approximate
from isodask.recipes.eigen.classical.attempts import Attempt, Schedule, Shortfall
from isodask.recipes.eigen.classical.exact import exact
from isodask.recipes.eigen.classical.solution import CLASSICAL_EIGEN, Scaling
from isodask.recipes.eigen.classical.whole import exact_in_memory
from isodask.recipes.graph import HasGraph
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.paths import PATHS, geodesics
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.thresholds import THRESHOLDS

#: Up to this many vertices, solving again after an interruption takes under a minute.
UNSTORED_VERTICES = 20_000
#: The stages whose steps are then kept only until they have their result.
SCALING_STAGES = PATHS, DISTANCES, CENTERING, CLASSICAL_EIGEN
_AS_ONE = replace(CLASSICAL_EIGEN, version=[stage.version for stage in SCALING_STAGES])


def _solve(
    run: Runner, schedule: Schedule, distances_for: Callable[[Attempt], Distances]
) -> StepResult[Scaling]:
    attempt = schedule.first()
    while True:
        distances = distances_for(attempt)
        outcome: StepResult[Scaling] | Shortfall
        if attempt.landmarks is None and distances.size <= THRESHOLDS.whole_vertices:
            outcome = exact_in_memory(run, distances, schedule.settings)
        elif attempt.landmarks is None:
            outcome = exact(run, distances, schedule.settings)
        else:
            outcome = approximate(run, distances, attempt.landmarks, schedule.settings)
        if isinstance(outcome, StepResult):
            return outcome
        attempt = schedule.after(attempt, outcome)


def geodesic_scaling(
    run: Runner, graph: StepResult[HasGraph], size: int, settings: Settings
) -> StepResult[Scaling]:
    if run.keeps_only_results and size <= UNSTORED_VERTICES:
        return run(_AS_ONE.once(scale_geodesics, graph, size, _own(settings), run.budget))

    @cache
    def laid_out(sources: int, dtype: str) -> Distances:
        return geodesics(run, graph, size, sources, dtype, settings)

    def distances_for(attempt: Attempt) -> Distances:
        if attempt.landmarks is None:
            return laid_out(size, attempt.dtype)
        # For the first landmarks, so that more of them reuse their paths.
        return laid_out(source_count(size, settings), attempt.dtype)

    return _solve(run, Schedule(size, settings, has_float32=True), distances_for)


def direct_scaling(
    run: Runner, stored_points: StoredPoints, settings: Settings
) -> StepResult[Scaling]:
    if run.keeps_only_results and stored_points.size <= UNSTORED_VERTICES:
        return run(_AS_ONE.once(scale_distances, stored_points, _own(settings), run.budget))
    distances = direct_distances(run, stored_points, settings.seed)
    size = stored_points.size
    schedule = Schedule(size, settings, has_float32=size >= THRESHOLDS.narrowed_vertices)
    return _solve(run, schedule, lambda attempt: replace(distances, dtype=attempt.dtype))


def _own(settings: Settings) -> Settings:
    """Only what the scaling reads, so that methods with the same graph share it."""
    return Settings(
        dims=settings.dims,
        landmarks=settings.landmarks,
        tolerance=settings.tolerance,
        path_method=settings.path_method,
        seed=settings.seed,
    )


def scale_geodesics(
    graph: StepResult[HasGraph], size: int, settings: Settings, budget: Budget
) -> Scaling:
    with temporary_runner(budget) as run:
        return geodesic_scaling(run, graph, size, settings).load()


def scale_distances(stored_points: StoredPoints, settings: Settings, budget: Budget) -> Scaling:
    with temporary_runner(budget) as run:
        return direct_scaling(run, stored_points, settings).load()
