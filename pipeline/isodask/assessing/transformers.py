"""The assessment of another library's transformer, which gets its rows in memory."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.evaluation.transformers import Transformer
from isodask.inputs.stored_points import StoredPoints
from isodask.recipes.assess.assessment import Assessment, assessment_costs
from isodask.recipes.assess.quality import StoredMap
from isodask.recipes.assess.refits import REFITS, Refit, Refits
from isodask.recipes.base.sizes import Sizes
from isodask.recipes.base.stage import Cost
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.assess.stability import REFIT_COUNT, kept_in


@dataclass(frozen=True)
class TransformerFit:
    """A transformer with the y that it is fitted to. In a step's key, `identity` stands for y."""

    transformer: Transformer
    identity: str
    y: Array | None = field(compare=False)

    def embed(self, stored_points: StoredPoints, vertices: Array) -> Array:
        """The vertices are in the order of their rows."""
        points = stored_points.in_features().open()
        rows = points.take_many(vertices)
        numbers = points.rows[vertices]
        if stored_points.metric.is_precomputed:
            rows = rows[:, numbers]
        return self.transformer.embed(rows, None if self.y is None else self.y[numbers])


class TransformerMap(NamedTuple):
    coordinates: Array


def embed_all(stored_points: StoredPoints, fit: TransformerFit) -> TransformerMap:
    return TransformerMap(fit.embed(stored_points, np.arange(stored_points.size)))


def refit_transformer(
    number: int,
    stored_points: StoredPoints,
    placed: StepResult[TransformerMap],
    fit: TransformerFit,
    seed: int,
) -> Refit:
    kept = kept_in(number, stored_points.size, seed)
    return Refit.of(placed.read.coordinates, kept, fit.embed(stored_points, kept))


def assess_transformer(
    run: Runner, stored_points: StoredPoints, fit: TransformerFit, seed: int
) -> Assessment:
    placed = run(REFITS.once(embed_all, stored_points, fit))
    steps = []
    for number in range(REFIT_COUNT):
        steps.append(REFITS.once(refit_transformer, number, stored_points, placed, fit, seed))
    drawn = StoredMap(stored_points, placed, placed.read.coordinates.shape[1])
    return Assessment.of(run, drawn, Refits.of(run.together(steps), detached=0.0), seed)


def transformer_costs(sizes: Sizes, transformer: Transformer) -> dict[str, Cost]:
    costs = assessment_costs(sizes)
    return costs | {REFITS.name: replace(costs[REFITS.name], task=transformer.memory(sizes))}
