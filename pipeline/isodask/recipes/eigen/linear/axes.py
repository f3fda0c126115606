"""What the eigen stages of PCA and LDA share: axes among the rows of a wide input, and the cost."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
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
    two_passes = 2 * min(MOST_PASS_TASKS, shape.chunks) * vectors
    return Cost(projecting + 4 * vectors, solver.alone, results + solver.disk + two_passes)


LINEAR_EIGEN = Stage("eigen", 6, _cost)
