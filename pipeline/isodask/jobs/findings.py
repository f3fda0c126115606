"""What each measure of an assessment says of the map, as a sentence with its remedies."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isodask.jobs.stress_summary import collapse_note
from isodask.recipes.assess.assessment import Assessment
from isodask.recipes.fit import Fit
from isodask.recipes.input.spread import far_row_on_first_axis
from isodask.settings.groups import Settings
from isodask_stages.arrays import Array
from isodask_stages.assess.dimension import intrinsic_dimension
from isodask_stages.assess.stability import DETACHED, KEPT_SHARE, REFIT_COUNT
from isodask_stages.errors import opt
from isodask_stages.quality import MOST_OF_THE_DISTANCES

#: A map of a sheet that was laid flat misses under 0.002 of the distances' variation. One short cut
#: across a fold makes that 0.01 or more, and the map is then often stable and keeps its neighbours.
_FAITHFUL = 0.005
#: Up to this residual variance, a map only bends the distances.
_BENT = 0.1
#: Below this score of its own, a row's neighbours rank a tenth of all rows too far away.
_MISPLACED = 0.9
#: So small a share of misplaced rows does not mislead. From the second, a map is folded.
_FEW, _MANY = 0.01, 0.05
#: Among fewer, a row's ten neighbours are most of the rows.
_FEWEST_ROWS = 21

_MORE_AXES = f"more axes, with {opt.dims}"
_IF_CLOSED = f"{_MORE_AXES}, if the shape is closed like a sphere"
_IF_CLUSTERED = f"{opt.method('umap')} or {opt.method('tsne')}, if the rows form many clusters"


class Severity(IntEnum):
    SOUND = 0
    FLAW = 1
    FATAL = 2


class Finding(NamedTuple):
    sentence: str
    severity: Severity = Severity.SOUND
    #: Each completes "Try ...".
    remedies: tuple[str, ...] = ()


@dataclass(frozen=True)
class AssessedFit:
    """What is known of the fit itself. Of another library's, that is next to nothing."""

    is_supervised: bool
    residual_variance: float | None = None
    #: As in `Fit`.
    components: int = 1
    detached: float = 0.0
    is_geodesic: bool = False
    #: Whether only the order of the distances counts; and how that has failed, if it has.
    by_rank: bool = False
    collapse: str = ""
    #: What may mend its neighbour graph; and what may unroll a shape that it folds.
    for_the_graph: tuple[str, ...] = ()
    for_folds: tuple[str, ...] = ()
    #: What may part clusters that it lays over each other.
    for_clusters: tuple[str, ...] = (_IF_CLUSTERED,)

    @classmethod
    def of(cls, fit: Fit, settings: Settings) -> "AssessedFit":
        residuals = fit.diagnostics.residual_variances
        for_the_graph = _graph_remedies(settings)
        return cls(
            is_supervised=settings.algorithm.supervised,
            residual_variance=residuals[-1] if residuals else None,
            components=fit.components,
            detached=fit.detached,
            is_geodesic=settings.algorithm.family == "geodesic",
            by_rank=settings.algorithm.by_rank,
            collapse=collapse_note(fit.stress, settings) if fit.stress else "",
            for_the_graph=for_the_graph,
            for_folds=for_the_graph or (f"{opt.method('isomap')}, which unrolls a curved shape",),
            for_clusters=() if settings.algorithm.family == "layout" else cls.for_clusters,
        )


def _graph_remedies(settings: Settings) -> tuple[str, ...]:
    method = settings.algorithm
    if not settings.takes("neighbors"):
        return ()
    if method.supervised or method.family != "geodesic":
        return (f"another {opt.neighbors}",)
    tuned = f"the {opt.neighbors} that `isodask tune` suggests"
    if method.denoises or settings.distance.is_precomputed:
        return (tuned,)
    return tuned, f"{opt.method('snn-isomap')}, if there are stray rows"


def _misplaced(scores: Array) -> float:
    """The share of the rows."""
    return float(np.mean(scores[np.isfinite(scores)] < _MISPLACED))


