"""The report that compares methods by their held-out scores."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

from isodask.reports.charts import Line
from isodask.reports.colors import PALETTE
from isodask.reports.content import SCORE_NAMES, Comparison
from isodask.reports.page import counted, render, show_score
from isodask.reports.scatter import scatter_data
from isodask_stages.evaluate.scores import AS_GOOD, BEST, UNCLEAR, WORSE

#: One of a summary's `scores`.
Score = Mapping[str, Any]
GUESSES = {"majority": "guessing the largest class", "mean": "guessing the mean"}
UNREDUCED = ("none", *GUESSES)
#: For each of the small pictures.
MOST_ROWS = 10_000


def comparison_report(comparison: Comparison) -> str:
    """One offline HTML page."""
    summary = comparison.summary
    reduced = [score for score in summary["scores"] if score["method"] not in UNREDUCED]
    ranked: dict[str, Score] = {}
    for score in reduced:
        ranked.setdefault(score["method"], score)
    return render(
        "comparison.html",
        summary=summary,
        input_name=Path(summary["input"]).name,
        comparison=comparison,
        answer=answer(summary),
        baselines=[score for score in summary["scores"] if score["method"] in UNREDUCED],
        overview=[
            _line(reduced, method, best["k"], _name(best), color)
            for (method, best), color in zip(ranked.items(), cycle(PALETTE))
        ],
        panels=[(best, _lines_by_k(reduced, method)) for method, best in ranked.items()],
        scatter=scatter_data(comparison.pictures, comparison.details, MOST_ROWS, 2),
    )


def answer(summary: Mapping[str, Any]) -> str:
    """The finding, in one sentence."""
    kind, scores = summary["score"], summary["scores"]
    if not (reduced := [score for score in scores if score["method"] not in UNREDUCED]):
        return "No reduction could run on this data."
    for guess in (s for s in scores if s["method"] in GUESSES and s["verdict"] != WORSE):
        return (
            f"No method clearly beats {GUESSES[guess['method']]}, whose {SCORE_NAMES[kind]} is "
            f"{show_score(guess['score'], kind)}."
        )
    best = reduced[0]
    sentence = (
        f"The best reduction is {_described(best)}. Its {SCORE_NAMES[kind]} is "
        f"{show_score(best['score'], kind)}"
    )
    for full in (score for score in scores if score["method"] == "none"):
        verdict = (best if full["verdict"] == BEST else full)["verdict"]
        gap = {AS_GOOD: "is small at most", UNCLEAR: "is too variable to tell"}.get(verdict)
        sentence += (
            f", against {show_score(full['score'], kind)} on all "
            f"{counted(summary['features'], 'feature')}: the gap {gap or 'is beyond the noise'}"
        )
    tied = [score for score in reduced if score["tied_with_best"]]
    if (smallest := min(tied, key=lambda score: score["dims"], default=best)) is not best:
        sentence += f". With fewer dimensions, {_described(smallest)} is as good"
    return sentence + "."


def _name(score: Score) -> str:
    return score["method"] + (f" (k = {score['k']})" if score["k"] else "")


def _described(score: Score) -> str:
    return f"{_name(score)} in {counted(score['dims'], 'dimension')}"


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
