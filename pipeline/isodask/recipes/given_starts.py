"""The recipe of `manifold.MDS`: scikit-learn's iterates, from starts that have a place for each
row. Identical rows may start apart, so they are not merged."""

from operator import attrgetter

from isodask.engine.runner import Runner
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.fit import Fit
from isodask.recipes.input.ingest import store_record
from isodask.recipes.input.prepare import kept_apart
from isodask.recipes.input.training import TrainingData
from isodask.recipes.methods import points_for
from isodask.recipes.stress.descents import StressProblem, descend, ordinate
from isodask.recipes.stress.stage import STRESS
from isodask.recipes.stress.starts import Start
from isodask.recipes.stress.triangle import triangle_of, with_kept_pairs
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array
from isodask_stages.stress.descent import Smacof


def from_given_starts(
    starts: list[Array],
    solver: Smacof,
    normalized: bool,
    run: Runner,
    data: TrainingData,
    settings: Settings,
) -> Fit:
    """The best map is that of the least stress-1 if `normalized`, and else of the least misfit."""
    stored_points = kept_apart(run, points_for(run, data, settings, merge=False))
    triangle = triangle_of(run, stored_points, settings, ties="secondary")
    if len(starts) > 1 or not triangle.is_held:  # Otherwise each pair is read only once.
        triangle = with_kept_pairs(run, triangle)
    stored = [store_record(run, Start(start)) for start in starts]
    descents = descend(run, StressProblem(triangle, solver, starts_are_rough=True), stored)
    best = min(descents, key=attrgetter("read.stress" if normalized else "read.misfit"))
    solved = run(STRESS.once(ordinate, triangle, best, keeps_units=not settings.algorithm.by_rank))
    return Fit(stored_points, solved, Diagnostics(starts[0].shape[1]), solved)
