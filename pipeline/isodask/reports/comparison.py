"""The report that compares methods by held-out accuracy."""

from collections.abc import Sequence
from itertools import cycle

from isodask.reports.charts import Line
from isodask.reports.colors import PALETTE, natural
from isodask.reports.content import Comparison, Score
from isodask.reports.page import counted, percent, render
from isodask.reports.scatter import scatter_data

BASELINES = ("none", "majority")
#: For each of the small pictures.
MOST_ROWS = 10_000


def comparison_report(comparison: Comparison) -> str:
    """One offline HTML page."""
    reduced = [score for score in comparison.scores if score.method not in BASELINES]
    # Reversed, so that each method ends with its best score.
    leaders = {score.method: score for score in reversed(reduced)}
    ranked = [leaders[method] for method in dict.fromkeys(score.method for score in reduced)]
    return render(
        "comparison.html",
        comparison=comparison,
        answer=answer(comparison),
        classes=sorted(comparison.class_counts.items(), key=lambda item: natural(item[0])),
        baselines=[score for score in comparison.scores if score.method in BASELINES],
        overview=[
            _line(reduced, best.method, best.k, _name(best), color)
            for best, color in zip(ranked, cycle(PALETTE))
        ],
        panels=[(best, _lines_by_k(reduced, best.method)) for best in ranked],
        scatter=scatter_data(comparison.pictures, {}, MOST_ROWS, 2),
    )


def answer(comparison: Comparison) -> str:
    """The finding, in one sentence."""
    baselines = {score.method: score for score in comparison.scores if score.method in BASELINES}
    reduced = [score for score in comparison.scores if score.method not in BASELINES]
    if not reduced:
        return "No reduction could run on this data."
    best = reduced[0]
    if (guess := baselines.get("majority")) and guess.tied_with_best:
        return (
            "No method clearly beats guessing the largest class, "
            f"which is right for {percent(guess.accuracy)} of the rows."
        )
    sentence = f"The best reduction is {_described(best)}, with {percent(best.accuracy)} accuracy"
    if full := baselines.get("none"):
        noise = "within" if full.tied_with_best and best.tied_with_best else "beyond"
        features = counted(comparison.features, "feature")
        sentence += f" against {percent(full.accuracy)} on all {features}, a gap {noise} the noise"
    tied = [score for score in reduced if score.tied_with_best]
    if (smallest := min(tied, key=lambda score: score.dims or 0, default=best)) is not best:
        sentence += f"; {_described(smallest)} is not clearly worse"
    return sentence + "."


def _name(score: Score) -> str:
    return score.method if score.k is None else f"{score.method} (k = {score.k})"


def _described(score: Score) -> str:
    return f"{_name(score)} in {counted(score.dims or 0, 'dimension')}"


def _lines_by_k(scores: Sequence[Score], method: str) -> list[Line]:
    """A k has the same colour in every method's panel."""
    every_k = sorted({score.k for score in scores if score.k is not None})
    colors = dict(zip(every_k, cycle(PALETTE)))
    own = {score.k for score in scores if score.method == method}
    if None in own:
        return [_line(scores, method, None, method, "#3d4757")]
    return [_line(scores, method, k, f"k = {k}", colors[k]) for k in every_k if k in own]


def _line(scores: Sequence[Score], method: str, k: int | None, name: str, color: str) -> Line:
    own = [score for score in scores if (score.method, score.k) == (method, k)]
    return Line(name, color, sorted((s.dims or 0, s.accuracy, s.std) for s in own))
