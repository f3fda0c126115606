"""Exact classical scaling.

The landmarks' solution is the first guess. Passes over all of S improve it until it has converged.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.iteration import Iteration, converge
from isodask.recipes.base.sizes import starting_landmarks
from isodask.recipes.centering import Factors, factorise
from isodask.recipes.eigen.classical.attempts import Unresolved, needs_float64
from isodask.recipes.eigen.classical.guess import Guess
from isodask.recipes.eigen.classical.products import (
    PartialProduct,
    ScalingState,
    product_with,
    sample_of,
    sum_of,
)
from isodask.recipes.eigen.classical.solution import (
    CLASSICAL_EIGEN,
    Scaling,
    estimated_shares,
    first_width,
    solution,
)
from isodask.recipes.eigen.iteration import check_passes
from isodask.recipes.matrix.distances import Distances
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array, padded
from isodask_stages.centering import after_product, before_product, frobenius_bound
from isodask_stages.eigen import classical, krylov
from isodask_stages.eigen.classical import Coordinates
from isodask_stages.eigen.evidence import WITNESS_COLUMNS
from isodask_stages.eigen.krylov import Hints, Krylov
from isodask_stages.products import empty_factor


class PassPlan(NamedTuple):
    #: Which of the landmarks' axes the first pass multiplies, and among how many vectors.
    chosen: list[int]
    width: int
    expected_passes: int
    quantisation_step: float
    #: False if the landmarks already show that rounding hides an axis.
    resolved: bool


def plan_passes(guess: Guess, dims: int) -> PassPlan:
    distances = guess.distances
    values = guess.axes.read.values
    # One column of the first pass finds the rows' means.
    width = krylov.block_width(dims) - 1
    chosen = classical.first_axes(values, dims, width)
    passes = classical.expected_passes(values, chosen, dims)
    if passes > 1:  # The tail of the spectrum is too long for the Frobenius norm to be evidence.
        width = first_width(dims) - 1
        chosen = classical.first_axes(values, dims, width - WITNESS_COLUMNS)
    if distances.dtype == "float64":  # Its tolerance is tighter.
        passes += 1

    # The landmarks know the leading few well enough to spare a pass in vain.
    leading = min(dims, 4)
    floor = distances.precision.floor
    resolved = bool(len(values) >= leading and 10 * values[leading - 1] > floor * values[0])
    variances = padded(values.clip(0), dims + 1) / guess.axes.read.rows
    step = distances.quantisation_step_for(variances)
    return PassPlan(chosen.tolist(), width, passes, step, resolved)


def _factor(solver: Krylov, distances: Distances, spare_columns: int = 0) -> Array:
    count = solver.probe.shape[1]
    factor = empty_factor(distances.size, count + spare_columns, distances.dtype)
    factor[:, :count] = before_product(solver.probe, distances.weights())
    return factor


def start(guess: Guess, chosen: list[int], width: int, seed: int) -> ScalingState:
    solver = krylov.begin(guess.vectors(chosen), width, seed)
    factor = _factor(solver, guess.distances, spare_columns=1)
    weights = guess.distances.weights()
    factor[:, -1] = weights / weights.sum()  # Its product is the rows' means.
    values = guess.axes.read.values
    most_negative = np.delete(values, chosen).min(initial=0)
    negative = float(-most_negative / (values.max(initial=0) or 1))
    return ScalingState(solver, not solver.probe.size, factor, negative)


def improve(
    guess: Guess, iteration: Iteration[ScalingState, PartialProduct], dims: int
) -> ScalingState:
    distances = guess.distances
    state = iteration.state.read
    weights = distances.weights()
    product = sum_of(iteration.product, range(iteration.product.blocks))
    means, frobenius = state.means, state.frobenius
    if frobenius is None:
        means = product.rows[:, -1].copy()
        frobenius = frobenius_bound(product.square_sum, means, weights, distances.dtype)

    before = state.krylov
    image = after_product(product.rows[:, : before.probe.shape[1]], weights)
    hints = Hints(state.negative, frobenius)
    precondition = partial(guess.precondition, dims)
    better = krylov.advance(before, image, dims, distances.precision, hints, precondition)
    factor = _factor(better, distances)
    return ScalingState(better, not better.probe.size, factor, state.negative, frobenius, means)


def place_vertices(
    distances: Distances,
    factors: Factors,
    state: StepResult[ScalingState],
    first_pass: StepResult[PartialProduct],
    dims: int,
) -> Scaling:
    """Every vertex's coordinates, from the converged eigenpairs."""
    solver, means = state.read.krylov, state.read.means
    weights = distances.weights()
    found = Coordinates.of(solver, means, weights)

    floor = distances.precision.floor
    resolved = classical.is_resolved(found.eigenvalues, dims, floor, means.max(), distances.dtype)
    if resolved:
        values = np.r_[found.eigenvalues, solver.next_value]
        resolved = classical.are_told_apart(values, means.max(), distances.dtype)

    shares = estimated_shares(distances, factors, trace=float(weights @ means) / 2)
    sample = sample_of(first_pass, range(first_pass.blocks))
    sources = np.arange(distances.size)
    return solution(distances, found, sources, sample, dims, resolved=resolved, shares=shares)


def exact(
    run: Runner, distances: Distances, settings: Settings
) -> StepResult[Scaling] | Unresolved:
    """The leading eigenpairs of B, unless float32 does not resolve them."""
    dims = int(settings.dims)
    seed = settings.seed
    count = starting_landmarks(distances.size, dims)
    factors = factorise(run, distances, count, replace(settings, landmarks=None))
    guess = Guess.of(run, distances, factors)
    plan = run(CLASSICAL_EIGEN.once(plan_passes, guess, dims)).load()
    if needs_float64(distances.dtype, plan.resolved):
        return Unresolved()

    for_passes = replace(distances, quantisation_step=plan.quantisation_step)
    begun = run(CLASSICAL_EIGEN.once(start, guess, plan.chosen, plan.width, seed))
    # The first pass also samples the distances, which the result needs whenever the run resumed.
    first = product_with(run, for_passes, begun, plan.expected_passes, seed)

    def multiply(state: StepResult[ScalingState], number: int) -> list[StepResult[PartialProduct]]:
        check_passes(number)
        if number == 1:
            return first
        # Once the plan has proved wrong, as many passes may follow as were made.
        return product_with(run, for_passes, state, max(plan.expected_passes, number - 1), seed)

    def update(iteration: Iteration[ScalingState, PartialProduct]) -> Step[ScalingState]:
        return CLASSICAL_EIGEN.once(improve, guess, iteration, dims)

    state = converge(run, begun, multiply, update)
    solved = run(CLASSICAL_EIGEN.once(place_vertices, distances, factors, state, first[-1], dims))
    if needs_float64(distances.dtype, solved.read.resolved):
        return Unresolved()
    return solved
