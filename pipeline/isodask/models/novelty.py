"""How unusual a new row is: the share of the training rows that lie nearer to their neighbours.

A row's *isolation* is its mean distance to its ten nearest training rows, itself not counted.
"""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from isodask.inputs.chunks import BlocksOfMatrix, Chunks, Shape
from isodask.inputs.points import Points
from isodask.inputs.searching import AllPairsSearcher, Searcher, open_searcher
from isodask.models.placing import TrainingMap
from isodask.models.rules.base import Rule
from isodask.models.rules.linear import Linear
from isodask.models.rules.scaling import Direct, LeastStress
from isodask.models.schema import Numbers, Part
from isodask.recipes.fit import Fit
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array, Rows, sample_of
from isodask_stages.metrics import EUCLIDEAN
from isodask_stages.neighbors.lists import Tags
from isodask_stages.preparation.scaling import Preparation

#: A row is judged by its mean distance to so many training rows.
_NEIGHBORS = 10
#: A row that is a training row finds itself first, so one more is listed.
LISTED_FOR_NOVELTY = _NEIGHBORS + 1
#: Where the training rows must be searched for it, so many of them stand for all.
_SAMPLED = 2000
#: Preparing a row again may round differently, and leave it this share of its list from itself.
_ROUNDING = 1e-9
TOO_OLD_FOR_NOVELTY = "The model is from an earlier release, and holds no rows. Fit it again."


@dataclass
class TrainingSample(Part):
    """What a model keeps for novelty. Without it, that is found from the model's rows."""

    #: Of all training rows or of a sample, in rising order.
    isolations: Annotated[Array | None, Numbers("float64", "isolated")] = None
    #: A linear model holds no rows. It has the `Linear.outlines` of a sample in their place.
    outlines: Annotated[Array | None, Numbers("float64", "outlined", "dims + 1")] = None

    @classmethod
    def of(cls, fit: Fit, settings: Settings, rule: Rule) -> "TrainingSample":
        if isinstance(rule, Linear):
            points = fit.stored_points.open()
            sample = sample_of(points.size, _SAMPLED, seed=0)
            parts = [rule.outlines(points.take(sample[tile])) for tile in points.tiles_of(sample)]
            return cls(outlines=np.vstack(parts))
        lists_the_nearest = not (settings.radius or settings.algorithm.dissimilarity)
        if fit.lists and lists_the_nearest and fit.lists.count >= _NEIGHBORS:
            return cls(_in_order(_mean(fit.lists.step.read.distances[:, :_NEIGHBORS])))
        if settings.distance.is_precomputed:  # The model will not have the matrix.
            return cls(_in_order(_mean(_own_nearest(open_searcher(fit.stored_points)))))
        return cls()


def _mean(distances: Array) -> Array:
    """Of each list. One from a sparse graph may be short, and an empty one gives infinity."""
    is_listed = np.isfinite(distances)
    means = distances.sum(axis=1, where=is_listed) / np.maximum(is_listed.sum(axis=1), 1)
    return np.where(is_listed[:, 0], means, np.inf)


def _in_order(isolations: Array) -> Array:
    return np.sort(isolations[np.isfinite(isolations)])


def _own_nearest(searcher: Searcher) -> Array:
    """The distances from a sample of the searcher's points to their nearest others."""
    size = searcher.points.size
    count = min(_NEIGHBORS, size - 1)
    return searcher.neighbors_of(sample_of(size, _SAMPLED, seed=0), Tags.of(size), count).distances


@dataclass(frozen=True)
class Gauge:
    """Measures isolation and novelty, for one thread."""

    #: The training rows that a row is held against.
    reference: TrainingMap
    rule: Rule
    kept: TrainingSample

    @classmethod
    def of(cls, training: TrainingMap, rule: Rule, kept: TrainingSample) -> "Gauge":
        """A rule that searches no neighbours is held against a sample of the training rows, so that
        novelty takes about as long as placing."""
        points = training.points
        if kept.outlines is not None:
            rows, width = kept.outlines.shape
            shape = Shape(rows, width, None, kept.outlines.itemsize)
            chunks = Chunks(shape, BlocksOfMatrix(kept.outlines, shape))
            sample = Points(chunks, np.arange(rows), Preparation(), EUCLIDEAN)
        elif isinstance(rule, Direct | LeastStress) and not points.metric.is_precomputed:
            vertices = sample_of(points.size, max(_SAMPLED, len(rule.sources)), seed=0)
            sample = replace(points, rows=points.rows[vertices])
        else:
            return cls(training, rule, kept)
        return cls(replace(training, searcher=AllPairsSearcher(sample)), rule, kept)

    def isolations(self, rows: Rows) -> Array:
        """Of prepared rows."""
        if isinstance(self.rule, Linear):
            rows = self.rule.outlines(rows)
        points = self.reference.points
        reduced = self.reference.nearest(rows, min(LISTED_FOR_NOVELTY, points.size)).distances
        distances = points.restore(reduced)
        is_training_row = distances[:, 0] <= _ROUNDING * _mean(distances)
        return _mean(np.where(is_training_row[:, None], distances[:, 1:], distances[:, :-1]))

    def usual_isolations(self) -> Array:
        """Those of the training rows, in rising order."""
        if self.kept.isolations is not None:
            return self.kept.isolations
        return _in_order(_mean(_own_nearest(self.reference.searcher)))


def novelty(isolations: Array, usual: Array) -> Array:
    """NaN for a row that was dropped."""
    shares = np.searchsorted(usual, isolations) / len(usual)
    return np.where(np.isnan(isolations), np.nan, shares)
