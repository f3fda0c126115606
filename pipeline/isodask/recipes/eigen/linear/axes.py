"""What the eigen stages of PCA and LDA share: axes among the rows of a wide input, and the cost."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Shape
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.eigen.iteration import solver_cost
from isodask.recipes.input.prepare import MOST_PASS_TASKS
from isodask.recipes.moments import (
    CentredPoints,
    scatter_bytes,
    streaming_memory,
)
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array
from isodask_stages.eigen import krylov, linear

#: The rows whose distances are compared with those of their coordinates.
COMPARED_ROWS = 500
_VALUES_FOR_A_FEATURE = 512


class LinearAxes(NamedTuple):
    """The coordinates are (row − mean) × axes."""

    mean: Array
    axes: Array
    diagnostics: Diagnostics
    #: For axes that are not orthogonal: the regression of the rows on their coordinates.
    loadings: Array | None = None
    #: If axes are zero, the scatter that rounding may have hidden along them.
    rounding: float = 0.0


class Directions(NamedTuple):
    """A column for each, as from `directions`; and the eigenvalues."""

    axes: Array
    values: Array = NOTHING


def directions(centred: CentredPoints, values: Array, vectors: Array, mixture: Array) -> Array:
    """Mixtures of the principal axes: in feature space, or for a wide input as sums of its rows."""
    if centred.by_rows:
        vectors = linear.row_weights(values, vectors)
    return vectors @ mixture


def sum_rows(strip: int, centred: CentredPoints, solved: StepResult[Directions]) -> Directions:
    weights = solved.read.axes
    return Directions(
        np.vstack([part.transposed_times(weights) for part in centred.strips([strip])])
    )


def to_features(
    run: Runner, centred: CentredPoints, solved: StepResult[Directions]
) -> StepResult[Directions]:
    """A step whose `axes` are the solution's directions in feature space."""
    if not centred.by_rows:
        return solved
    strips = len(centred.stored_points.chunks.shape.strips)
    return run(LINEAR_EIGEN.each(strips, sum_rows, centred, solved))


def product_tasks(shape: Shape) -> int:
    """Each stores some numbers for every feature, so it should cover far more values than that."""
    values = shape.entries or shape.rows * shape.features
    return max(
        1, min(MOST_PASS_TASKS, shape.chunks, values // (_VALUES_FOR_A_FEATURE * shape.features))
    )


def packed_bytes(shape: Shape) -> float:
    """The rows as `PackedRows` in float32."""
    for_the_features = 12.0 * shape.features * shape.chunks
    if shape.entries is None:
        return 4.0 * shape.rows * shape.features + for_the_features
    # Centring fills the columns that are over half filled.
    return 2 * 6.0 * shape.entries + for_the_features


def _cost(sizes: Sizes) -> Cost:
    shape = sizes.shape
    axes = sizes.row * sizes.d
    projecting = streaming_memory(sizes) + 2 * (axes + sizes.coordinates)
    sample = FLOAT64 * COMPARED_ROWS * COMPARED_ROWS
    results = 6 * axes + sizes.coordinates
    if sizes.n < shape.features:  # Each strip stores its share of the coordinates and the sample.
        results += len(shape.strips) * (sizes.coordinates + sample)
    square = scatter_bytes(sizes)
    if square:  # LAPACK needs five more.
        return Cost(projecting, projecting + 6 * (square + axes + sample), results)
    solver = solver_cost(shape.features, sizes.d)
    vectors = sizes.row * krylov.block_width(sizes.d)
    # The first pass in each type, and the latest.
    passes = 3 * product_tasks(shape) * vectors
    disk = results + 2 * solver.disk + passes
    return Cost(projecting + 4 * vectors, solver.alone, disk, optional_disk=packed_bytes(shape))


LINEAR_EIGEN = Stage("eigen", 7, _cost)
