"""The end of the eigen stage of PCA and LDA: the rows' coordinates on the axes, and how well those
keep the distances within a sample."""

from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.reduction import total
from isodask.recipes.eigen.linear.axes import EIGEN
from isodask.recipes.input.prepare import share
from isodask.recipes.moments import CentredPoints
from isodask.store.blocks import Block, StepResult
from isodask_stages.arrays import Array
from isodask_stages.distances.matrix import all_distances
from isodask_stages.preparation.centred import Centred
from isodask_stages.quality import hides_structure, residual_variances

_SAMPLED_ROWS = 500


def _sample(stored_points: StoredPoints, seed: int) -> Array:
    shuffled = np.random.default_rng(seed).permutation(stored_points.size)
    return shuffled[: min(_SAMPLED_ROWS, stored_points.chunks.shape.tile)]


def _fit_of_sample(squares: Array, coordinates: Array, axes: StepResult, size: int) -> Block:
    if len(squares) < 2:
        return {"residual_variances": []}
    pairs = np.stack(np.triu_indices(len(squares), 1))
    distances = np.sqrt(squares[tuple(pairs)])
    return {
        "residual_variances": residual_variances(distances, pairs, coordinates),
        "out_of_range": hides_structure(axes.values().get("rounding", 0) / size, distances),
    }


def project(group: int, centred: CentredPoints, solved: StepResult) -> Block:
    points, mean, axes = centred.stored_points.open(), solved["mean"], solved["axes"]
    tiles = share(points.tiles, group, centred.groups)
    return {"coordinates": np.vstack([Centred(points.take(t), mean).times(axes) for t in tiles])}


def compare_distances(stored_points: StoredPoints, solved: StepResult, seed: int) -> Block:
    rows = stored_points.open().take(_sample(stored_points, seed))
    coordinates = Centred(rows, solved["mean"]).times(solved["axes"])
    return _fit_of_sample(all_distances(rows, rows, 2), coordinates, solved, stored_points.size)


def project_strip(strip: int, stored_points: StoredPoints, solved: StepResult, seed: int) -> Block:
    """What one strip of columns adds to the coordinates, and to the sample's squared distances."""
    mean, axes, sample = solved["mean"], solved["axes"], _sample(stored_points, seed)
    coordinates, squares = (
        np.zeros((stored_points.size, axes.shape[1])),
        np.zeros((len(sample),) * 2),
    )
    for columns, rows in stored_points.open().strip(strip):
        coordinates += Centred(rows, mean[columns]).times(axes[columns])
        squares += all_distances(rows[sample], rows[sample], 2)
    return {"coordinates": coordinates, "squares": squares}


def add_strips(
    stored_points: StoredPoints, solved: StepResult, parts: StepResult, seed: int
) -> Block:
    coordinates, sample = total(parts, "coordinates"), _sample(stored_points, seed)
    fit = _fit_of_sample(total(parts, "squares"), coordinates[sample], solved, stored_points.size)
    return {"coordinates": coordinates, **fit}


def projection(
    run: Runner, centred: CentredPoints, axes: StepResult, seed: int
) -> tuple[StepResult, dict[str, Any]]:
    """The step with the coordinates, and the facts about the sample."""
    stored_points = centred.stored_points
    if stored_points.chunks.in_strips:
        strips = len(stored_points.chunks.shape.strips)
        parts = run(EIGEN.each(strips, project_strip, stored_points, axes, seed))
        placed = run(EIGEN.once(add_strips, stored_points, axes, parts, seed))
        return placed, placed.values()
    placed = run(EIGEN.each(centred.groups, project, centred, axes))
    return placed, run(EIGEN.once(compare_distances, stored_points, axes, seed)).values()