@dataclass
class Examination:
    """Each of the methods that `findings` calls reads one measure."""

    assessment: Assessment
    fit: AssessedFit

    def findings(self) -> list[Finding]:
        return [
            *self._far_row(),
            *self._stability(),
            *self._failed_refits(),
            *self._neighbors(),
            self._distances(),
            *self._pieces(),
            *self._dimension(),
        ]

    @cached_property
    def dimension(self) -> int | None:
        return intrinsic_dimension(self.assessment.dimension_curve)

    @property
    def _has_axes_enough(self) -> bool:
        return self.dimension is not None and self.dimension <= self.assessment.drawn.dims

    @property
    def _keeps_neighbors(self) -> bool:
        kept = self.assessment.kept
        return kept is not None and _misplaced(kept.trustworthiness) <= _MANY

    @property
    def _for_the_shape(self) -> tuple[str, ...]:
        """The remedies for a map that does not show the data's shape."""
        if self.fit.is_supervised:  # It is not meant to.
            return ()
        if not self._has_axes_enough:
            return _MORE_AXES, *self.fit.for_clusters
        if self.dimension == self.assessment.drawn.dims:
            return *self.fit.for_folds, _IF_CLOSED
        return self.fit.for_folds

    def _far_row(self) -> list[Finding]:
        """It would make any map seem stable and faithful, as both are judged by squares."""
        drawn = self.assessment.drawn
        far = far_row_on_first_axis(drawn.fitted, drawn.placed)
        if far.share <= 0.5 or far.copies or drawn.fitted.size < _FEWEST_ROWS:
            return []
        sentence = f"Row {far.row + 1} holds most of its first axis, and hides the others' shape."
        return [Finding(sentence, Severity.FLAW, ("leaving that row out",))]

    def _stability(self) -> list[Finding]:
        stability = self.assessment.refits.stability()
        if stability is None:
            return []
        move = np.sqrt(stability.median)
        how_far = f"{move:.0%}" if move >= 0.01 else "under 1%"
        moves = f"refits to {KEPT_SHARE:.0%} of the rows move a row by {how_far}"
        moves += " of the map's radius"
        remedies = self.fit.for_the_graph or (_MORE_AXES,)
        if not stability.is_stable:
            # A map that is only for its neighbourhoods still serves, if it keeps those.
            still_serves = self.fit.residual_variance is None and self._keeps_neighbors
            severity = Severity.FLAW if still_serves else Severity.FATAL
            return [Finding(f"It is unstable: {moves}.", severity, remedies)]

        stable = Finding(f"It is stable: {moves}.")
        if stability.jumps:
            how = f"{stability.jumps} of the {REFIT_COUNT} gave another map"
        elif stability.breaks:
            how = f"in {stability.breaks} of the {REFIT_COUNT} the neighbour graph fell into pieces"
        else:
            return [stable]
        return [
            stable,
            Finding(f"But {how}, so it may hang on a few rows.", Severity.FLAW, remedies),
        ]

    def _failed_refits(self) -> list[Finding]:
        failures = self.assessment.refits.failures
        if not failures:
            return []
        sentence = f"{len(failures)} of the {REFIT_COUNT} refits failed: {failures[0].marked}"
        return [Finding(sentence, Severity.FLAW)]

    def _neighbors(self) -> list[Finding]:
        kept = self.assessment.kept
        if self.assessment.distinct.size < _FEWEST_ROWS:
            return [Finding("It has too few distinct rows to be checked well.", Severity.FLAW)]
        if kept is None:
            sentence = "Its neighbourhoods were not checked, since the input lacks some distances."
            return [Finding(sentence, Severity.FLAW)]
        findings = [self._strangers(_misplaced(kept.trustworthiness))]
        torn = _misplaced(kept.continuity)
        if torn > _FEW:
            sentence = f"It tears {torn:.0%} of the rows from their neighbours."
            findings.append(Finding(sentence, Severity.FLAW))
        return findings

    def _strangers(self, share: float) -> Finding:
        if share <= _FEW:
            return Finding("Rows that lie close in it are alike.")
        how_many = f"{share:.0%} of the rows lie among strangers"
        if self.fit.is_supervised or not self._has_axes_enough:
            sentence = f"Rows that lie close in it may be unlike: {how_many}."
            return Finding(sentence, Severity.FLAW, self._for_the_shape)
        severity = Severity.FATAL if share > _MANY else Severity.FLAW
        sentence = f"It lays parts of the shape over each other: {how_many}."
        return Finding(sentence, severity, self._for_the_shape)

    def _distances(self) -> Finding:
        missed = self.fit.residual_variance
        if self.fit.is_supervised:
            sentence = "The labels shaped it, so its classes may lie apart under random labels too."
            return Finding(sentence, Severity.FLAW)
        if missed is None:
            sentence = "Its long distances were not checked, so do not read them."
            return Finding(sentence, Severity.FLAW)
        if self.fit.collapse:
            return Finding(self.fit.collapse, Severity.FATAL, (opt.method("stress-mds"),))
        if missed <= _FAITHFUL and self.fit.by_rank:
            return Finding("It keeps the order of the distances between rows.")
        if missed <= _FAITHFUL:
            return Finding("It keeps the distances between rows.")

        share = f"{missed:.0%} of their variation"
        if missed > MOST_OF_THE_DISTANCES:
            sentence = f"It misses most of the distances: {share}."
            return Finding(sentence, Severity.FATAL, self._for_the_shape)
        if missed > _BENT:
            sentence = f"It distorts the distances, and misses {share}."
            return Finding(sentence, Severity.FLAW, self._for_the_shape)
        sentence = f"It bends the distances, and misses {share}."
        if self.fit.is_geodesic and self._keeps_neighbors:
            sentence += " A closed shape like a ring does that, and so does a short cut."
            return Finding(sentence, Severity.FLAW, self.fit.for_the_graph)
        return Finding(sentence, Severity.FLAW, self._for_the_shape)

    def _pieces(self) -> list[Finding]:
        if self.fit.detached <= DETACHED or self.fit.is_supervised:
            return []
        sentence = f"Its graph is in {self.fit.components:,} pieces, whose gaps mean little."
        remedies = "a map of each piece by itself", *self.fit.for_clusters
        return [Finding(sentence, Severity.FLAW, remedies)]

    def _dimension(self) -> list[Finding]:
        if not self.assessment.dimension_curve:
            return []
        if self.dimension is None:
            return [Finding("The data has no one clear dimension.")]
        return [Finding(f"The data's own dimension is {self.dimension}.")]
