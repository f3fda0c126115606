"""What the iterative eigensolvers share: passes that resume, and keep only their last state."""

from collections.abc import Callable
from dataclasses import dataclass, field

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.sizes import FLOAT64
from isodask.store.blocks import DamagedBlock, StepResult
from isodask_stages.eigen.evidence import WITNESS_COLUMNS
from isodask_stages.eigen.krylov import block_width, most_kept
from isodask_stages.errors import RunError, opt

MAX_PASSES = 300


@dataclass(frozen=True)
class Iteration:
    """What one update of the solver reads. Its key is only its start and its number, so that a run
    finds the latest state after the earlier ones were dropped."""

    start: StepResult
    number: int
    state: StepResult = field(compare=False)
    #: The operator's product with that state's probe.
    product: StepResult = field(compare=False)


def converge(
    run: Runner,
    start: StepResult,
    multiply: Callable[[StepResult, int], list[StepResult]],
    update: Callable[[Iteration], Step],
) -> StepResult:
    """The converged state. A run resumes between passes and within them.

    `multiply` takes a state and the number of the pass. It returns the steps that it ran, the last
    of which has the product. The start and the first pass stay in the store, since other dimensions
    may share them.
    """

    def stored_update(number: int) -> Step:
        return update(Iteration(start, number, start, start))

    state, finished = start, 0
    while True:
        # An earlier run, or a job that shares the store, may have got further.
        latest = _latest_state(run, stored_update, finished)
        if latest > finished:
            state, finished = run(stored_update(latest)), latest
        if state.values().get("converged"):
            return state
        if finished >= MAX_PASSES:
            raise RunError(
                f"The eigensolver did not converge in {MAX_PASSES} passes: too many eigenvalues "
                f"are nearly equal. Try other {opt.dims}."
            )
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


def _latest_state(run: Runner, update: Callable[[int], Step], since: int) -> int:
    """The number of the latest state in the store, or `since`. A dropped step keeps its record."""
    begun = since
    while run.knows(update(begun + 1)):
        begun += 1
    for number in range(begun, since, -1):
        if run.has(update(number)):
            return number
    return since


def krylov_memory(size: int, dims: int) -> float:
    """The basis of five blocks and its image, each before, during and after a rotation."""
    return 2 * 5 * 3 * FLOAT64 * size * block_width(dims)


def state_bytes(size: int, dims: int) -> float:
    """At most: the kept pairs with their images, the probe and the witness."""
    width = block_width(dims)
    pairs = min(size, most_kept(width))
    return FLOAT64 * size * (2 * pairs + min(size, width) + WITNESS_COLUMNS)
