"""LDA's axes: Fisher's discriminants, from the scatter matrix and each class's sum of rows."""

import numpy as np

from isodask.engine.runner import Runner
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.base.reduction import Summand, total
from isodask.recipes.eigen.linear.axes import (
    LINEAR_EIGEN,
    Directions,
    LinearAxes,
    directions,
    to_features,
)
from isodask.recipes.moments import (
    CentredPoints,
    scatter_matrix,
)
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import padded
from isodask_stages.eigen import krylov, linear


def solve_lda(centred: CentredPoints, parts: StepResult[Summand]) -> Directions:
    """The axes are followed by their images under the scatter matrix."""
    scatter = total(parts)
    _, labels, counts = np.unique(
        centred.stored_points.vertices.read.labels, return_inverse=True, return_counts=True
    )
    if centred.by_rows:  # Among the rows, a null direction has no axis.
        values, vectors = linear.spectrum(scatter, krylov.DOUBLE.floor)
        sums = linear.class_sums_from_gram(values, vectors, labels)
    else:  # The ridge steadies every direction in the features.
        values, vectors = linear.spectrum(scatter, floor=-1)
        sums = linear.class_sums_from_tiles(centred.tiles(), labels, vectors)
    ratios, mixture = linear.discriminants(values, sums, counts)
    with_images = np.hstack([mixture, values[:, None] * mixture])
    return Directions(directions(centred, values, vectors, with_images), ratios)


def finish_lda(
    centred: CentredPoints,
    solved: StepResult[Directions],
    in_features: StepResult[Directions],
    dims: int,
) -> LinearAxes:
    ratios = solved.read.values
    scale = centred.centre.read.scale[:, None]
    axes, images = np.hsplit(in_features.read.axes, 2)
    axes = linear.canonical_axes(ratios, axes, dims)
    return LinearAxes(
        mean=centred.centre.read.mean,
        axes=padded(axes * scale, dims),
        diagnostics=Diagnostics.of_eigenvalues(padded(ratios, dims)),
        loadings=padded(linear.loadings(axes, images, scale), dims),
    )


def discriminant_axes(
    run: Runner, centred: CentredPoints, settings: Settings
) -> StepResult[LinearAxes]:
    solved = run(LINEAR_EIGEN.once(solve_lda, centred, scatter_matrix(run, centred)))
    in_features = to_features(run, centred, solved)
    return run(LINEAR_EIGEN.once(finish_lda, centred, solved, in_features, int(settings.dims)))
