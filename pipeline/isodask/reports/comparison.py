"""The report that compares methods by their held-out scores."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

from isodask.reports.charts import Line, told_apart
from isodask.reports.colors import PALETTE
from isodask.reports.content import Comparison, Score, method_name
from isodask.reports.page import render
from isodask.reports.scatter import scatter_data

#: For each of the small pictures.
MOST_ROWS = 10_000


def comparison_report(comparison: Comparison) -> str:
    """One offline HTML page."""
    summary = comparison.summary
    reduced = [score for score in summary["scores"] if score["dims"]]
    ranked: dict[str, Score] = {}
    for score in reduced:
        ranked.setdefault(score["method"], score)
    overview = []
    panels = []
    for (method, best), color in zip(ranked.items(), cycle(PALETTE)):
        overview.append(_line(reduced, method, best["k"], method_name(best), color))
        panels.append((best, _lines_by_k(reduced, method)))
    return render(
        "comparison.html",
        summary=summary,
        input_name=Path(summary["input"]).name,
        comparison=comparison,
        baselines=[score for score in summary["scores"] if not score["dims"]],
        overview=told_apart(overview),
        panels=panels,
        scatter=scatter_data(comparison.pictures, comparison.details, MOST_ROWS, 2),
    )


def _lines_by_k(scores: Sequence[Score], method: str) -> list[Line]:
    """A k has the same colour in every method's panel."""
    every_k = sorted({score["k"] for score in scores if score["k"] is not None})
    colors = dict(zip(every_k, cycle(PALETTE)))
    own = {score["k"] for score in scores if score["method"] == method}
    if None in own:
        return [_line(scores, method, None, method, "#3d4757")]
    return [_line(scores, method, k, f"k = {k}", colors[k]) for k in every_k if k in own]


def _line(scores: Sequence[Score], method: str, k: int | None, name: str, color: str) -> Line:
    own = [score for score in scores if (score["method"], score["k"]) == (method, k)]
    return Line(name, color, sorted((s["dims"], s["score"], s["score_std"]) for s in own))
