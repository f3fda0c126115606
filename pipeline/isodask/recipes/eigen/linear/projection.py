"""The end of the eigen stage of PCA and LDA: the rows' coordinates on the axes, and how well those
keep the distances within a sample."""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.eigen.linear.axes import COMPARED_ROWS, LINEAR_EIGEN, LinearAxes
from isodask.recipes.moments import CentredPoints
from isodask.store.results import StepResult
from isodask_stages.arrays import NOTHING, Array, sample_of
from isodask_stages.distances.matrix import all_distances
from isodask_stages.preparation.centred import Centred
from isodask_stages.quality import hides_structure, residual_variances


class Projected(NamedTuple):
    coordinates: Array
    #: From one strip of the columns: its share of the squared distances within the sample.
    squares: Array = NOTHING


def _sample(stored_points: StoredPoints, seed: int) -> Array:
    return sample_of(stored_points.size, min(COMPARED_ROWS, stored_points.chunks.shape.tile), seed)


def _with_fit(
    squares: Array, coordinates: Array, solved: StepResult[LinearAxes], size: int
) -> Diagnostics:
    """The axes' diagnostics, completed from the sample's squared distances and coordinates."""
    diagnostics = solved.read.diagnostics
    if len(squares) < 2:
        return diagnostics
    pairs = np.stack(np.triu_indices(len(squares), 1))
    distances = np.sqrt(squares[tuple(pairs)])
    return diagnostics._replace(
        residual_variances=residual_variances(distances, pairs, coordinates),
        out_of_range=hides_structure(solved.read.rounding / size, distances),
    )


def project(group: int, centred: CentredPoints, solved: StepResult[LinearAxes]) -> Projected:
    points = centred.stored_points.open()
    mean, axes = solved.read.mean, solved.read.axes
    parts = []
    for tile in points.share(group, centred.groups):
        parts.append(Centred(points.take(tile), mean).times(axes))
    return Projected(np.vstack(parts))


def compare_distances(
    stored_points: StoredPoints, solved: StepResult[LinearAxes], seed: int
) -> Diagnostics:
    rows = stored_points.open().take(_sample(stored_points, seed))
    coordinates = Centred(rows, solved.read.mean).times(solved.read.axes)
    return _with_fit(all_distances(rows, rows, 2), coordinates, solved, stored_points.size)


def project_strip(
    strip: int, stored_points: StoredPoints, solved: StepResult[LinearAxes], seed: int
) -> Projected:
    """What one strip of columns adds."""
    mean, axes = solved.read.mean, solved.read.axes
    sample = _sample(stored_points, seed)
    coordinates = np.zeros((stored_points.size, axes.shape[1]))
    squares = np.zeros((len(sample), len(sample)))
    for columns, rows in stored_points.open().strip(strip):
        coordinates += Centred(rows, mean[columns]).times(axes[columns])
        squares += all_distances(rows[sample], rows[sample], 2)
    return Projected(coordinates, squares)


def add_strips(parts: StepResult[Projected]) -> Projected:
    remaining = parts.load_each()
    coordinates, squares = next(remaining)
    for part in remaining:
        coordinates = coordinates + part.coordinates
        squares = squares + part.squares
    return Projected(coordinates, squares)


def compare_strips(
    stored_points: StoredPoints,
    solved: StepResult[LinearAxes],
    placed: StepResult[Projected],
    seed: int,
) -> Diagnostics:
    coordinates = placed.read.coordinates[_sample(stored_points, seed)]
    return _with_fit(placed.read.squares, coordinates, solved, stored_points.size)


def projection(
    run: Runner, centred: CentredPoints, axes: StepResult[LinearAxes], seed: int
) -> tuple[StepResult[Projected], Diagnostics]:
    stored_points = centred.stored_points
    if stored_points.chunks.in_strips:
        strips = len(stored_points.chunks.shape.strips)
        parts = run(LINEAR_EIGEN.each(strips, project_strip, stored_points, axes, seed))
        placed = run(LINEAR_EIGEN.once(add_strips, parts))
        comparing = LINEAR_EIGEN.once(compare_strips, stored_points, axes, placed, seed)
    else:
        placed = run(LINEAR_EIGEN.each(centred.groups, project, centred, axes))
        comparing = LINEAR_EIGEN.once(compare_distances, stored_points, axes, seed)
    return placed, run(comparing).load()
