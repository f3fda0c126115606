"""An assessment as the summary has it: its figures, and a verdict in plain sentences."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from isodask.recipes.assess.assessment import Assessment
from isodask.recipes.assess.quality import NeighborsKept
from isodask.recipes.fit import Fit
from isodask.settings.groups import Settings
from isodask_stages.assess.dimension import intrinsic_dimension
from isodask_stages.assess.stability import DETACHED, KEPT_SHARE, REFIT_COUNT
from isodask_stages.errors import Spelling, as_flag, opt, spell
from isodask_stages.quality import MOST_OF_THE_DISTANCES

#: A map of a sheet that was laid flat misses under 0.002 of the distances' variation. One short cut
#: across a fold makes that 0.01 or more, and is then often stable and keeps its neighbours.
_FAITHFUL = 0.005
#: Up to this residual variance, a map only bends the distances.
_BENT = 0.1
#: Below this score of its own, a row's neighbours rank a tenth of all rows too far away.
_MISPLACED = 0.9
#: So small a share of misplaced rows does not mislead. From the second, the map is folded.
_FEW, _MANY = 0.01, 0.05
#: Among fewer, a row's ten neighbours are most of the rows.
_FEWEST_ROWS = 21


class Finding(NamedTuple):
    sentence: str
    #: Whether it speaks against the map; and so much that nothing should be read from it.
    is_flaw: bool = False
    is_fatal: bool = False
    remedy: str = ""


@dataclass(frozen=True)
class AssessedFit:
    """What is known of the fit itself. Of another library's, that is next to nothing."""

    settings: Settings | None = None
    residual_variance: float | None = None
    components: int = 1
    detached: float = 0.0
    is_supervised: bool = False

    @classmethod
    def of(cls, fit: Fit, settings: Settings) -> "AssessedFit":
        residuals = fit.diagnostics.residual_variances
        missed = residuals[-1] if residuals else None
        return cls(settings, missed, fit.components, fit.detached, settings.algorithm.supervised)

    def takes(self, option: str) -> bool:
        return self.settings is not None and self.settings.takes(option)

    def against_short_cuts(self) -> str:
        """A remedy, for a method that has a graph."""
        if self.settings is None or not self.takes("neighbors"):
            return ""
        remedy = f"another {opt.neighbors}, which `isodask tune` suggests"
        if self.settings.algorithm.denoises or self.is_supervised:
            return remedy
        if self.settings.distance.is_precomputed:
            return remedy
        return f"{remedy}; or {opt.method('snn-isomap')}, if there are stray rows"

    def to_unfold(self) -> str:
        """A remedy for a map that has axes enough, and yet lays rows over each other."""
        if self.settings is not None and not self.takes("neighbors"):
            return f"{opt.method('isomap')}, which unrolls a curved shape"
        return self.against_short_cuts()


_MORE_AXES = f"more axes, with {opt.dims}"


def _stability(found: Assessment, fit: AssessedFit) -> list[Finding]:
    refits = found.refits
    findings = []
    if refits.failures:
        failed = f"{len(refits.failures)} of the {REFIT_COUNT} refits failed: "
        findings.append(Finding(failed + refits.failures[0].marked, is_flaw=True))
    stability = refits.stability()
    if stability is None:
        return findings

    moves = f"refits to {KEPT_SHARE:.0%} of the rows move a row by {np.sqrt(stability.median):.0%}"
    moves += " of the map's radius"
    remedy = fit.against_short_cuts() or _MORE_AXES
    if not stability.is_stable:
        return [Finding(f"It is unstable: {moves}.", True, True, remedy), *findings]
    findings.insert(0, Finding(f"It is stable: {moves}."))
    if stability.jumps:
        how = f"{stability.jumps} of the {REFIT_COUNT} gave another map"
    elif stability.breaks:
        how = f"in {stability.breaks} of the {REFIT_COUNT} the neighbour graph fell into pieces"
    else:
        return findings
    return [*findings, Finding(f"But {how}, so it hangs on a few rows.", True, remedy=remedy)]


