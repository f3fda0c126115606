"""An assessment as the summary has it: its figures, and a verdict in plain sentences."""

from typing import Any

from isodask.jobs.findings import AssessedFit, Examination, Finding, Severity
from isodask.recipes.assess.assessment import Assessment
from isodask.recipes.assess.quality import NeighborsKept
from isodask_stages.assess.stability import Stability
from isodask_stages.errors import Spelling, as_flag, spell

_HEADLINES = {
    Severity.SOUND: "This map can be trusted.",
    Severity.FLAW: "Read this map with care.",
    Severity.FATAL: "Do not trust this map.",
}


def _verdict(findings: list[Finding]) -> str:
    sentences = [_HEADLINES[max(finding.severity for finding in findings)]]
    remedies: list[str] = []
    for finding in findings:
        sentences.append(finding.sentence)
        remedies += finding.remedies
    if remedies:
        sentences.append(f"Try {'; or '.join(dict.fromkeys(remedies))}.")
    return " ".join(sentences)


def measures_summary(stability: Stability | None, kept: NeighborsKept | None) -> dict[str, Any]:
    """Each is None if it could not be measured."""
    scores = kept.means() if kept else dict.fromkeys(NeighborsKept._fields)
    return {
        "refit_disparity": stability.median if stability else None,
        "refit_disparity_max": stability.worst if stability else None,
        **scores,
    }


def assessment_summary(
    assessment: Assessment, fit: AssessedFit, spelling: Spelling = as_flag
) -> dict[str, Any]:
    examination = Examination(assessment, fit)
    findings = examination.findings()
    stability = assessment.refits.stability()
    return {
        "verdict": spell(_verdict(findings), spelling),
        "trusted": all(finding.severity == Severity.SOUND for finding in findings),
        "stable": stability.is_stable if stability else None,
        **measures_summary(stability, assessment.kept),
        "intrinsic_dimension": examination.dimension,
        "dimension_by_scale": [scale._asdict() for scale in assessment.dimension_curve],
    }
