"""The recipe that fits a method, and then measures how far its map can be trusted."""

from dataclasses import dataclass, replace

import numpy as np

from isodask.engine.runner import Runner
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes import methods
from isodask.recipes.assess import quality, refits
from isodask.recipes.assess.quality import QUALITY, NeighborsKept, StoredMap
from isodask.recipes.assess.refits import REFITS, Refits
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost
from isodask.recipes.fit import Fit
from isodask.recipes.input.prepare import merged
from isodask.recipes.input.training import TrainingData
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array
from isodask_stages.assess.dimension import LocalDimension


@dataclass(frozen=True)
class Assessment:
    """The measures of one map."""

    drawn: StoredMap
    refits: Refits
    #: The distinct rows. Neighbourhoods and the dimension are measured among those.
    distinct: StoredPoints
    #: None where the neighbours cannot be ranked.
    kept: NeighborsKept | None
    dimension_curve: list[LocalDimension]

    @classmethod
    def of(cls, run: Runner, drawn: StoredMap, made: Refits, seed: int) -> "Assessment":
        distinct = drawn.fitted
        if not len(distinct.vertices.read.hashes):  # The method took each row by itself.
            distinct = merged(run, distinct)
        kept = quality.neighbors_kept(run, drawn, distinct, seed)
        return cls(drawn, made, distinct, kept, quality.dimension_curve(run, distinct, seed))

    def columns(self) -> dict[str, Array]:
        """A value for each row. It is NaN where it could not be measured."""
        vertices = self.drawn.fitted.vertices.load()
        unknown = np.full(len(vertices.of_rows), np.nan)
        kept = self.kept or NeighborsKept(unknown, unknown)
        instability = vertices.per_row(self.refits.instability(vertices.size))
        return {"instability": instability, **kept._asdict()}


def fit_and_assess(run: Runner, data: TrainingData, settings: Settings) -> tuple[Fit, Assessment]:
    stored_points = methods.vertices_for(run, data, settings)
    searches = refits.search_ahead(run, stored_points, settings)
    fit = methods.fit_to(run, stored_points, settings)
    dims = fit.diagnostics.dims  # The settings may have a share of the variance.
    made = refits.refits_of(run, fit, searches, replace(settings, dims=dims))
    return fit, Assessment.of(run, StoredMap(stored_points, fit.placed, dims), made, settings.seed)


def assessment_costs(sizes: Sizes) -> dict[str, Cost]:
    """Beyond those of the fit."""
    searching = quality.searching_cost(sizes)
    if sizes.settings.takes("neighbors"):
        searching = searching.then(NEIGHBORS.cost(refits.searching_ahead(sizes)))
    return {
        NEIGHBORS.name: searching,
        REFITS.name: REFITS.cost(sizes),
        QUALITY.name: QUALITY.cost(sizes),
    }
