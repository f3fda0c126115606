"""What the iterative eigensolvers share: a limit on their passes, and their cost."""

from isodask.recipes.base.sizes import FLOAT64
from isodask.recipes.base.stage import Cost
from isodask_stages.eigen.krylov import block_width, most_kept
from isodask_stages.errors import RunError, opt

MAX_PASSES = 300


def no_convergence() -> RunError:
    return RunError(
        f"The eigensolver did not converge in {MAX_PASSES} passes: too many eigenvalues are nearly "
        f"equal. Try other {opt.dims}."
    )


def check_passes(number: int) -> None:
    if number > MAX_PASSES:
        raise no_convergence()


def solver_cost(size: int, dims: int) -> Cost:
    """For vectors of this size. The store holds the start and at most two states."""
    width = block_width(dims)
    block = FLOAT64 * size * width
    state = 2 * (FLOAT64 * size * min(size, most_kept(width)) + block)  # With the pairs' images.
    # A basis of five blocks and its image, each before, during and after a rotation.
    return Cost(alone=30 * block, disk=2 * (state + 2 * block))
