"""What the eigen stages of PCA and LDA share: axes among the rows of a wide input, and the cost."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.sizes import FLOAT64, MB, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.eigen.iteration import krylov_memory, state_bytes
from isodask.recipes.input.prepare import MOST_PASS_TASKS
from isodask.recipes.moments import (
    CentredPoints,
    scatter_bytes,
    scatter_tasks,
    streaming_memory,
)
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.eigen import krylov, linear


def directions(centred: CentredPoints, values: Array, vectors: Array, mixture: Array) -> Array:
    """Mixtures of the principal axes: in feature space, or for a wide input as sums of its rows."""
    if centred.by_rows:
        vectors = linear.row_weights(values, vectors)
    return vectors @ mixture


def sum_rows(strip: int, centred: CentredPoints, solved: StepResult) -> Block:
    weights = solved["axes"]
    return {"axes": np.vstack([part.transposed_times(weights) for part in centred.strips([strip])])}


def to_features(run: Runner, centred: CentredPoints, solved: StepResult) -> StepResult:
    """A step whose `axes` are the solution's directions in feature space."""
    if not centred.by_rows:
        return solved
    strips = len(centred.stored_points.chunks.shape.strips)
    return run(EIGEN.each(strips, sum_rows, centred, solved))


def _cost(sizes: Sizes) -> Cost:
    features, tasks = sizes.shape.features, scatter_tasks(sizes.shape, sizes.n)
    axes, streaming = FLOAT64 * features * sizes.d, streaming_memory(sizes)
    projecting = streaming + 2 * (axes + sizes.coordinates / tasks)
    results = axes + sizes.coordinates
    if square := scatter_bytes(sizes):
        lapack, sampled_distances = 6 * square, 15 * MB
        return Cost(projecting, streaming + lapack + 6 * axes + sampled_distances, results)
    vectors = FLOAT64 * features * krylov.block_width(sizes.d)
    start, one_pass = 2 * vectors, min(MOST_PASS_TASKS, sizes.shape.chunks) * vectors
    disk = results + 2 * axes + start + 2 * one_pass + 2 * state_bytes(features, sizes.d)
    return Cost(projecting + 4 * vectors, krylov_memory(features, sizes.d), disk)


EIGEN = Stage("eigen", 5, _cost)
