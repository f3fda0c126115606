"""The recipe of `tune`: Isomap and its refits at several k, from one search for neighbours."""

from dataclasses import replace
from typing import NamedTuple

from isodask.engine.runner import Runner
from isodask.recipes import methods
from isodask.recipes.assess import quality, refits
from isodask.recipes.assess.assessment import assessment_costs
from isodask.recipes.assess.quality import NeighborsKept, StoredMap
from isodask.recipes.assess.refits import REFITS
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost
from isodask.recipes.input.training import TrainingData
from isodask.recipes.paths import PATHS
from isodask.settings.groups import Settings
from isodask_stages.assess.choice import FitAtK, axes_to_judge
from isodask_stages.assess.stability import Stability
from isodask_stages.quality import elbow


class TriedK(NamedTuple):
    k: int
    fit: FitAtK
    #: None if no refit could be made.
    stability: Stability | None
    #: At its elbow, within a sample of the rows.
    kept: NeighborsKept | None


def try_each(
    run: Runner, data: TrainingData, settings: Settings, counts: list[int]
) -> list[TriedK]:
    """`settings` has the largest of the counts."""
    stored_points = methods.vertices_for(run, data, settings)
    searches = refits.search_ahead(run, stored_points, settings)
    fits = [methods.fit_to(run, stored_points, replace(settings, neighbors=k)) for k in counts]
    curves = [FitAtK(fit.components, list(fit.diagnostics.residual_variances)) for fit in fits]
    judged = replace(settings, dims=axes_to_judge(curves))
    sample = quality.sampled(run, stored_points, settings.seed)

    tried = []
    for k, fit, curve in zip(counts, fits, curves, strict=True):
        made = refits.refits_of(run, fit, searches, replace(judged, neighbors=k))
        drawn = StoredMap(stored_points, fit.placed, elbow(curve.residual_variances))
        kept = quality.neighbors_kept(run, drawn, sample, settings.seed)
        tried.append(TriedK(k, curve, made.stability(), kept))
    return tried


def tuning_costs(sizes: Sizes, count: int) -> dict[str, Cost]:
    """Beyond those of one fit, for so many values of k."""
    costs = assessment_costs(sizes)
    refitting = costs[REFITS.name]
    other_paths = (count - 1) * PATHS.cost(sizes).disk
    return costs | {REFITS.name: replace(refitting, disk=count * refitting.disk + other_paths)}
