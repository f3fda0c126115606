"""Classical scaling from start to end: the distances, their centering, and the eigenproblem."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner
from isodask.engine.schedulers import Threads
from isodask.inputs.points import StoredPoints
from isodask.recipes.centering import CENTERING
from isodask.recipes.distances import DISTANCES, direct_distances
from isodask.recipes.eigen import classical
from isodask.recipes.eigen.approximate import approximate
from isodask.recipes.matrix import Distances
from isodask.recipes.paths import PATHS, geodesics
from isodask.recipes.sizes import first_dtype, source_count
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask.store.catalog import Store
from isodask.store.temporary import TemporaryFiles

#: Up to this many vertices, solving again after an interruption takes under a minute.
BRIEF_VERTICES = 20_000
#: The stages whose steps a brief run keeps only until it has their result.
SCALING_STAGES = PATHS, DISTANCES, CENTERING, classical.EIGEN
_AS_ONE = replace(classical.EIGEN, version=[stage.version for stage in SCALING_STAGES])


def _scaling(run: Runner, distances: Distances, settings: Settings) -> StepResult | None:
    """None if `auto` finds that it should be exact."""
    if source_count(distances.size, settings) == distances.size:
        return classical.exact(run, distances, settings)
    return approximate(run, distances, settings)


def geodesic_scaling(run: Runner, graph: StepResult, size: int, settings: Settings) -> StepResult:
    """Only the solution shows whether float32 resolves every axis. If not, float64 follows."""
    if run.brief and size <= BRIEF_VERTICES:
        return run(_AS_ONE.once(scale_geodesics, graph, size, _own(settings), run.budget))
    dtype = first_dtype(size, settings)
    solved = _scaling(run, geodesics(run, graph, size, dtype, settings), settings)
    if solved and dtype == "float32" and not solved["resolved"]:
        solved = _scaling(run, geodesics(run, graph, size, "float64", settings), settings)
    return solved or geodesic_scaling(run, graph, size, replace(settings, landmarks=None))


def direct_scaling(run: Runner, stored_points: StoredPoints, settings: Settings) -> StepResult:
    if run.brief and stored_points.size <= BRIEF_VERTICES:
        return run(_AS_ONE.once(scale_distances, stored_points, _own(settings), run.budget))
    distances = direct_distances(run, stored_points, settings.seed)
    return _scaling(run, distances, settings) or classical.exact(run, distances, settings)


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
