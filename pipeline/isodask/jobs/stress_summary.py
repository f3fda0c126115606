"""What a method that minimises stress adds to the summary."""

from typing import Any

from isodask.recipes.fit import Fit
from isodask.recipes.stress.scaling import StressFit
from isodask.recipes.stress.stage import Ordination
from isodask.settings.groups import Settings
from isodask_stages.stress.descent import MOST_ITERATIONS

#: From this share of its pairs, a map has collapsed. In a sound one, a few pairs meet by chance.
_COLLAPSED_SHARE = 0.03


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
    if not settings.algorithm.by_rank or share < _COLLAPSED_SHARE:
        return ""
    return (
        f"The map has collapsed: {share:.0%} of the pairs of rows are drawn almost in one place, "
        "so its low stress means little. Some groups of rows lie far from all others."
    )


def stress_notes(found: StressFit, settings: Settings) -> list[str]:
    notes = []
    collapse = collapse_note(found, settings)
    if collapse:
        notes.append(f"{collapse} Use the method stress-mds, or embed each group by itself.")
    elif found.solved.read.iterations >= MOST_ITERATIONS:
        notes.append(f"The stress was still falling after {MOST_ITERATIONS:,} iterations.")
    return notes
