"""What the iterative eigensolvers share: passes that resume, and keep only their last state."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.sizes import FLOAT64
from isodask.recipes.base.stage import Cost
from isodask.store.blocks import DamagedBlock
from isodask.store.results import StepResult
from isodask_stages.eigen.krylov import block_width, most_kept
from isodask_stages.errors import RunError, opt

MAX_PASSES = 300


class Converging(Protocol):
    """A record with a solver's state."""

    @property
    def converged(self) -> bool: ...


State = TypeVar("State", bound=Converging)
Image = TypeVar("Image")


@dataclass(frozen=True)
class Iteration(Generic[State, Image]):
    """What one update of the solver reads. Its key is only its start and its number, so that a run
    finds the latest state after the earlier ones were dropped."""

    start: StepResult[State]
    number: int
    state: StepResult[State] = field(compare=False)
    #: The operator's product with that state's probe.
    product: StepResult[Image] = field(compare=False)


def no_convergence() -> RunError:
    return RunError(
        f"The eigensolver did not converge in {MAX_PASSES} passes: too many eigenvalues are nearly "
        f"equal. Try other {opt.dims}."
    )


def converge(
    run: Runner,
    start: StepResult[State],
    multiply: Callable[[StepResult[State], int], list[StepResult[Image]]],
    update: Callable[[Iteration[State, Image]], Step[State]],
) -> StepResult[State]:
    """The converged state. A run resumes between passes and within them.

    `multiply` takes a state and the number of the pass. It returns the steps that it ran, the last
    of which has the product. The start and the first pass stay in the store, since other dimensions
    may share them.
    """

    def stored_update(number: int) -> Step[State]:
        not_in_the_key: StepResult[Any] = start
        return update(Iteration(start, number, not_in_the_key, not_in_the_key))

    state, finished = start, 0
    while True:
        # An earlier run, or a job that shares the store, may have got further.
        latest = _latest_state(run, stored_update, finished)
        if latest > finished:
            state = run(stored_update(latest))
            finished = latest
        if state.read.converged:
            return state
        if finished >= MAX_PASSES:
            raise no_convergence()
        try:
            products = multiply(state, finished + 1)
            better = run(update(Iteration(start, finished + 1, state, products[-1])))
        except DamagedBlock:
            if _latest_state(run, stored_update, finished) == finished:
                raise
            continue  # That other job dropped what this one was reading.
        if finished:
            run.drop([state, *products])
        state, finished = better, finished + 1


def _latest_state(run: Runner, update: Callable[[int], Step[State]], since: int) -> int:
    """The number of the latest state in the store, or `since`. A dropped step keeps its record."""
    begun = since
    while run.knows(update(begun + 1)):
        begun += 1
    for number in range(begun, since, -1):
        if run.has(update(number)):
            return number
    return since


def solver_cost(size: int, dims: int) -> Cost:
    """For vectors of this size. The store holds the start and at most two states."""
    width = block_width(dims)
    block = FLOAT64 * size * width
    state = 2 * (FLOAT64 * size * min(size, most_kept(width)) + block)  # With the pairs' images.
    # A basis of five blocks and its image, each before, during and after a rotation.
    return Cost(alone=30 * block, disk=2 * (state + 2 * block))
