"""An evaluation of some methods on labelled rows: what it costs, and what it found."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from isodask.engine.runner import Runner
from isodask.evaluation.evaluate import EVALUATE, baseline_step, method_step, with_folds
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Classes
from isodask.jobs import planning
from isodask.jobs.planning import Limits
from isodask.models.placing import placing_memory
from isodask.recipes.methods import stage_costs
from isodask.recipes.prepare import TrainingData
from isodask.recipes.sizes import SCIKIT_LEARN, Sizes
from isodask.recipes.stage import Cost
from isodask.reports.content import Picture, Score
from isodask.settings.groups import Evaluation, Settings
from isodask.store.blocks import StepResult
from isodask_stages.errors import InputError
from isodask_stages.evaluate import MAX_TRAINING, within_noise


def training_rows(rows: int, folds: int) -> int:
    """The rows that are left when the largest fold is held out."""
    return rows - -(-rows // folds)


class Candidate(NamedTuple):
    """A method's settings, and the dimensions to score it at."""

    settings: Settings
    dims: tuple[int, ...]

    @property
    def k(self) -> int | None:
        takes_k = self.settings.takes("neighbors") and self.settings.radius is None
        return self.settings.neighbors if takes_k else None


@dataclass
class Findings:
    #: Best first, each with the settings that make its embedding.
    scores: list[tuple[Score, Settings | None]] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    pictures: dict[str, Picture] = field(default_factory=dict)
    cumulative_variance: list[float] = field(default_factory=list)
    class_counts: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


class Study:
    """Cross-validates some candidates on the same folds, beside a baseline with no reduction."""

    def __init__(
        self,
        shape: Shape,
        classes: Classes,
        candidates: list[Candidate],
        evaluation: Evaluation,
        limits: Limits,
    ) -> None:
        """A candidate that cannot run is skipped, and its reason is kept for the summary."""
        self.classes, self.evaluation, self.skipped = classes, evaluation, dict[str, str]()
        self.training = training_rows(shape.rows, evaluation.folds)
        classifying = EVALUATE.cost(Sizes(shape, self.training, Settings())).task
        self.candidates, memory, disk = list[Candidate](), classifying, 0.0
        for candidate in candidates:
            share = Limits(
                limits.memory, limits.taken + SCIKIT_LEARN, (limits.disk - disk) / evaluation.folds
            )
            try:
                planning.check_limits(shape, self.training, candidate.settings)
                if refusal := planning.refusal(shape, self.training, candidate.settings, share):
                    raise refusal
            except InputError as error:
                self.skipped[self._name(candidate, candidates)] = (
                    f"In a fold's training rows: {error}"
                )
                continue
            costs = stage_costs(shape, self.training, candidate.settings)
            placing = classifying + placing_memory(shape, candidate.settings)
            memory = max(memory, placing, *(cost.memory for cost in costs.values()))
            disk += evaluation.folds * (planning.disk_need(costs) - costs["input"].disk)
            self.candidates.append(candidate)
        self.cost = Cost(memory + SCIKIT_LEARN, 0, disk)

    @staticmethod
    def _name(candidate: Candidate, candidates: list[Candidate]) -> str:
        method = candidate.settings.method
        several = sum(other.settings.method == method for other in candidates) > 1
        return f"{method} (k = {candidate.k})" if several else method

    def run(self, run: Runner, data: TrainingData, shared: Settings) -> Findings:
        data = with_folds(run, data, shared, self.evaluation)
        steps = [
            method_step(run, data, *candidate, self.evaluation) for candidate in self.candidates
        ]
        has_features = shared.metric != "precomputed"
        baseline = [baseline_step(run, data, shared, self.evaluation)] if has_features else []
        results = run.together(steps + baseline) if steps + baseline else []
        found = Findings(skipped=dict(self.skipped))
        for candidate, result in zip(self.candidates, results, strict=False):
            if isinstance(result, InputError):
                found.skipped[self._name(candidate, self.candidates)] = str(result)
            else:
                self._collect(candidate, result, found)
        if not has_features or isinstance(results[-1], InputError):
            found.skipped["none"] = (
                str(results[-1]) if has_features else "There are only distances."
            )
        else:
            found.scores.append((Score("none", None, None, _accuracies(results[-1])[0]), None))
        self._describe_classes(data, found)
        found.scores.sort(key=lambda pair: (-round(pair[0].accuracy, 12), pair[0].dims or np.inf))
        best = found.scores[0][0].folds
        found.scores = [
            (replace(s, tied_with_best=within_noise(best, s.folds)), how) for s, how in found.scores
        ]
        return found

    def _collect(self, candidate: Candidate, result: StepResult, found: Findings) -> None:
        method, first = candidate.settings.method, result.read(0)
        name = self._name(candidate, self.candidates)
        for dims, folds in zip(candidate.dims, _accuracies(result), strict=True):
            if None in folds:
                found.skipped[f"{name} from d = {dims}"] = (
                    "Some distances are so much longer than the others that float64 cannot "
                    "resolve that many axes. Look for a row with wrong values."
                )
                break
            found.scores.append(
                (Score(method, candidate.k, dims, folds), replace(candidate.settings, dims=dims))
            )
        title = f"{name}, held-out rows" if candidate.settings.algorithm.supervised else name
        labels = self.classes.names[first["picture_labels"]]
        found.pictures.setdefault(method, Picture(title, first["picture"], "class", labels))
        if candidate.settings.algorithm.explains_variance:
            found.cumulative_variance = first["cumulative"]

    def _describe_classes(self, data: TrainingData, found: Findings) -> None:
        assert data.folds
        folds, (names, codes) = self.evaluation.folds, self.classes
        counts = np.bincount(codes[data.folds["folds"] >= 0], minlength=len(names))
        found.class_counts = dict(zip(map(str, names), counts.tolist(), strict=True))
        found.scores.append(
            (Score("majority", None, None, (float(counts.max() / counts.sum()),) * folds), None)
        )
        if dropped := len(codes) - counts.sum():
            found.notes.append(f"{dropped} row(s) with missing values took no part.")
        if small := [
            f"{str(name)!r} ({n})" for name, n in zip(names, counts, strict=True) if 0 < n < folds
        ]:
            found.notes.append(
                f"Some classes have fewer rows than the {folds} folds: {', '.join(small[:10])}"
                f"{', ...' * (len(small) > 10)}. Each row is still tested once, so the scores "
                "stand, but they say little about those classes."
            )
        if self.training > MAX_TRAINING:
            found.notes.append(
                "The classifier's training set is capped at a stratified sample of "
                f"{MAX_TRAINING:,} rows in each fold. The reductions saw all training rows, and "
                "every row is tested."
            )


def _accuracies(result: StepResult) -> list[tuple[float, ...]]:
    """For each dimension, each fold's."""
    return list(
        zip(*(result.values(fold)["accuracies"] for fold in range(result.blocks)), strict=True)
    )
