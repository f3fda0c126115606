"""The end of the input stage under a weighted metric: the linear map that makes it a plain one."""

from dataclasses import replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.points import StoredPoints
from isodask.recipes.base.reduction import total
from isodask.recipes.input.prepare import INPUT, column_moments, pass_tasks, pooled, share
from isodask.store.blocks import Block, StepResult
from isodask_stages.metrics import EUCLIDEAN, Metric
from isodask_stages.preparation import weighting


def given_weighting(metric: Metric, features: int) -> Block:
    return weighting.from_params(metric, features)


def column_scatter(group: int, stored_points: StoredPoints, parts: StepResult) -> Block:
    """One task's share of the scatter matrix."""
    points, counts, mean = (
        stored_points.open(),
        stored_points.vertices["counts"],
        pooled(parts).mean,
    )
    tiles = share(points.tiles, group, pass_tasks(stored_points))
    steps = ((points.take(tile) - mean) * np.sqrt(counts[tile, None]) for tile in tiles)
    return {"scatter": sum(part.T @ part for part in steps)}


def learn_weighting(parts: StepResult, scatters: StepResult | None) -> Block:
    """From the training rows' variances, or with `scatters` from their covariances."""
    columns = pooled(parts)
    spread = total(scatters, "scatter") if scatters else columns.spread
    return weighting.from_spread(spread * columns.varies() / (columns.total - 1))


def with_weighting(run: Runner, stored_points: StoredPoints) -> StoredPoints:
    """Without parameters, the map is learned from the training rows."""
    metric, plain = stored_points.metric, replace(stored_points, metric=EUCLIDEAN)
    if metric.params != "{}":
        step = INPUT.once(given_weighting, metric, plain.chunks.shape.features)
    else:
        parts, scatters = run(INPUT.each(pass_tasks(plain), column_moments, plain)), None
        if metric.whitens:
            scatters = run(INPUT.each(pass_tasks(plain), column_scatter, plain, parts))
        step = INPUT.once(learn_weighting, parts, scatters)
    return replace(stored_points, weighting=run(step))
