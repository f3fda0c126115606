"""What a method that minimises stress adds to the summary."""

from typing import Any

from isodask.recipes.fit import Fit
from isodask.recipes.stress.scaling import StressFit
from isodask.recipes.stress.stage import Ordination
from isodask.settings.groups import Settings
from isodask_stages.quality import NO_STRESS
from isodask_stages.stress.descent import MOST_ITERATIONS

#: A map has collapsed if so many of its pairs have, and that has taken away nearly all its stress.
#: In a crowded map of higher stress, as many pairs meet by chance.
_COLLAPSED_SHARE, _SUSPECT_STRESS = 0.03, 0.05


def stress_summary(fit: Fit) -> dict[str, Any]:
    solved = fit.solved.expect(Ordination).read
    summary = {"iterations": solved.iterations, "pairs_missing": fit.stored_points.missing_pairs}
    if not fit.stress:  # It is from given starts, and was judged only by its descent.
        return summary | {"stress": solved.stress, "raw_stress": solved.raw_stress}
    return summary | {
        "stress": fit.stress.judgement.stress,
        "stress_is_estimate": fit.stress.judgement.is_estimate,
        "start_stresses": fit.stress.starts.stresses,
        "best_found": fit.stress.starts.best_found,
    }


def collapse_note(found: StressFit, settings: Settings) -> str:
    """Non-metric MDS reaches no stress at all by drawing distant groups as points."""
    share = found.judgement.first_group.collapsed
    is_suspect = settings.algorithm.by_rank and found.judgement.stress < _SUSPECT_STRESS
    if not is_suspect or share < _COLLAPSED_SHARE:
        return ""
    return (
        f"The map has collapsed: {share:.0%} of the pairs of rows are drawn almost in one place, "
        "so its low stress means little. Some groups of rows lie far from all others."
    )


def stress_notes(found: StressFit, settings: Settings) -> list[str]:
    notes = []
    collapse = collapse_note(found, settings)
    if collapse:
        notes.append(f"{collapse} Use stress-mds, or embed each group by itself.")
    elif sum(stress < NO_STRESS for stress in found.starts.stresses) > found.starts.best_found:
        notes.append(
            "Several unlike maps have almost no stress, so the distances do not decide between "
            "them. Ask for fewer dimensions, or give more rows."
        )
    elif found.solved.read.iterations >= MOST_ITERATIONS and found.judgement.stress > NO_STRESS:
        notes.append(f"The stress was still falling after {MOST_ITERATIONS:,} iterations.")
    return notes
