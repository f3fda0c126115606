"""The recipe that fits a method, and then measures how far its map can be trusted."""

from dataclasses import dataclass, field, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes import methods
from isodask.recipes.assess import quality, refits
from isodask.recipes.assess.quality import QUALITY, NeighborsKept
from isodask.recipes.assess.refits import REFITS, Refits
from isodask.recipes.base.diagnostics import HasCoordinates
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost
from isodask.recipes.fit import Fit
from isodask.recipes.input.training import TrainingData
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.settings.groups import Settings
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.assess.dimension import LocalDimension


@dataclass(frozen=True)
class Assessment:
    """The measures of one map."""

    #: Its vertices, and its axes.
    size: int
    dims: int
    refits: Refits
    #: None where the neighbours cannot be ranked.
    kept: NeighborsKept | None = None
    dimension_curve: list[LocalDimension] = field(default_factory=list)

    def columns(self) -> dict[str, Array]:
        """A value for each vertex. It is NaN where it could not be measured."""
        unknown = np.full(self.size, np.nan)
        kept = self.kept or NeighborsKept(unknown, unknown)
        return {"instability": self.refits.instability(self.size), **kept._asdict()}


def can_be_ranked(stored_points: StoredPoints) -> bool:
    """That takes the distance between any two vertices, and a third to compare it with."""
    return stored_points.size > 2 and not stored_points.is_graph


def assess_map(
    run: Runner,
    stored_points: StoredPoints,
    placed: StepResult[HasCoordinates],
    dims: int,
    made: Refits,
    seed: int,
) -> Assessment:
    size = stored_points.size
    if not can_be_ranked(stored_points):
        return Assessment(size, dims, made)
    in_map = quality.map_as_points(run, placed, size, dims)
    kept = quality.neighbors_kept(run, stored_points, in_map, seed)
    return Assessment(size, dims, made, kept, quality.dimension_curve(run, stored_points, seed))


def fit_and_assess(run: Runner, data: TrainingData, settings: Settings) -> tuple[Fit, Assessment]:
    stored_points = methods.vertices_for(run, data, settings)
    searches = refits.search_ahead(run, stored_points, settings)
    fit = methods.fit_to(run, stored_points, settings)
    dims = fit.diagnostics.dims  # The settings may have a share of the variance.
    made = refits.refits_of(run, fit, searches, replace(settings, dims=dims))
    return fit, assess_map(run, stored_points, fit.placed, dims, made, settings.seed)


def assessment_costs(sizes: Sizes) -> dict[str, Cost]:
    """Its searches take the place of the method's own."""
    searching = quality.searching_cost(sizes)
    if sizes.settings.takes("neighbors"):
        searching = searching.then(NEIGHBORS.cost(refits.searching_ahead(sizes)))
    return {
        NEIGHBORS.name: searching,
        REFITS.name: REFITS.cost(sizes),
        QUALITY.name: QUALITY.cost(sizes),
    }
