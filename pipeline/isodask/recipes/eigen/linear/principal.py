"""PCA's axes: from the scatter matrix if that is small, and otherwise by passes over the rows."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.diagnostics import Diagnostics, VarianceShares
from isodask.recipes.base.iteration import Iteration, converge
from isodask.recipes.base.reduction import Summand, total
from isodask.recipes.eigen.iteration import check_passes, solver_cost
from isodask.recipes.eigen.linear.axes import (
    LINEAR_EIGEN,
    Directions,
    LinearAxes,
    directions,
    to_features,
)
from isodask.recipes.eigen.linear.passes import RowPass, with_kept_rows
from isodask.recipes.input.prepare import identical_rows
from isodask.recipes.moments import (
    CentredPoints,
    scatter_matrix,
)
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, padded
from isodask_stages.eigen import krylov, linear
from isodask_stages.eigen.krylov import Krylov
from isodask_stages.eigen.linear import SCATTER_RANGE
from isodask_stages.errors import opt
from isodask_stages.thresholds import THRESHOLDS

_PRECISIONS = {
    "float32": krylov.Precision(floor=1e-4, error=1e-4),
    "float64": krylov.DOUBLE._replace(floor=SCATTER_RANGE),
}


class KnownAxes(NamedTuple):
    """The principal axes found so far."""

    values: Array
    axes: Array
    #: So many of the first have been through `polish_axes`.
    polished: int = 0
    #: Set once the other eigenvalues are known to be below this rounding.
    rounding: float | None = None


class AxesState(NamedTuple):
    """The solver between two passes."""

    krylov: Krylov
    converged: bool = False
    #: The largest eigenvalue that rounding in the passes so far could fake.
    rounding: float = 0.0


def _count(values: Array, whole: float, dims: float) -> int:
    """The axes that `dims` asks for, as a number or as a share of the variance."""
    if dims >= 1:
        return int(dims)
    return min(linear.dims_for_share(values, whole, dims), len(values))


def no_axes(features: int) -> KnownAxes:
    return KnownAxes(np.empty(0), np.empty((features, 0)))


def solve_pca(centred: CentredPoints, parts: StepResult[Summand], dims: float) -> Directions:
    values, vectors = linear.spectrum(total(parts), SCATTER_RANGE)
    count = _count(values, centred.centre.read.total, dims)
    leading = np.eye(len(values), linear.tied_groups(values, count)[-1].stop)
    return Directions(directions(centred, values, vectors, leading), values)


def first_axes(solved: StepResult[Directions], in_features: StepResult[Directions]) -> KnownAxes:
    return KnownAxes(solved.read.values, in_features.read.axes)


def random_guess(known: StepResult[KnownAxes], dims: int, seed: int) -> AxesState:
    no_guess = known.read.axes[:, :0]
    return AxesState(krylov.begin(no_guess, krylov.block_width(dims), seed))


def apply_scatter(
    task: int, over: RowPass, known: StepResult[KnownAxes], state: StepResult[AxesState]
) -> Summand:
    return over.product(task, linear.deflate(state.read.krylov.probe, known.read.axes))


def apply_scatter_to_axes(task: int, over: RowPass, known: StepResult[KnownAxes]) -> Summand:
    found = known.load()
    return over.product(task, found.axes[:, found.polished :])


def polish_axes(
    over: RowPass, known: StepResult[KnownAxes], images: StepResult[Summand]
) -> KnownAxes:
    found = known.load()
    settled = found.axes[:, : found.polished]
    axes = linear.power_step(settled, over.total(images), found.values[found.polished :])
    return KnownAxes(found.values, axes, polished=len(found.values))


def improve_axes(
    over: RowPass,
    known: StepResult[KnownAxes],
    iteration: Iteration[AxesState, Summand],
    dims: int,
) -> AxesState:
    """One step of the eigensolver, on the scatter matrix with the known axes taken out."""
    before = iteration.state.read.krylov
    # Every pair is made from all the probes so far, and so has the rounding of the worst.
    probe = linear.deflate(before.probe, known.read.axes)
    of_probe = over.centred.centre.read.rounding @ probe**2
    rounding = max(iteration.state.read.rounding, float(of_probe.max()))
    image = linear.deflate(over.total(iteration.product), known.read.axes)
    precision = _PRECISIONS[over.dtype]
    better = krylov.advance(before, image, dims, precision, krylov.Hints(rounding=rounding))
    return AxesState(better, not better.probe.size, rounding)


def add_axes(known: StepResult[KnownAxes], state: StepResult[AxesState]) -> KnownAxes:
    """Add the converged axes that stand above the rounding of the data to the known ones."""
    found = known.load()
    solved = state.read.krylov
    real = solved.values > 0
    axes = linear.power_step(found.axes, solved.images[:, real], solved.values[real])
    values = np.r_[found.values, solved.values[real]]
    rounding = None if real.any() else state.read.rounding
    return KnownAxes(values, axes, found.polished, rounding)


def _missing_axes(centred: CentredPoints, known: StepResult[KnownAxes], dims: float) -> int:
    """How many more to look for. For a share of the variance, that is a guess."""
    values = known.read.values
    if dims >= 1:
        wanted = next_count = int(dims)
    else:
        wanted = linear.dims_for_share(values, centred.centre.read.total, dims)
        next_count = max(24, 3 * len(values))
    if wanted <= len(values) or known.read.rounding is not None:
        return 0
    return min(next_count, centred.centre.read.most_axes) - len(values)


def _more_axes(
    run: Runner, over: RowPass, known: StepResult[KnownAxes], dims: int, seed: int
) -> StepResult[KnownAxes]:
    """Up to `dims` more, by iterating on the rows with the known axes taken out."""

    def multiply(state: StepResult[AxesState], number: int) -> list[StepResult[Summand]]:
        check_passes(number)
        reading = with_kept_rows(run, over)
        return [run(LINEAR_EIGEN.each(over.tasks, apply_scatter, reading, known, state))]

    def update(iteration: Iteration[AxesState, Summand]) -> Step[AxesState]:
        return LINEAR_EIGEN.once(improve_axes, over, known, iteration, dims)

    need = solver_cost(over.centred.stored_points.chunks.shape.features, dims).memory
    run.budget.reserve(need, f"Finding {dims} principal axes", f"ask for fewer with {opt.dims}")
    state = converge(run, run(LINEAR_EIGEN.once(random_guess, known, dims, seed)), multiply, update)
    return run(LINEAR_EIGEN.once(add_axes, known, state))


def _first_axes_by_passes(
    run: Runner, centred: CentredPoints, settings: Settings
) -> StepResult[KnownAxes]:
    """All of them, if float32 resolves them all. Otherwise none."""
    nothing = run(LINEAR_EIGEN.once(no_axes, centred.stored_points.chunks.shape.features))
    if settings.dims < 1:
        return nothing
    dims = _missing_axes(centred, nothing, settings.dims)
    found = _more_axes(run, RowPass(centred, "float32"), nothing, dims, settings.seed)
    if len(found.read.values) < dims:
        return nothing
    return found


def finish_pca(centred: CentredPoints, known: StepResult[KnownAxes], dims: float) -> LinearAxes:
    values, axes, _, rounding = known.load()
    whole = centred.centre.read.total
    if not len(values):
        raise identical_rows(centred.stored_points.size)
    count = _count(values, whole, dims)
    cumulative = np.minimum(np.cumsum(values[: max(count, 200)]) / whole, 1)
    diagnostics = Diagnostics.of_eigenvalues(padded(values, count))._replace(
        shares=VarianceShares(whole), cumulative_shares=cumulative.tolist()
    )
    axes = linear.canonical_axes(values[: axes.shape[1]], axes, count)
    return LinearAxes(
        centred.centre.read.mean, padded(axes, count), diagnostics, rounding=rounding or 0.0
    )


def principal_axes(
    run: Runner, centred: CentredPoints, settings: Settings
) -> StepResult[LinearAxes]:
    """Passes also find those that the rounding of the scatter matrix hides."""
    features = centred.stored_points.chunks.shape.features
    if min(centred.stored_points.size, features) > THRESHOLDS.scatter_side:
        known = _first_axes_by_passes(run, centred, settings)
    else:
        parts = scatter_matrix(run, centred)
        solved = run(LINEAR_EIGEN.once(solve_pca, centred, parts, settings.dims))
        known = run(LINEAR_EIGEN.once(first_axes, solved, to_features(run, centred, solved)))
    over = RowPass(centred, "float64")
    missing = _missing_axes(centred, known, settings.dims)
    while missing > 0:
        if len(known.read.values):
            images = run(LINEAR_EIGEN.each(over.tasks, apply_scatter_to_axes, over, known))
            known = run(LINEAR_EIGEN.once(polish_axes, over, known, images))
        known = _more_axes(run, over, known, missing, settings.seed)
        missing = _missing_axes(centred, known, settings.dims)
    return run(LINEAR_EIGEN.once(finish_pca, centred, known, settings.dims))
