"""The end of the input stage under a weighted metric: the linear map that makes it a plain one."""

from dataclasses import replace

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.reduction import Summand, total
from isodask.recipes.input.prepare import INPUT, column_moments, pass_tasks
from isodask.recipes.moments import CentredPoints, find_centre, scatter
from isodask.store.results import StepResult
from isodask_stages.metrics import EUCLIDEAN, Metric
from isodask_stages.preparation import weighting
from isodask_stages.preparation.scaling import Moments, pool
from isodask_stages.preparation.weighting import Weighting


def given_weighting(metric: Metric, features: int) -> Weighting:
    return weighting.from_params(metric, features)


def learn_weighting(parts: StepResult[Moments], scatters: StepResult[Summand] | None) -> Weighting:
    """From the training rows' variances, or with `scatters` from their covariances."""
    columns = pool(parts.load_each())
    if scatters:
        spread = total(scatters)
    else:
        spread = columns.spread
    return weighting.from_spread(spread * columns.varies() / (columns.total - 1))


def with_weighting(run: Runner, stored_points: StoredPoints) -> StoredPoints:
    """Without parameters, the map is learned from the training rows."""
    metric = stored_points.metric
    plain = replace(stored_points, metric=EUCLIDEAN)
    if metric.params != "{}":
        step = INPUT.once(given_weighting, metric, plain.chunks.shape.features)
        return replace(stored_points, weighting=run(step))
    parts = run(INPUT.each(pass_tasks(plain), column_moments, plain))
    scatters = None
    if metric.whitens:
        centred = CentredPoints(plain, run(INPUT.once(find_centre, parts, False, False)))
        scatters = run(INPUT.each(centred.groups, scatter, centred))
    return replace(stored_points, weighting=run(INPUT.once(learn_weighting, parts, scatters)))
