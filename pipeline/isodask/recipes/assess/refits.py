"""The refits stage. A task fits the method again to most of the vertices, by the same recipe as any
fit. It works in temporary files, and keeps only how far each vertex moved."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.budget import Budget
from isodask.engine.runner import Runner, temporary_runner
from isodask.engine.steps import Step
from isodask.inputs.learned import Vertices
from isodask.inputs.stored_points import StoredPoints
from isodask.inputs.subsample import Search, Subsample
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.base.sizes import Sizes, source_count
from isodask.recipes.base.stage import Cost, Stage
from isodask.recipes.fit import Fit
from isodask.recipes.methods import RECIPE_VERSIONS, RECIPES, fit_to, searches_of
from isodask.recipes.neighbors.search import NEIGHBORS, nearest, within_radius
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.assess.stability import (
    KEPT_SHARE,
    REFIT_COUNT,
    Stability,
    kept_in,
    listed_for,
    squared_moves,
)
from isodask_stages.errors import InputError


class Refit(NamedTuple):
    #: For each vertex, as from `stability.squared_moves`. NaN if it was left out.
    squared_moves: Array
    disparity: float
    #: As `Fit.detached`.
    detached: float = 0.0

    @classmethod
    def of(cls, original: Array, kept: Array, refitted: Array) -> "Refit":
        moves = np.full(len(original), np.nan, np.float32)
        moves[kept] = squared_moves(original[kept], refitted)
        return cls(moves, float(moves[kept].mean(dtype=float)))


@dataclass(frozen=True)
class Refits:
    finished: Sequence[StepResult[Refit]]
    #: Why the others could not be made.
    failures: Sequence[InputError]
    #: As `Fit.detached`, of the map that they are held against.
    detached: float

    @classmethod
    def of(cls, results: Sequence[StepResult[Refit] | InputError], detached: float) -> "Refits":
        """A method may refuse a subsample, though it took the whole."""
        finished, failures = [], []
        for result in results:
            if isinstance(result, InputError):
                failures.append(result)
            else:
                finished.append(result)
        return cls(finished, failures, detached)

    def stability(self) -> Stability | None:
        if not self.finished:
            return None
        disparities = np.array([refit.read.disparity for refit in self.finished])
        detached = np.array([refit.read.detached for refit in self.finished])
        return Stability.of(disparities, detached - self.detached)

    def instability(self, size: int) -> Array:
        """Each vertex's root mean square move, or NaN if no refit has it."""
        total, count = np.zeros((2, size))
        for refit in self.finished:
            moves = refit.read.squared_moves
            total += np.nan_to_num(moves)
            count += np.isfinite(moves)
        return np.sqrt(total / np.where(count, count, np.nan))


def search_ahead(run: Runner, whole: StoredPoints, settings: Settings) -> tuple[Search, ...]:
    """The method's searches, with lists that are long enough for its refits. If they come before
    the fit, it takes its own neighbours from them too."""
    searches = []
    for query in searches_of(settings):
        if query.radius:
            lists = within_radius(run, whole, query.radius)
        else:
            longer = replace(query, neighbors=listed_for(query.neighbors))
            lists = nearest(run, whole, longer)
        searches.append(Search(query, lists))
    return tuple(searches)


def _quicker(settings: Settings, size: int) -> Settings:
    """For a refit to so many vertices. The error of a few hundred landmarks is far below a change
    that matters."""
    settings = replace(settings, dims=min(settings.dims, size - 1))
    if not settings.takes("landmarks"):
        return settings
    enough = source_count(size, replace(settings, landmarks="auto"))
    count = min(enough, source_count(size, settings))
    return replace(settings, landmarks=count, path_method=Settings.path_method)


def leave_out(whole: StoredPoints, number: int, seed: int) -> Vertices:
    return whole.vertices.load().only(kept_in(number, whole.size, seed))


def refit(
    number: int,
    whole: StoredPoints,
    searches: tuple[Search, ...],
    placed: StepResult[HasCoordinates],
    settings: Settings,
    budget: Budget,
) -> Refit:
    with temporary_runner(budget) as run:
        vertices = run(REFITS.once(leave_out, whole, number, settings.seed))
        subsample = Subsample.of(whole, vertices, searches)
        fit = fit_to(run, subsample, _quicker(settings, subsample.size))
        original = placed.read.coordinates[:, : int(settings.dims)]
        found = Refit.of(original, subsample.kept(), fit.placed.read.coordinates)
        return found._replace(detached=fit.detached)


def refits_of(run: Runner, fit: Fit, searches: tuple[Search, ...], settings: Settings) -> Refits:
    """They are held against the first `settings.dims` axes of the fit."""

    def step(number: int, budget: Budget) -> Step[Refit]:
        return REFITS.once(refit, number, fit.stored_points, searches, fit.placed, settings, budget)

    share = run.budget_for(REFITS.name)
    have_shared = run.workers_for(REFITS.name) > 1
    results = run.together([step(number, share) for number in range(REFIT_COUNT)])
    for number, result in enumerate(results):
        if isinstance(result, InputError) and have_shared:  # It may need all of the memory.
            (results[number],) = run.together([step(number, run.budget)])
    return Refits.of(results, fit.detached)


def searching_ahead(sizes: Sizes) -> Sizes:
    """Those of the longer lists."""
    if sizes.settings.radius:
        return sizes
    return replace(sizes, settings=replace(sizes.settings, neighbors=listed_for(sizes.k)))


def _cost(sizes: Sizes) -> Cost:
    size = max(2, round(KEPT_SHARE * sizes.n))
    own = Sizes(sizes.shape, size, _quicker(replace(sizes.settings, dims=sizes.d), size))
    fitting = 0.0
    for stage in RECIPES[sizes.settings.algorithm.recipe].stages:
        if stage is NEIGHBORS:  # It only filters.
            memory = 3 * searching_ahead(sizes).lists + sizes.searching
        else:
            memory = stage.cost(own).memory
        fitting = max(fitting, memory)
    comparing = 6 * sizes.coordinates + 8 * sizes.column
    return Cost(fitting + comparing, disk=REFIT_COUNT * sizes.column)


#: Its tasks run the methods' stages, so their versions are part of its own.
REFITS = Stage("refits", [1, *RECIPE_VERSIONS], _cost)
