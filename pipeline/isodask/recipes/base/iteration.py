"""An iterative solver as a loop of steps, which resumes and keeps only its last state."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.store.blocks import DamagedBlock
from isodask.store.results import StepResult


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
    #: The steps of the pass that was made for that state.
    steps: Sequence[StepResult[Any]] = field(compare=False)

    @property
    def product(self) -> StepResult[Image]:
        """What the pass found. In an eigensolver, it is the operator's product with the probe."""
        return self.steps[-1]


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
        return update(Iteration(start, number, start, ()))

    state, finished = start, 0
    while True:
        # An earlier run, or a job that shares the store, may have got further.
        latest = _latest_state(run, stored_update, finished)
        if latest > finished:
            state = run(stored_update(latest))
            finished = latest
        if state.read.converged:
            return state
        try:
            products = multiply(state, finished + 1)
            better = run(update(Iteration(start, finished + 1, state, products)))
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
