"""The keys that a report adds to the summary."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from isodask.engine.runner import Runner
from isodask.recipes import methods
from isodask.recipes.assess import quality
from isodask.recipes.assess.assessment import Assessment
from isodask.recipes.base.sizes import starting_landmarks
from isodask.recipes.input.training import TrainingData
from isodask.settings.groups import Settings
from isodask_stages.quality import elbow, has_elbow

#: The curve has at least so many axes. Above so many rows, further passes would be long.
_CURVE_DIMS, _EXACT_CURVE_ROWS = 10, 5000


def quality_summary(run: Runner, assessment: Assessment, seed: int) -> dict[str, Any] | None:
    """The neighbours that the whole map keeps, and those that its first two axes do."""
    drawn, distinct = assessment.drawn, assessment.distinct
    in_picture = assessment.kept
    if drawn.dims > 2:
        in_picture = quality.neighbors_kept(run, replace(drawn, dims=2), distinct, seed)
    if not (assessment.kept and in_picture):
        return None
    return assessment.kept.means() | {
        "neighbors": quality.ranked_count(distinct.size),
        "sampled_rows": min(distinct.size, quality.RANKED_AMONG),
        "dims": drawn.dims,
        "picture": in_picture.means(),
    }


def residual_curve(
    run: Runner, data: TrainingData, settings: Settings, found: Mapping[str, Any]
) -> dict[str, Any] | None:
    """The elbow may lie past the axes that were asked for. For many rows, the rest of the curve is
    from landmarks. There is none where each number of axes takes a fit of its own."""
    curve = found["residual_variances"]
    if not (curve and settings.algorithm.nests):
        return None
    dims = min(_CURVE_DIMS, settings.most_dims(found["rows"]))
    if len(curve) < dims:
        more = replace(settings, dims=dims)
        if settings.takes("landmarks") and found["rows"] > _EXACT_CURVE_ROWS:
            count = found["landmarks"] or starting_landmarks(found["rows"], dims)
            more = replace(more, landmarks=count)
        further = methods.fit(run, data, more).diagnostics.residual_variances
        curve = [*curve, *further[len(curve) :]]
    return {
        "residual_variances": curve,
        "suggested_dims": elbow(curve) if has_elbow(curve) else None,
    }
