"""PCA's axes: from the scatter matrix if that is small, and otherwise by passes over the rows."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.reduction import total
from isodask.recipes.eigen.iteration import Iteration, converge, krylov_memory
from isodask.recipes.eigen.linear.axes import EIGEN, directions, to_features
from isodask.recipes.input.prepare import identical_rows, pass_tasks
from isodask.recipes.moments import (
    CentredPoints,
    scatter_matrix,
)
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import krylov, linear
from isodask_stages.eigen.axes import padded
from isodask_stages.eigen.krylov import Krylov
from isodask_stages.eigen.linear import SCATTER_RANGE
from isodask_stages.errors import opt
from isodask_stages.thresholds import THRESHOLDS


class KnownAxes(NamedTuple):
    """The principal axes found so far."""

    values: Array
    axes: Array
    #: So many of the first have been through `polish_axes`.
    polished: int = 0
    #: Set once the other eigenvalues are known to be below this rounding.
    rounding: float | None = None


def _count(values: Array, whole: float, dims: float) -> int:
    """The axes that `dims` asks for, as a number or as a share of the variance."""
    if dims >= 1:
        return int(dims)
    return min(linear.dims_for_share(values, whole, dims), len(values))


def no_axes(features: int) -> Block:
    return KnownAxes(np.empty(0), np.empty((features, 0)))._asdict()


def solve_pca(centred: CentredPoints, parts: StepResult, dims: float) -> Block:
    values, vectors = linear.spectrum(total(parts, "scatter"), SCATTER_RANGE)
    count = _count(values, centred.centre["total"], dims)
    leading = np.eye(len(values), linear.tied_groups(values, count)[-1].stop)
    return {"values": values, "axes": directions(centred, values, vectors, leading)}


def first_axes(solved: StepResult, in_features: StepResult) -> Block:
    return KnownAxes(solved["values"], in_features["axes"])._asdict()


def random_guess(known: StepResult, dims: int, seed: int) -> Block:
    no_guess = known["axes"][:, :0]
    return krylov.begin(no_guess, krylov.block_width(dims), seed)._asdict() | {"rounding": 0.0}


def _scatter_times(group: int, centred: CentredPoints, vectors: Array) -> Block:
    tiles = centred.tiles(group, pass_tasks(centred.stored_points))
    return {"image": sum(rows.scatter_times(vectors) for _, rows in tiles)}


def apply_scatter(
    group: int, centred: CentredPoints, known: StepResult, state: StepResult
) -> Block:
    return _scatter_times(group, centred, linear.deflate(state["probe"], known["axes"]))


def apply_scatter_to_axes(group: int, centred: CentredPoints, known: StepResult) -> Block:
    found = known.load(KnownAxes)
    return _scatter_times(group, centred, found.axes[:, found.polished :])


def polish_axes(known: StepResult, images: StepResult) -> Block:
    found = known.load(KnownAxes)
    settled = found.axes[:, : found.polished]
    axes = linear.power_step(settled, total(images, "image"), found.values[found.polished :])
    return KnownAxes(found.values, axes, polished=len(found.values))._asdict()


def improve_axes(
    centred: CentredPoints, known: StepResult, iteration: Iteration, dims: int
) -> Block:
    """One step of the eigensolver, on the scatter matrix with the known axes taken out."""
    before = iteration.state.load(Krylov)
    # Every pair is made from all the probes so far, and so has the rounding of the worst.
    of_probe = centred.centre["rounding"] @ linear.deflate(before.probe, known["axes"]) ** 2
    rounding = max(iteration.state["rounding"], float(of_probe.max()))
    image = linear.deflate(total(iteration.product, "image"), known["axes"])
    precision = krylov.DOUBLE._replace(floor=SCATTER_RANGE)
    better = krylov.advance(before, image, dims, precision, krylov.Hints(rounding=rounding))
    return {**better._asdict(), "rounding": rounding, "converged": not better.probe.size}


def add_axes(known: StepResult, state: StepResult) -> Block:
    """Add the converged axes that stand above the rounding of the data to the known ones."""
    found, solved = known.load(KnownAxes), state.load(Krylov)
    real = solved.values > 0
    axes = linear.power_step(found.axes, solved.images[:, real], solved.values[real])
    values = np.r_[found.values, solved.values[real]]
    rounding = None if real.any() else state["rounding"]
    return KnownAxes(values, axes, found.polished, rounding)._asdict()


def _missing_axes(centred: CentredPoints, known: StepResult, dims: float) -> int:
    """How many more to look for. For a share of the variance, that is a guess."""
    values = known["values"]
    if dims >= 1:
        wanted = next_count = int(dims)
    else:
        wanted = linear.dims_for_share(values, centred.centre["total"], dims)
        next_count = max(24, 3 * len(values))
    if wanted <= len(values) or known["rounding"] is not None:
        return 0
    return min(next_count, centred.centre["most_axes"]) - len(values)


def _more_axes(
    run: Runner, centred: CentredPoints, known: StepResult, dims: int, seed: int
) -> StepResult:
    """Up to `dims` more, by iterating on the rows with the known axes taken out."""

    def multiply(state: StepResult, number: int) -> list[StepResult]:
        tasks = pass_tasks(centred.stored_points)
        return [run(EIGEN.each(tasks, apply_scatter, centred, known, state))]

    def update(iteration: Iteration) -> Step:
        return EIGEN.once(improve_axes, centred, known, iteration, dims)

    need = krylov_memory(centred.stored_points.chunks.shape.features, dims)
    run.budget.reserve(need, f"Finding {dims} principal axes", f"ask for fewer with {opt.dims}")
    state = converge(run, run(EIGEN.once(random_guess, known, dims, seed)), multiply, update)
    return run(EIGEN.once(add_axes, known, state))


def finish_pca(centred: CentredPoints, known: StepResult, dims: float) -> Block:
    values, axes, _, rounding = known.load(KnownAxes)
    whole = centred.centre["total"]
    if not len(values):
        raise identical_rows(centred.stored_points.size)
    count = _count(values, whole, dims)
    return {
        "mean": centred.centre["mean"],
        "axes": padded(linear.canonical_axes(values[: axes.shape[1]], axes, count), count),
        "eigenvalues": padded(values, count).tolist(),
        "cumulative": np.minimum(np.cumsum(values[: max(count, 200)]) / whole, 1).tolist(),
        "total": whole,
        "rounding": rounding or 0.0,
    }


def principal_axes(run: Runner, centred: CentredPoints, settings: Settings) -> StepResult:
    """Passes also find those that the rounding of the scatter matrix hides."""
    features = centred.stored_points.chunks.shape.features
    if min(centred.stored_points.size, features) > THRESHOLDS.scatter_side:
        known = run(EIGEN.once(no_axes, features))
    else:
        parts = scatter_matrix(run, centred)
        solved = run(EIGEN.once(solve_pca, centred, parts, settings.dims))
        known = run(EIGEN.once(first_axes, solved, to_features(run, centred, solved)))
    while (missing := _missing_axes(centred, known, settings.dims)) > 0:
        if len(known["values"]):
            tasks = pass_tasks(centred.stored_points)
            images = run(EIGEN.each(tasks, apply_scatter_to_axes, centred, known))
            known = run(EIGEN.once(polish_axes, known, images))
        known = _more_axes(run, centred, known, missing, settings.seed)
    return run(EIGEN.once(finish_pca, centred, known, settings.dims))
