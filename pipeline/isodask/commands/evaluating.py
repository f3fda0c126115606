"""What `compare` and `embed --evaluate` do alike: find the outcome and the groups in a table, and
put the findings in words."""

from collections.abc import Iterable, Mapping
from typing import Any

from isodask.commands import text
from isodask.evaluation.grouping import Grouping, by_column, by_keyword, from_columns
from isodask.inputs.checks import CellNames
from isodask.inputs.classes import Classes, Response, Target
from isodask.inputs.table import Table
from isodask.readers.roles.labels import classes
from isodask.reports.content import LEARNERS, SCORE_NAMES, shortened
from isodask.settings.groups import Evaluation, Reading

#: With more classes, the confusion matrix is left to the report and to --json.
_MOST_SHOWN = 10


def response_of(table: Table, user: str, missing: str, cell_names: CellNames) -> Response:
    if table.target_name:
        numbers = table.numbers.get(table.target_name)
        return Target.of(table.target_name, numbers, missing, cell_names)
    return Classes.of(table.labels, user, missing, cell_names)


def grouping_of(table: Table, given: Mapping[str, Any], response: Response) -> Grouping:
    if table.groups_name:
        return by_column(table.groups_name, classes(table.column(table.groups_name)))
    keyword = Reading.pick(given).groups
    if keyword:
        return by_keyword(keyword.lower())
    others = (name for name in table.carried if name not in (table.label_name, table.target_name))
    columns = ((name, classes(table.column(name))) for name in others)
    return from_columns(columns, response, Evaluation.pick(given).folds)


def _score_cells(score: Mapping[str, Any], other_scores: Iterable[str]) -> list[Any]:
    cells = [score["method"], score["k"], score["dims"]]
    cells.append(f"{score['score']:.3f} ± {score['score_std']:.3f}")
    cells += [f"{score[key]:.3f}" for key in other_scores]
    gap = ""
    if score["verdict"] != "best":
        low, high = score["gap_interval"]
        gap = f"{score['gap']:.3f} ({low:.3f} to {high:.3f})"
    return [*cells, gap, score["verdict"]]


def evaluation_lines(evaluation: Mapping[str, Any]) -> list[str]:
    """Each method's best score."""
    best: dict[str, Any] = {}
    for score in evaluation["scores"]:
        best.setdefault(score["method"], score)
    name = SCORE_NAMES[evaluation["score"]]
    others = {"accuracy": "accuracy", "balanced_accuracy": "balanced", "macro_f1": "macro-F1"}
    ranked = {"accuracy": "accuracy", "balanced": "balanced_accuracy"}.get(evaluation["score"])
    others = {key: title for key, title in others.items() if ranked and key != ranked}
    rows = [_score_cells(score, others) for score in best.values()]
    header = "method", "k", "dims", name, *others.values(), "behind the best (95%)", ""
    learner = LEARNERS[evaluation["classifier"], evaluation["score"] == "r2"]
    return [
        f"Folds: {text.printable(evaluation['groups_reason'])}",
        f"Each method's best {name} with {learner} on held-out rows, over {evaluation['folds']} "
        "folds:",
        *text.aligned(header, rows),
        *_confusion_lines(evaluation["confusion"]),
        text.printable(evaluation["answer"]),
        *(f"Skipped {name}: {text.printable(why)}" for name, why in evaluation["skipped"].items()),
    ]


def _confusion_lines(confusion: Mapping[str, Any] | None) -> list[str]:
    if not confusion or len(confusion["classes"]) > _MOST_SHOWN:
        return []
    names = [shortened(text.printable(name), 12) for name in confusion["classes"]]
    rows = []
    for name, counts, recall in zip(names, confusion["matrix"], confusion["recall"], strict=True):
        rows.append((name, *counts, "" if recall is None else f"{recall:.3f}"))
    title = f"What {confusion['method']} predicted for the rows of each class:"
    return [title, *text.aligned(("class", *names, "recall"), rows)]
