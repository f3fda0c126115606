"""What the iterative eigensolvers share: stored passes, and sums over their tasks."""

from collections.abc import Callable

from isodask.recipes.sizes import FLOAT64
from isodask.store.blocks import StepResult
from isodask_stages.eigen.krylov import block_width
from isodask_stages.errors import RunError, opt

MAX_PASSES = 300


def converge(state: StepResult, one_pass: Callable[[StepResult], StepResult]) -> StepResult:
    """Each pass of the eigensolver is stored, so a run resumes between and within them."""
    for _ in range(MAX_PASSES):
        state = one_pass(state)
        if state.values()["converged"]:
            return state
    raise RunError(
        f"The eigensolver did not converge in {MAX_PASSES} passes: too many eigenvalues "
        f"are nearly equal. Try other {opt.dims}."
    )


def krylov_memory(size: int, dims: int) -> float:
    """The basis of five blocks and its image, each before, during and after a rotation."""
    return 2 * 5 * 3 * FLOAT64 * size * block_width(dims)
