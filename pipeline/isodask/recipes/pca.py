"""The pca stage: the rows as their leading principal components, before the method sees them."""

from dataclasses import replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Chunks
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.sizes import FLOAT64, Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.eigen.linear import axes as linear
from isodask.recipes.eigen.linear.principal import principal_axes
from isodask.recipes.input.prepare import TrainingData, prepare
from isodask.recipes.moments import MOMENTS, centre_points
from isodask.settings.groups import Settings
from isodask.store.blocks import Block, StepResult
from isodask_stages.preparation.centred import Centred


def _as_method(settings: Settings) -> Settings:
    """The same as `--method pca`, with only what that reads."""
    shared = {name: getattr(settings, name) for name in ("missing", "normalize", "scale", "seed")}
    return Settings(method="pca", dims=settings.pca or 1, **shared)


def keep_axes(solved: StepResult) -> Block:
    share = min(1.0, sum(solved["eigenvalues"]) / solved["total"])
    return {"pca_mean": solved["mean"], "pca_axes": solved["axes"], "share": share}


def project_chunk(chunk: int, plain: StoredPoints, projection: StepResult) -> Block:
    """Rows that are not in use stay zero."""
    mean, axes, points = projection["pca_mean"], projection["pca_axes"], plain.open()
    span = plain.chunks.shape.projected(axes.shape[1]).span(chunk)
    out = np.zeros((span.stop - span.start, axes.shape[1]))
    own = np.flatnonzero((span.start <= points.rows) & (points.rows < span.stop))
    for vertices in (own[tile] for tile in points.tiles_of(own)):
        out[points.rows[vertices] - span.start] = Centred(points.take(vertices), mean).times(axes)
    return {"values": out}


def projected(
    run: Runner, data: TrainingData, stored_points: StoredPoints, settings: Settings
) -> StoredPoints:
    """The same vertices, with their components stored in place of the input. The columns are
    scaled and the axes found before any rows are merged, so that methods share them."""
    method = _as_method(settings)
    plain, run = prepare(run, data, method, merge=False), replace(run, stage_name=PCA_STAGE.name)
    solved = principal_axes(run, centre_points(run, plain, False), method)
    projection = run(PCA_STAGE.once(keep_axes, solved))
    shape = plain.chunks.shape.projected(settings.pca)
    chunks = Chunks(shape, run(PCA_STAGE.each(shape.chunks, project_chunk, plain, projection)))
    return replace(
        stored_points,
        chunks=chunks,
        scaling=plain.scaling,
        projection=projection,
        input=plain.chunks,
    )


def _cost(sizes: Sizes) -> Cost:
    own = Sizes(sizes.shape, sizes.shape.rows, _as_method(sizes.settings))
    costs, axes = (
        (MOMENTS.cost(own), linear.EIGEN.cost(own)),
        FLOAT64 * sizes.shape.features * own.d,
    )
    task, alone = max(cost.task for cost in costs), max(cost.alone for cost in costs)
    return Cost(task + 2 * sizes.projected.chunk, alone, sum(cost.disk for cost in costs) + axes)


PCA_STAGE = Stage("pca", [1, MOMENTS.version, linear.EIGEN.version], _cost)
