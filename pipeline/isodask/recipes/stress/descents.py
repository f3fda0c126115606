"""Descents from some starts to their minima of the stress.

Few vertices take a task for each start, which holds their triangle: a step for each of its sums
would take longer than the sum. Many take a pass for each sum, and resume between iterations. Both
make the same four moves: tally, regress, balance, advance.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.base.iteration import Iteration, converge
from isodask.recipes.base.reduction import Summand, total
from isodask.recipes.matrix.passes import FORECAST
from isodask.recipes.stress.stage import STRESS, Ordination
from isodask.recipes.stress.triangle import Triangle
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array
from isodask_stages.stress.descent import Descent, Regression, Solver
from isodask_stages.stress.forces import Balance, balance_of
from isodask_stages.stress.levels import Levels
from isodask_stages.stress.pairs import Pairs, WeightedMap
from isodask_stages.stress.tally import tally_of

#: For the forecast of a long run.
_USUAL_ITERATIONS = 50
#: `map`, or that of some threads.
Mapper = Callable[..., Iterable[Any]]


@dataclass(frozen=True)
class StressProblem:
    triangle: Triangle
    solver: Solver
    #: As in `Descent.at`.
    starts_are_rough: bool
    #: For a task that holds the triangle. Its sums have the same bits on any number.
    threads: int = field(default=1, compare=False)


def begin_descent(problem: StressProblem, start: StepResult[HasCoordinates]) -> Descent:
    triangle = problem.triangle
    return Descent.at(
        start.read.coordinates, triangle.weights(), triangle.levels, problem.starts_are_rough
    )


def _tally(
    blocks: Iterable[Pairs], descent: Descent, weights: Array, levels: Levels, each: Mapper = map
) -> Array:
    drawn = WeightedMap(descent.coordinates, weights)
    of_block = partial(tally_of, drawn=drawn, levels=levels, before=descent.disparities)
    return reduce(np.add, each(of_block, blocks))


def _balance(
    blocks: Iterable[Pairs],
    descent: Descent,
    weights: Array,
    fitted: Regression,
    each: Mapper = map,
) -> Balance:
    drawn = WeightedMap(descent.coordinates, weights)
    of_block = partial(
        balance_of, drawn=drawn, disparities=fitted.disparities, stretch=descent.stretch
    )
    return reduce(Balance.plus, each(of_block, blocks))


def descend_in_memory(problem: StressProblem, start: StepResult[HasCoordinates]) -> Descent:
    triangle, solver = problem.triangle, problem.solver
    levels, weights = triangle.levels, triangle.weights()
    descent = begin_descent(problem, start)
    with ThreadPoolExecutor(problem.threads, "isodask") as pool:
        each: Mapper = pool.map if problem.threads > 1 else map
        blocks = list(each(triangle.pairs, range(triangle.blocking.blocks)))
        while not descent.converged:
            fitted = Regression(descent.disparities)
            if levels and descent.regresses:
                tally = _tally(blocks, descent, weights, levels, each)
                fitted = solver.regress(levels, tally, descent.disparities)
            balance = _balance(blocks, descent, weights, fitted, each)
            descent = solver.advance(descent, fitted, balance, weights)
    return descent


def tally_pairs(task: int, triangle: Triangle, state: StepResult[Descent]) -> Summand:
    levels = triangle.levels
    assert levels
    return Summand(_tally(triangle.share(task), state.load(), triangle.weights(), levels))


def regress_tally(
    problem: StressProblem, state: StepResult[Descent], parts: StepResult[Summand]
) -> Regression:
    levels = problem.triangle.levels
    assert levels
    return problem.solver.regress(levels, total(parts), state.read.disparities)


def _regression(state: StepResult[Descent], fitted: StepResult[Regression] | None) -> Regression:
    if fitted is None:
        return Regression(state.read.disparities)
    return fitted.load()


def balance_pairs(
    task: int, triangle: Triangle, state: StepResult[Descent], fitted: StepResult[Regression] | None
) -> Balance:
    regression = _regression(state, fitted)
    return _balance(triangle.share(task), state.load(), triangle.weights(), regression)


def advance_descent(problem: StressProblem, iteration: Iteration[Descent, Balance]) -> Descent:
    state = iteration.state
    fitted = None
    if state.read.regresses:
        _, regression, _ = iteration.steps
        fitted = regression.expect(Regression)
    balance = reduce(Balance.plus, iteration.product.load_each())
    weights = problem.triangle.weights()
    return problem.solver.advance(state.load(), _regression(state, fitted), balance, weights)


def _descend_by_passes(
    run: Runner, problem: StressProblem, start: StepResult[HasCoordinates]
) -> StepResult[Descent]:
    triangle = problem.triangle
    tasks = triangle.blocking.tasks
    forecast = FORECAST._replace(repeats=_USUAL_ITERATIONS)

    def iterate(state: StepResult[Descent], number: int) -> list[StepResult[Any]]:
        steps: list[StepResult[Any]] = []
        fitted = None
        if state.read.regresses:
            tallies = run(STRESS.each(tasks, tally_pairs, triangle, state), forecast=forecast)
            fitted = run(STRESS.once(regress_tally, problem, state, tallies))
            steps += [tallies, fitted]
        parts = run(STRESS.each(tasks, balance_pairs, triangle, state, fitted), forecast=forecast)
        return [*steps, parts]

    def update(iteration: Iteration[Descent, Balance]) -> Step[Descent]:
        return STRESS.once(advance_descent, problem, iteration)

    return converge(run, run(STRESS.once(begin_descent, problem, start)), iterate, update)


def descend(
    run: Runner, problem: StressProblem, starts: Sequence[StepResult[HasCoordinates]]
) -> list[StepResult[Descent]]:
    triangle = problem.triangle
    if not triangle.is_held:
        return [_descend_by_passes(run, problem, start) for start in starts]
    idle_workers = run.budget_alone(STRESS.name).threads // len(starts)
    problem = replace(problem, threads=max(1, min(idle_workers, triangle.blocking.blocks)))
    return run.all([STRESS.once(descend_in_memory, problem, start) for start in starts])


def ordinate(triangle: Triangle, finished: StepResult[Descent], keeps_units: bool) -> Ordination:
    """Without `keeps_units`, its disparities have a root mean square of 1."""
    descent = finished.load()
    unit, levels = triangle.extent.load()
    factor = unit if keeps_units else 1.0
    return Ordination(
        coordinates=factor * descent.coordinates,
        sources=np.arange(len(descent.coordinates), dtype=np.int32),
        weights=triangle.weights(),
        floors=unit * levels.floors if levels else NOTHING,
        disparities=descent.disparities.scaled(factor),
        stress=descent.stress,
        raw_stress=factor**2 * descent.misfit,
        iterations=descent.iterations,
    )
