"""What an evaluation found on one set of folds: the predictions, and their ranked scores."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from isodask.evaluation.candidates import Candidate
from isodask.evaluation.evaluate import FoldPredictions
from isodask.evaluation.grouping import Grouping
from isodask.inputs.classes import Classes, Response
from isodask.readers.base.names import unused_name
from isodask.recipes.input.training import TrainingData
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.evaluate.scores import (
    AS_GOOD,
    BEST,
    WORSE,
    Gap,
    class_scores,
    regression_scores,
)

#: The key under which each choice of `score` is reported.
MEASURES = {"accuracy": "accuracy", "balanced": "balanced_accuracy", "r2": "r2"}
#: With more classes, only their recall is given.
_MOST_CONFUSED = 100
#: Of the columns of predictions with the rows taken to be independent.
INDEPENDENT_PREFIX = "independent_"


class Entry(NamedTuple):
    """One line of the ranking. `none` is the learner on all features, and a guess has no result."""

    method: str
    candidate: Candidate | None
    dims: int | None
    #: For each row when it was held out: a class number or a value.
    predicted: Array
    #: Each measure's value in each fold. The folds are the same for every entry.
    scores: dict[str, list[float]]
    #: The step that made the predictions.
    result: StepResult[FoldPredictions] | None

    @property
    def k(self) -> int | None:
        return self.candidate.k if self.candidate else None


class Folds(NamedTuple):
    #: Each row's, or −1.
    of_rows: Array
    grouping: Grouping
    #: The sentences that say which folds these are, and why.
    description: str

    @classmethod
    def of(cls, data: TrainingData, grouping: Grouping) -> "Folds":
        rows = data.row_folds
        return cls(rows.folds, grouping, grouping.described(rows.is_by_class))


@dataclass
class Findings:
    response: Response
    folds: Folds
    #: For each row, what its fold's training rows say without any feature.
    guessed: Array
    #: The measure that ranks.
    measure: str
    #: Best first, after `rank`.
    entries: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    #: Where the folds were found from the data: the same, with the rows taken to be independent.
    if_independent: "Findings | None" = None

    @classmethod
    def begin(
        cls, response: Response, data: TrainingData, grouping: Grouping, measure: str
    ) -> "Findings":
        """With the guess fitted to each fold: its training rows' largest class, or their mean."""
        folds = Folds.of(data, grouping)
        training = [data.trains_for(fold) for fold in range(folds.of_rows.max() + 1)]
        if isinstance(response, Classes):
            guesses = [np.bincount(response.codes[rows]).argmax() for rows in training]
        else:
            guesses = [response.values[rows].mean() for rows in training]
        return cls(response, folds, np.array(guesses)[folds.of_rows], measure)

    @cached_property
    def _held_out(self) -> list[Array]:
        folds = self.folds.of_rows
        return [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]

    @property
    def fold_count(self) -> int:
        return len(self._held_out)

    def add(
        self,
        method: str,
        candidate: Candidate | None,
        dims: int | None,
        result: StepResult[FoldPredictions],
        position: int = 0,
    ) -> bool:
        """The predictions at this position in `by_dims`. False if a fold has none there."""
        predicted = np.zeros_like(self.guessed)
        for fold, rows in enumerate(self._held_out):
            by_dims = result.block(fold).by_dims
            if position >= len(by_dims):
                return False
            predicted[rows] = by_dims[position]
        self.entries.append(
            Entry(method, candidate, dims, predicted, self._scores(predicted), result)
        )
        return True

    def _scores(self, predicted: Array) -> dict[str, list[float]]:
        response, by_fold = self.response, []
        for rows in self._held_out:
            if isinstance(response, Classes):
                by_fold.append(class_scores(response.codes[rows], predicted[rows]))
            else:
                truth = response.values[rows]
                by_fold.append(regression_scores(truth, predicted[rows], self.guessed[rows]))
        return {name: [scores[name] for scores in by_fold] for name in by_fold[0]}

    def rank(self) -> None:
        """With the guess among the entries."""
        name = "majority" if isinstance(self.response, Classes) else "mean"
        self.entries.append(Entry(name, None, None, self.guessed, self._scores(self.guessed), None))
        self.entries.sort(
            key=lambda e: (-round(_mean(e.scores[self.measure]), 12), e.dims or np.inf)
        )

    def leaders(self) -> list[Entry]:
        """Each method's best entry, the best first. The guess is left out."""
        best: dict[str, Entry] = {}
        for entry in self.entries:
            best.setdefault(entry.method, entry)
        return [entry for entry in best.values() if entry.result]

    def _column_names(self, prefix: str) -> list[str]:
        """For each entry. A method's own name stands for its best."""
        names: list[str] = []
        methods = {prefix + entry.method for entry in self.entries}
        for entry in self.entries:
            name = prefix + entry.method
            if name in names:
                name += f"_k{entry.k}_d{entry.dims}" if entry.k else f"_d{entry.dims}"
                name = unused_name(name, {*methods, *names})
            names.append(name)
        return names

    def prediction_columns(self, labels: Array | None, prefix: str = "") -> dict[str, Any]:
        """Each row's fold, from 1, and what each entry predicted for it. `labels` has what stands
        for each class. A row that took no part has nothing."""
        folds = self.folds.of_rows
        columns = {f"{prefix}fold": np.where(folds < 0, np.array(None), folds + 1)}
        for name, entry in zip(self._column_names(prefix), self.entries, strict=True):
            if labels is None:
                columns[name] = np.where(folds < 0, np.nan, entry.predicted)
            else:
                columns[name] = np.where(folds < 0, np.array(None), labels[entry.predicted])
        if self.if_independent:
            columns |= self.if_independent.prediction_columns(labels, INDEPENDENT_PREFIX)
        return columns

    def score_rows(self, prefix: str = "") -> list[dict[str, Any]]:
        best = self.entries[0].scores[self.measure]
        (guess,) = (entry.scores[self.measure] for entry in self.entries if not entry.result)
        rows = []
        for entry, column in zip(self.entries, self._column_names(prefix), strict=True):
            ranked = entry.scores[self.measure]
            first = next(iter(entry.scores))
            gap = Gap.between(best, ranked)
            verdict = BEST if entry is self.entries[0] else gap.verdict
            means = {name: _mean(values) for name, values in entry.scores.items()}
            rows.append(
                {
                    "method": entry.method,
                    "k": entry.k,
                    "dims": entry.dims,
                    first: means[first],
                    "std": _deviation(entry.scores[first]),
                    **means,
                    "score": means[self.measure],
                    "score_std": _deviation(ranked),
                    "fold_scores": ranked,
                    "gap": gap.size,
                    "gap_interval": [gap.low, gap.high],
                    "verdict": verdict,
                    "tied_with_best": verdict in (BEST, AS_GOOD),
                    "beats_guess": Gap.between(ranked, guess).verdict == WORSE,
                    "supervised": bool(entry.candidate and entry.candidate.is_supervised),
                    "predictions": column,
                }
            )
        return rows

    def confusion(self) -> dict[str, Any] | None:
        """Of the best reduction: rows are the true classes, and columns the predicted ones."""
        leaders = sorted(self.leaders(), key=lambda entry: entry.candidate is None)
        if not (isinstance(self.response, Classes) and leaders):
            return None
        best = leaders[0]
        used = self.folds.of_rows >= 0
        names = self.response.names
        truth, predicted = self.response.codes[used], best.predicted[used]
        counts = np.bincount(truth, minlength=len(names))
        right = np.bincount(truth[truth == predicted], minlength=len(names))
        recall = []
        for hits, count in zip(right.tolist(), counts.tolist(), strict=True):
            recall.append(hits / count if count else None)
        matrix = None
        if len(names) <= _MOST_CONFUSED:
            cells = np.bincount(truth * len(names) + predicted, minlength=len(names) ** 2)
            matrix = cells.reshape(len(names), -1).tolist()
        return {
            "method": best.method,
            "k": best.k,
            "dims": best.dims,
            "classes": names.tolist(),
            "rows": counts.tolist(),
            "recall": recall,
            "matrix": matrix,
        }


def _mean(values: list[float]) -> float:
    if len(set(values)) == 1:
        return values[0]
    return sum(values) / len(values)


def _deviation(values: list[float]) -> float:
    return float(np.std(np.subtract(values, values[0]), ddof=1))
