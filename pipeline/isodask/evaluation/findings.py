"""What an evaluation found: the ranked scores, and the best method's mistakes."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from isodask.evaluation.candidates import Candidate
from isodask.inputs.classes import Classes, Response
from isodask.store.blocks import StepResult
from isodask_stages.arrays import Array
from isodask_stages.evaluate.scores import AS_GOOD, BEST, Gap, class_scores, regression_scores

#: The key under which each choice of `score` is reported.
MEASURES = {"accuracy": "accuracy", "balanced": "balanced_accuracy", "r2": "r2"}
#: With more classes, only their recall is given.
_MOST_CONFUSED = 100


class Entry(NamedTuple):
    """One line of the ranking. `none` is the learner on all features, and a guess has no result."""

    method: str
    candidate: Candidate | None
    dims: int | None
    #: Each measure's value in each fold. The folds are the same for every entry.
    scores: dict[str, list[float]]
    #: The step with its predictions, and their name there.
    result: StepResult | None = None
    array: str = ""

    @property
    def k(self) -> int | None:
        return self.candidate.k if self.candidate else None


@dataclass
class Findings:
    response: Response
    #: Each row's fold, or −1.
    folds: Array
    #: The measure that ranks.
    measure: str
    #: Best first, after `rank`.
    entries: list[Entry] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    #: For each method's best entry and each row, a class number or a value.
    predictions: dict[str, Array] = field(default_factory=dict)

    @property
    def fold_count(self) -> int:
        return int(self.folds.max()) + 1

    def add(
        self,
        method: str,
        candidate: Candidate | None,
        dims: int | None,
        result: StepResult,
        array: str,
    ) -> bool:
        """False if a fold has no such predictions."""
        response, scores = self.response, []
        for fold in range(self.fold_count):
            if (predicted := result.read(fold, array).get(array)) is None:
                return False
            if isinstance(response, Classes):
                scores.append(class_scores(response.codes[self.folds == fold], predicted))
            else:
                scores.append(regression_scores(response.values[self.folds == fold], predicted))
        by_measure = {name: [each[name] for each in scores] for name in scores[0]}
        self.entries.append(Entry(method, candidate, dims, by_measure, result, array))
        return True

    def rank(self) -> None:
        """With the guess that needs no features: the largest class, or the mean."""
        name, guess = "mean", {"r2": 0.0}
        if isinstance(self.response, Classes):
            truth = self.response.codes[self.folds >= 0]
            largest = np.full(len(truth), np.bincount(truth).argmax())
            name, guess = "majority", class_scores(truth, largest)
        scores = {measure: [value] * self.fold_count for measure, value in guess.items()}
        self.entries.append(Entry(name, None, None, scores))
        self.entries.sort(
            key=lambda e: (-round(_mean(e.scores[self.measure]), 12), e.dims or np.inf)
        )
        for entry in self.leaders():
            assert entry.result
            self.predictions[entry.method] = self._by_row(entry.result[entry.array])

    def leaders(self) -> list[Entry]:
        """Each method's best entry, the best first. The guess is left out."""
        best: dict[str, Entry] = {}
        for entry in self.entries:
            best.setdefault(entry.method, entry)
        return [entry for entry in best.values() if entry.result]

    def _by_row(self, values: Array) -> Array:
        """From values fold by fold. A row that took no part gets 0."""
        out = np.zeros(len(self.folds), values.dtype)
        out[np.argsort(self.folds, kind="stable")[(self.folds < 0).sum() :]] = values
        return out

    def prediction_columns(self) -> dict[str, Array]:
        """Each row's fold, from 1, and what each method at its best predicted for it."""
        columns, response = {"fold": (self.folds + 1).astype(object)}, self.response
        for method, found in self.predictions.items():
            found = response.names[found] if isinstance(response, Classes) else found
            columns[method] = found.astype(object)
        for values in columns.values():
            values[self.folds < 0] = None
        return columns

    def score_rows(self) -> list[dict[str, Any]]:
        best, rows = self.entries[0].scores[self.measure], []
        for entry in self.entries:
            ranked, first = entry.scores[self.measure], next(iter(entry.scores))
            gap = Gap.between(best, ranked)
            verdict = BEST if entry is self.entries[0] else gap.verdict
            means = {name: _mean(values) for name, values in entry.scores.items()}
            rows.append(
                {"method": entry.method, "k": entry.k, "dims": entry.dims}
                | {first: means[first], "std": _deviation(entry.scores[first]), **means}
                | {"score": means[self.measure], "score_std": _deviation(ranked)}
                | {"fold_scores": ranked, "gap": gap.size, "gap_interval": [gap.low, gap.high]}
                | {"verdict": verdict, "tied_with_best": verdict in (BEST, AS_GOOD)}
            )
        return rows

    def confusion(self) -> dict[str, Any] | None:
        """Of the best reduction: rows are the true classes, and columns the predicted ones."""
        leaders = sorted(self.leaders(), key=lambda entry: entry.candidate is None)
        if not (isinstance(self.response, Classes) and leaders):
            return None
        best, used, names = leaders[0], self.folds >= 0, self.response.names
        truth, predicted = self.response.codes[used], self.predictions[best.method][used]
        counts, right = (
            np.bincount(part, minlength=len(names)) for part in (truth, truth[truth == predicted])
        )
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
            "recall": [
                hits / count if count else None for hits, count in np.c_[right, counts].tolist()
            ],
            "matrix": matrix,
        }


def _mean(values: list[float]) -> float:
    return values[0] if len(set(values)) == 1 else sum(values) / len(values)


def _deviation(values: list[float]) -> float:
    return float(np.std(np.subtract(values, values[0]), ddof=1))
