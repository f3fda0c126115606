"""The pca stage: the rows as their leading principal components, before the method sees them."""

from dataclasses import replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.chunks import Chunks, RowBlock
from isodask.inputs.learned import Projection
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.eigen.linear.axes import LINEAR_EIGEN, LinearAxes
from isodask.recipes.eigen.linear.principal import principal_axes
from isodask.recipes.input.prepare import prepare
from isodask.recipes.input.training import TrainingData
from isodask.recipes.moments import MOMENTS, centre_points
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.preparation.centred import Centred


def _as_method(settings: Settings) -> Settings:
    """The same as `--method pca`, with only what that reads."""
    return Settings(
        method="pca",
        dims=settings.pca or 1,
        missing=settings.missing,
        normalize=settings.normalize,
        scale=settings.scale,
        seed=settings.seed,
    )


def keep_axes(solved: StepResult[LinearAxes]) -> Projection:
    found = solved.load()
    eigenvalues = found.diagnostics.eigenvalues
    shares = found.diagnostics.shares
    assert eigenvalues and shares
    return Projection(found.mean, found.axes, min(1.0, sum(eigenvalues) / shares.total))


def project_chunk(chunk: int, plain: StoredPoints, projection: StepResult[Projection]) -> RowBlock:
    """Rows that are not in use stay zero."""
    mean, axes, _ = projection.load()
    points = plain.open()
    span = plain.chunks.shape.projected(axes.shape[1]).span(chunk)
    out = np.zeros((span.stop - span.start, axes.shape[1]))
    own = np.flatnonzero((span.start <= points.rows) & (points.rows < span.stop))
    for tile in points.tiles_of(own):
        vertices = own[tile]
        out[points.rows[vertices] - span.start] = Centred(points.take(vertices), mean).times(axes)
    return RowBlock(out)


def projected(
    run: Runner, data: TrainingData, stored_points: StoredPoints, settings: Settings
) -> StoredPoints:
    """The same vertices, with their components stored in place of the input. The columns are
    scaled and the axes found before any rows are merged, so that methods share them."""
    method = _as_method(settings)
    plain = prepare(run, data, method, merge=False)
    run = replace(run, stage_name=PCA_STAGE.name)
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
    moments = MOMENTS.array_cost(own)
    eigen = LINEAR_EIGEN.array_cost(own)
    task = max(moments.task, eigen.task) + 2 * sizes.projected.chunk
    disk = moments.disk + eigen.disk + own.row * own.d
    return Cost(task, eigen.alone, disk, eigen.optional_disk)


PCA_STAGE = Stage("pca", [2, MOMENTS.version, LINEAR_EIGEN.version], _cost)
