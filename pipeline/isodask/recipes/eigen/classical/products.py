"""The product of S with the solver's vectors, as a pass and a sum over its tasks."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.engine.steps import Step
from isodask.recipes.base.reduction import branch, reduce_by_tree
from isodask.recipes.eigen.classical.solution import CLASSICAL_EIGEN, mirrored_bytes
from isodask.recipes.matrix.distances import Distances
from isodask.recipes.matrix.landmarks import SampledPairs
from isodask.recipes.matrix.passes import Pass, run_pass
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array
from isodask_stages.eigen.krylov import Krylov
from isodask_stages.errors import opt
from isodask_stages.products import SquaresProduct
from isodask_stages.quality import sample_pairs


class ScalingState(NamedTuple):
    """The solver between two passes."""

    krylov: Krylov
    converged: bool
    #: What S is to multiply next.
    factor: Array
    #: As in `Hints`.
    negative: float
    #: What the first pass finds: a bound on the Frobenius norm of B, and the rows' means of S.
    frobenius: float | None = None
    means: Array = NOTHING


class PartialProduct(NamedTuple):
    #: Some consecutive rows of S × factor.
    first_row: int
    rows: Array
    #: Of the first pass: a part of the weighted mean of the squares of S, and a sample of S.
    square_sum: float
    sample: SampledPairs


def multiply(task: int, over: Pass, state: StepResult[ScalingState], seed: int) -> PartialProduct:
    distances = over.distances
    sources = over.sources(task)
    product = SquaresProduct(state.read.factor, sources, over.blocking.mirrored)
    pairs = np.empty((2, 0), np.int32)
    is_first_pass = state.read.frobenius is None
    if is_first_pass:
        pairs = sample_pairs(sources, distances.size, distances.size, seed)

    picked = []
    for batch in over.batches(task):
        product.add(int(batch.sources[0]), batch.distances)
        picked.append(batch.pick(pairs))

    unit = distances.batch_unit
    sample = SampledPairs(pairs, distances.as_lengths(np.concatenate(picked)))
    return PartialProduct(
        product.first, product.rows * unit**2, product.square_sum * unit**4, sample
    )


def sample_of(parts: StepResult[PartialProduct], blocks: range) -> SampledPairs:
    return SampledPairs.joined(parts.block(block).sample for block in blocks)


def sum_of(parts: StepResult[PartialProduct], blocks: range) -> PartialProduct:
    first_row = parts.block(blocks[0]).first_row
    last = parts.load(blocks[-1])
    rows = np.zeros((last.first_row + len(last.rows) - first_row, last.rows.shape[1]))
    square_sum = 0.0
    samples = []
    for part in map(parts.load, blocks):
        rows[part.first_row - first_row :][: len(part.rows)] += part.rows
        square_sum += part.square_sum
        samples.append(part.sample)
    return PartialProduct(first_row, rows, square_sum, SampledPairs.joined(samples))


def add_products(group: int, parts: StepResult[PartialProduct]) -> PartialProduct:
    return sum_of(parts, branch(parts, group))


def product_with(
    run: Runner, distances: Distances, state: StepResult[ScalingState], passes: int, seed: int
) -> list[StepResult[PartialProduct]]:
    """As the levels of its sum. `passes` are expected in all."""

    def reduction(over: Pass) -> Step[PartialProduct]:
        return CLASSICAL_EIGEN.each(over.blocking.tasks, multiply, over, state, seed)

    over = Pass.of(distances, passes)
    if over.blocking.mirrored and not run.has(reduction(over)):
        run.reserve_disk(
            mirrored_bytes(over.blocking, state.read.factor.nbytes),
            [reduction(over)],
            "The partial sums of a pass over all distances",
            f"approximate with {opt.landmarks('auto')}",
        )
    return reduce_by_tree(run, CLASSICAL_EIGEN, add_products, run_pass(run, over, reduction))
