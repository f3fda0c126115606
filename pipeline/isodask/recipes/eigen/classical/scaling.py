"""Classical scaling from start to end: the distances, their centering, and the eigenproblem."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import source_count
from isodask.recipes.centering import CENTERING
from isodask.recipes.distances import DISTANCES, direct_distances
from isodask.recipes.eigen.classical import exact as classical
from isodask.recipes.eigen.classical.approximate import approximate
from isodask.recipes.eigen.classical.attempts import Attempt, Shortfall, first_attempt, next_attempt
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.paths import PATHS, geodesics
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask.store.catalog import Store
from isodask.store.temporary import TemporaryFiles

#: Up to this many vertices, solving again after an interruption takes under a minute.
UNSTORED_VERTICES = 20_000
#: The stages whose steps a brief run keeps only until it has their result.
SCALING_STAGES = PATHS, DISTANCES, CENTERING, classical.EIGEN
_AS_ONE = replace(classical.EIGEN, version=[stage.version for stage in SCALING_STAGES])


def _solve(
    run: Runner, size: int, distances_for: Callable[[Attempt], Distances], settings: Settings
) -> StepResult:
    attempt = first_attempt(size, settings)
    while True:
        distances = distances_for(attempt)
        if attempt.landmarks is None:
            outcome: StepResult | Shortfall = classical.exact(run, distances, settings)
        else:
            outcome = approximate(run, distances, attempt.landmarks, settings)
        if isinstance(outcome, StepResult):
            return outcome
        attempt = next_attempt(attempt, outcome, size, settings)


def geodesic_scaling(run: Runner, graph: StepResult, size: int, settings: Settings) -> StepResult:
    if run.keeps_only_results and size <= UNSTORED_VERTICES:
        return run(_AS_ONE.once(scale_geodesics, graph, size, _own(settings), run.budget))

    def distances_for(attempt: Attempt) -> Distances:
        # The graph is laid out for the first landmarks, so that more of them reuse their paths.
        sources = size if attempt.landmarks is None else source_count(size, settings)
        return geodesics(run, graph, size, sources, attempt.dtype, settings)

    return _solve(run, size, distances_for, settings)


def direct_scaling(run: Runner, stored_points: StoredPoints, settings: Settings) -> StepResult:
    """Its distances are float64 in every attempt."""
    if run.keeps_only_results and stored_points.size <= UNSTORED_VERTICES:
        return run(_AS_ONE.once(scale_distances, stored_points, _own(settings), run.budget))
    distances = direct_distances(run, stored_points, settings.seed)
    return _solve(run, stored_points.size, lambda attempt: distances, settings)


def _own(settings: Settings) -> Settings:
    """Only what the scaling reads, so that methods with the same graph share it."""
    names = "dims", "landmarks", "tolerance", "path_method", "seed"
    return Settings(**{name: getattr(settings, name) for name in names})


def _in_temporary_files(solve: Callable[[Runner], StepResult], budget: Budget) -> Block:
    with closing(TemporaryFiles()) as files:
        return solve(Runner(Store(files), budget, Threads(inline=True))).read()


def scale_geodesics(graph: StepResult, size: int, settings: Settings, budget: Budget) -> Block:
    return _in_temporary_files(lambda run: geodesic_scaling(run, graph, size, settings), budget)


def scale_distances(stored_points: StoredPoints, settings: Settings, budget: Budget) -> Block:
    return _in_temporary_files(lambda run: direct_scaling(run, stored_points, settings), budget)