def _distances(fit: AssessedFit, has_axes_enough: bool) -> list[Finding]:
    missed = fit.residual_variance
    if fit.is_supervised:
        shaped = "The labels shaped it, so its classes would lie apart under random labels too."
        return [Finding(shaped, is_flaw=True)]
    if missed is None:
        return [Finding("Its long distances were not checked, so do not read them.", is_flaw=True)]
    if missed <= _FAITHFUL:
        return [Finding("It keeps the distances between rows.")]

    share = f"{missed:.0%} of their variation"
    remedy = fit.to_unfold() if has_axes_enough else _MORE_AXES
    if missed > MOST_OF_THE_DISTANCES:
        return [Finding(f"It misses most of the distances: {share}.", True, True, remedy)]
    if missed > _BENT:
        return [Finding(f"It distorts the distances, and misses {share}.", True, remedy=remedy)]
    sentence = f"It bends the distances, and misses {share}."
    if fit.settings is not None and fit.settings.algorithm.family == "geodesic":
        sentence += " A closed shape like a ring does that, and so does a short cut in the graph."
        remedy = fit.against_short_cuts()
    return [Finding(sentence, is_flaw=True, remedy=remedy)]


def _pieces(fit: AssessedFit) -> list[Finding]:
    if fit.detached <= DETACHED or fit.is_supervised:
        return []
    sentence = f"Its graph is in {fit.components:,} pieces, and the gaps between them mean little."
    return [Finding(sentence, is_flaw=True, remedy="a map of each piece by itself")]


def _neighbors(found: Assessment, fit: AssessedFit, has_axes_enough: bool) -> list[Finding]:
    if found.size < _FEWEST_ROWS:
        return [Finding("It has too few rows for these checks to mean much.", is_flaw=True)]
    if found.kept is None:
        unranked = "Its neighbourhoods were not checked, since a graph lacks most distances."
        return [Finding(unranked, is_flaw=True)]
    crowded = float(np.mean(found.kept.trustworthiness < _MISPLACED))
    torn = float(np.mean(found.kept.continuity < _MISPLACED))
    strangers = f"{crowded:.0%} of the rows lie among strangers"
    if crowded <= _FEW:
        findings = [Finding("Rows that lie close in it are alike.")]
    elif has_axes_enough and not fit.is_supervised:
        folded = f"It lays parts of the shape over each other: {strangers}."
        findings = [Finding(folded, True, crowded > _MANY, fit.to_unfold())]
    else:
        unlike = f"Rows that lie close in it may be unlike: {strangers}."
        findings = [Finding(unlike, is_flaw=True, remedy=_MORE_AXES)]
    if torn > _FEW:
        findings.append(Finding(f"It tears {torn:.0%} of the rows from their neighbours.", True))
    return findings


def _dimension(found: Assessment, dimension: int | None) -> list[Finding]:
    if not found.dimension_curve:
        return []
    if dimension is None:
        return [Finding("The data has no one clear dimension.")]
    return [Finding(f"The data's own dimension is {dimension}.")]


def _headline(findings: list[Finding]) -> str:
    if any(finding.is_fatal for finding in findings):
        return "Do not trust this map."
    if any(finding.is_flaw for finding in findings):
        return "Read this map with care."
    return "This map can be trusted."


def _advice(findings: list[Finding], has_no_spare_axis: bool) -> list[str]:
    remedies = [finding.remedy for finding in findings if finding.remedy]
    if has_no_spare_axis and remedies and _MORE_AXES not in remedies:
        remedies.append(f"{_MORE_AXES}, if the shape is closed like a sphere")
    if not remedies:
        return []
    return [f"Try {'; or '.join(dict.fromkeys(remedies))}."]


def assessment_summary(
    found: Assessment, fit: AssessedFit, spelling: Spelling = as_flag
) -> dict[str, Any]:
    dimension = intrinsic_dimension(found.dimension_curve)
    has_axes_enough = dimension is not None and dimension <= found.dims
    findings = [
        *_stability(found, fit),
        *_neighbors(found, fit, has_axes_enough),
        *_distances(fit, has_axes_enough),
        *_pieces(fit),
        *_dimension(found, dimension),
    ]
    sentences = [_headline(findings), *(finding.sentence for finding in findings)]
    sentences += _advice(findings, dimension == found.dims)

    stability = found.refits.stability()
    scores = found.kept.means() if found.kept else dict.fromkeys(NeighborsKept._fields)
    return {
        "verdict": spell(" ".join(sentences), spelling),
        "trusted": not any(finding.is_flaw for finding in findings),
        "stable": stability.is_stable if stability else None,
        "refit_disparity": stability.median if stability else None,
        "refit_disparity_max": stability.worst if stability else None,
        **scores,
        "intrinsic_dimension": dimension,
        "dimension_by_scale": [scale._asdict() for scale in found.dimension_curve],
    }
