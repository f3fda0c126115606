"""Metric and non-metric MDS from start to end.

The starts are tried on a sample of the vertices. The best map is extended to all of them, and then
refined on all their pairs. With landmarks, all that is done among the landmarks, and the other
vertices are only placed.
"""

from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.base.diagnostics import Diagnostics
from isodask.recipes.base.sizes import source_count
from isodask.recipes.stress.descents import StressProblem, descend, ordinate
from isodask.recipes.stress.extending import extend, landmarks_of
from isodask.recipes.stress.judging import Judgement, judge
from isodask.recipes.stress.stage import STRESS, Ordination
from isodask.recipes.stress.starts import StartsTried, try_starts
from isodask.recipes.stress.triangle import triangle_of, with_kept_pairs
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.eigen.axes import on_principal_axes
from isodask_stages.errors import InputError, opt
from isodask_stages.stress.descent import FINE, FINEST
from isodask_stages.thresholds import THRESHOLDS


class StressFit(NamedTuple):
    solved: StepResult[Ordination]
    starts: StartsTried
    judgement: Judgement

    def diagnostics(self) -> Diagnostics:
        coordinates = self.solved.read.coordinates
        size, dims = coordinates.shape
        sources = len(self.solved.read.sources)
        return Diagnostics(
            dims,
            zero_dims=dims - int(np.count_nonzero(coordinates.any(axis=0))),
            residual_variances=self.judgement.first_group.residual_variances,
            landmarks=sources if sources < size else None,
        )


def _solve(
    run: Runner, stored_points: StoredPoints, settings: Settings
) -> tuple[StepResult[Ordination], StartsTried]:
    """On all pairs of these vertices."""
    if stored_points.size <= THRESHOLDS.tried_vertices:
        start, starts = try_starts(run, stored_points, settings)
        solver = FINEST
    else:
        tried = landmarks_of(run, stored_points, THRESHOLDS.tried_vertices, settings.seed)
        best, starts = try_starts(run, tried, settings)
        start = extend(run, stored_points, tried, best)
        solver = FINE
    triangle = with_kept_pairs(run, triangle_of(run, stored_points, settings))
    (refined,) = descend(run, StressProblem(triangle, solver, starts_are_rough=False), [start])
    return run(STRESS.once(ordinate, triangle, refined, keeps_units=True)), starts


def turn_to_axes(stored_points: StoredPoints, solved: StepResult[Ordination]) -> Ordination:
    """The stress is the same however a map is turned, so it is turned as PCA would."""
    ordination = solved.load()
    vertices = stored_points.vertices.read
    unplaced = np.isnan(ordination.coordinates[:, 0])
    if unplaced.any():
        row = CellNames().row(int(vertices.rows[unplaced.argmax()]))
        raise InputError(
            f"There is no distance from {row} to any landmark. Give more {opt.landmarks}, or none."
        )
    coordinates = on_principal_axes(ordination.coordinates, vertices.counts)
    return ordination._replace(coordinates=coordinates)


def stress_scaling(run: Runner, stored_points: StoredPoints, settings: Settings) -> StressFit:
    count = source_count(stored_points.size, settings)
    if count == stored_points.size:
        solved, starts = _solve(run, stored_points, settings)
    else:
        landmarks = landmarks_of(run, stored_points, count, settings.seed)
        among_landmarks, starts = _solve(run, landmarks, settings)
        solved = extend(run, stored_points, landmarks, among_landmarks)
    turned = run(STRESS.once(turn_to_axes, stored_points, solved))
    judgement = judge(run, stored_points, turned, settings.algorithm.by_rank, settings.seed)
    return StressFit(turned, starts, judgement)
