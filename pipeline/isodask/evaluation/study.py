"""An evaluation of some methods: what it costs, how it runs, and its summary."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from isodask.engine.runner import Runner
from isodask.evaluation import evaluate
from isodask.evaluation.answer import answer, answer_both_ways
from isodask.evaluation.candidates import Candidate, training_rows
from isodask.evaluation.evaluate import EVALUATE, FoldPredictions
from isodask.evaluation.findings import INDEPENDENT_PREFIX, MEASURES, Findings, Folds
from isodask.evaluation.folds import plain_settings, with_folds
from isodask.evaluation.grouping import Grouping, by_keyword
from isodask.evaluation.trial import ShownRows, Trial
from isodask.inputs.checks import CellNames
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Classes, Response, Target
from isodask.inputs.table import Matrix
from isodask.jobs import planning
from isodask.jobs.environment import Environment
from isodask.jobs.job import Job
from isodask.jobs.planning import Limits
from isodask.models.placing import placing_memory
from isodask.recipes.base.sizes import FLOAT64, SCIKIT_LEARN, Sizes
from isodask.recipes.base.stage import Cost
from isodask.recipes.centering import CENTERING
from isodask.recipes.eigen.classical.scaling import SCALING_STAGES, UNSTORED_VERTICES
from isodask.recipes.input.ingest import store_record
from isodask.recipes.input.prepare import INPUT
from isodask.recipes.input.training import ForEachRow, TrainingData
from isodask.recipes.methods import stage_costs, with_longest_lists
from isodask.recipes.neighbors.search import NEIGHBORS
from isodask.settings.groups import INDEPENDENT, Evaluation, Settings
from isodask.store.results import StepResult
from isodask_stages.errors import InputError, Spelling, as_flag, opt, spell
from isodask_stages.evaluate.learners import MAX_TRAINING, Learner

#: Where balanced accuracy is this far below accuracy, the small classes are being missed.
_HIDDEN = 0.1


def scoring(given: Mapping[str, Any], response: Response) -> Evaluation:
    """A target is scored by R², and nothing else is."""
    is_target = isinstance(response, Target)
    evaluation = Evaluation.pick({"score": "r2", **given} if is_target else given)
    score = opt.score(evaluation.score)
    if is_target and evaluation.score != "r2":
        raise InputError(f"{score} is for classes. Leave it out, or give {opt.label}.")
    if not is_target and evaluation.score == "r2":
        raise InputError(f"{score} is for a target. Leave it out, or give {opt.target}.")
    return evaluation


@dataclass
class Study:
    """Cross-validates some candidates on the same folds, beside a baseline with no reduction."""

    shape: Shape
    response: Response
    grouping: Grouping
    evaluation: Evaluation
    #: The options that all methods share.
    shared: Settings
    candidates: list[Candidate]
    #: Why a method cannot run, by its name.
    skipped: dict[str, str]

    def job(self, matrix: Matrix, cell_names: CellNames, environment: Environment) -> Job:
        """For a comparison, in which nothing is fitted to all rows."""
        # Much of the need may be stored, by a run that was interrupted.
        room = environment.limits.disk + environment.store.size()
        extra = {EVALUATE.name: self.admit(replace(environment.limits, disk=room))}
        job = Job(matrix, cell_names, self.shared, environment, self.response.codes, extra, False)
        methods = []
        neighbors: set[int] = set()
        dims: set[int] = set()
        for candidate in self.candidates:
            methods.append(candidate.method)
            neighbors.add(candidate.k or 0)
            dims.update(candidate.dims)
        varied: dict[str, list[Any]] = {
            "method": list(dict.fromkeys(methods)),
            "neighbors": sorted(neighbors - {0}),
            "dims": sorted(dims - {0}),
        }
        for name, values in varied.items():
            if values:
                job.varied[name] = ",".join(map(str, values))
        return job

    def admit(self, limits: Limits) -> Cost:
        """Skip the candidates that cannot run within the limits. Returns the others' cost."""
        training = training_rows(self.shape.rows, self.evaluation.folds)
        learning = EVALUATE.cost(Sizes(self.shape, training, Settings())).task
        fits = self.evaluation.folds
        examining = Cost()
        if not self.grouping.is_asked_for:  # The rows are searched, and may be scored both ways.
            fits *= 2
            plain = Sizes(self.shape, self.shape.rows, plain_settings(self.shared))
            examining = NEIGHBORS.cost(plain)
        admitted = []
        memory, disk = learning, examining.disk
        optional_disk = possible_disk = 0.0
        for candidate in self.candidates:
            share = Limits(limits.memory, limits.taken + SCIKIT_LEARN, (limits.disk - disk) / fits)
            try:
                cost = self._cost(candidate, training, learning, share)
            except InputError as error:
                self.skipped[self._name(candidate)] = f"In a fold's training rows: {error.marked}"
                continue
            memory = max(memory, cost.task)
            disk += fits * cost.disk
            optional_disk += fits * cost.optional_disk
            possible_disk += fits * cost.possible_disk
            admitted.append(candidate)
        self.candidates = admitted
        # Each entry's predictions are held, and then made into a table.
        entries = 2 + sum(len(candidate.dims) for candidate in admitted)
        predictions = 3 * FLOAT64 * self.shape.rows * entries * fits / self.evaluation.folds
        alone = SCIKIT_LEARN + max(examining.memory, predictions)
        return Cost(memory + SCIKIT_LEARN, alone, disk, optional_disk, possible_disk)

    def score_only(self, dims: int) -> None:
        """For `embed`, whose dimensions a share of the variance leaves open until it has fitted."""
        self.candidates = [
            Candidate(replace(each.settings, dims=dims), (dims,)) for each in self.candidates
        ]

    def _cost(self, candidate: Candidate, rows: int, learning: float, limits: Limits) -> Cost:
        """For one fold."""
        shape, settings = self.shape, candidate.settings
        if candidate.transformer:
            cost = Cost(learning + candidate.transformer.memory(Sizes(shape, rows, settings)))
            limits.admit({EVALUATE.name: cost})
            return cost
        planning.check_limits(shape, rows, settings)
        refusal = planning.refusal(shape, rows, settings, limits)
        if refusal:
            raise refusal
        sizes = Sizes(shape, rows, settings)
        costs = with_longest_lists(stage_costs(shape, rows, settings), sizes, limits.spare)
        unstored = {INPUT.name}
        if CENTERING.name in costs and rows <= UNSTORED_VERTICES:
            unstored.update(stage.name for stage in SCALING_STAGES)
        memory = learning + placing_memory(shape, settings)
        disk = 2 * Sizes(shape, shape.rows, settings).coordinates
        optional_disk = possible_disk = 0.0
        fits = 1
        if not settings.algorithm.nests:
            fits = max(1, len(candidate.dims))
        for name, cost in costs.items():
            memory = max(memory, cost.memory)
            optional_disk += cost.optional_disk
            possible_disk += cost.possible_disk
            if name not in unstored:
                disk += fits * cost.disk
        return Cost(memory, 0, disk, optional_disk, possible_disk)

    def _name(self, candidate: Candidate) -> str:
        several = sum(other.method == candidate.method for other in self.candidates) > 1
        if several:
            return f"{candidate.method} (k = {candidate.k})"
        return candidate.method

    def _begin(self, run: Runner, data: TrainingData, grouping: Grouping) -> tuple[Trial, Grouping]:
        """The folds, and the grouping that they follow."""
        evaluation = self.evaluation
        target = None
        if isinstance(self.response, Target):
            target = store_record(run, ForEachRow(self.response.values))
        data, grouping = with_folds(run, data, target, grouping, evaluation.folds, self.shared)
        learner = Learner(evaluation.classifier, evaluation.score)
        return evaluate.begin_trial(run, data, target, learner, self.shared.seed), grouping

    def held_out_picture(
        self, run: Runner, data: TrainingData, settings: Settings
    ) -> tuple[ShownRows, Folds]:
        """The first fold's rows, placed by a fit to the others."""
        trial, grouping = self._begin(run, data, self.grouping)
        picture = run(EVALUATE.once(evaluate.picture_held_out, trial, settings)).load()
        return picture, Folds.of(trial.data, grouping)

    def run(self, run: Runner, data: TrainingData) -> Findings:
        """Folds that were found from the data may be a wrong guess, so both kinds are then run."""
        found = self._cross_validate(run, data, self.grouping)
        if found.folds.grouping.found:
            found.if_independent = self._cross_validate(run, data, by_keyword(INDEPENDENT))
        return found

    def _cross_validate(self, run: Runner, data: TrainingData, grouping: Grouping) -> Findings:
        trial, grouping = self._begin(run, data, grouping)
        found = Findings.begin(self.response, trial.data, grouping, MEASURES[self.evaluation.score])
        found.skipped |= self.skipped
        steps = [evaluate.candidate_step(trial, candidate) for candidate in self.candidates]
        has_features = not self.shared.distance.is_precomputed
        if has_features:
            steps.append(evaluate.baseline_step(trial, self.shared))
        results = run.together(steps) if steps else []
        for candidate, result in zip(self.candidates, results, strict=False):
            if isinstance(result, InputError):
                found.skipped[self._name(candidate)] = result.marked
            else:
                self._collect(candidate, result, found)
        if has_features:
            plain = results[-1]
        else:
            plain = InputError("There are only distances.")
        if isinstance(plain, InputError):
            found.skipped["none"] = plain.marked
        else:
            found.add("none", None, None, plain)
        found.rank()
        return found

    def _collect(
        self, candidate: Candidate, result: StepResult[FoldPredictions], found: Findings
    ) -> None:
        for position, dims in enumerate(candidate.dims):
            given = dims or result.block(0).width
            if not found.add(candidate.method, candidate, given, result, position):
                found.skipped[f"{self._name(candidate)} from d = {dims}"] = (
                    "Some distances are so much longer than the others that float64 cannot "
                    "resolve that many axes. Look for a row with wrong values."
                )
                break

    def summary(self, found: Findings, spelling: Spelling = as_flag) -> dict[str, Any]:
        scores, confusion = found.score_rows(), found.confusion()
        notes = self._notes(found) + self._class_notes(found, scores[0], confusion)
        grouping, kind = found.folds.grouping, self.evaluation.score
        sentences = [answer(scores, kind, self.shape.features)]
        if_independent = None
        if found.if_independent:
            other_scores = found.if_independent.score_rows(INDEPENDENT_PREFIX)
            if_independent = {"folds": found.if_independent.fold_count, "scores": other_scores}
            sentences.append(answer_both_ways(other_scores, kind, grouping.new_rows))
        return vars(replace(self.evaluation, folds=found.fold_count)) | {
            "answer": " ".join(sentences).strip(),
            "groups": grouping.by,
            "groups_found": grouping.found,
            "groups_reason": spell(found.folds.description, spelling),
            "scores": scores,
            "if_independent": if_independent,
            "confusion": confusion,
            "skipped": {name: spell(why, spelling) for name, why in found.skipped.items()},
            "notes": [spell(note, spelling) for note in notes],
        }

    def _notes(self, found: Findings) -> list[str]:
        notes, folds = [], found.folds.of_rows
        sizes = np.bincount(folds[folds >= 0])
        dropped = len(folds) - sizes.sum()
        if dropped:
            notes.append(f"{dropped} row(s) with missing values took no part.")
        if found.fold_count < self.evaluation.folds:
            notes.append(
                f"The groups fill only {found.fold_count} of the {self.evaluation.folds} folds."
            )
        if sizes.sum() - sizes.min() > MAX_TRAINING:
            notes.append(
                "The classifier's training set is capped at a stratified sample of "
                f"{MAX_TRAINING:,} rows in each fold. The reductions saw all training rows, and "
                "every row is tested."
            )
        return notes

    def _class_notes(
        self, found: Findings, best: dict[str, Any], confusion: dict[str, Any] | None
    ) -> list[str]:
        if not (confusion and isinstance(self.response, Classes)):
            return []
        notes = []
        names = confusion["classes"]
        folds = found.fold_count
        counts = np.array(confusion["rows"])
        used = found.folds.of_rows >= 0
        small = [
            f"{names[at]!r} ({counts[at]})" for at in np.flatnonzero(counts) if counts[at] < folds
        ]
        if small:
            notes.append(
                f"Some classes have fewer rows than the {folds} folds: {_some(small)}. Each row is "
                "still tested once, so the scores stand, but they say little about those classes."
            )
        met = np.unique(self.response.codes[used] * folds + found.folds.of_rows[used]) // folds
        confined = (np.bincount(met, minlength=len(names)) == 1) & (counts >= folds)
        if confined.any():
            notes.append(
                f"All rows of {_some([repr(names[at]) for at in np.flatnonzero(confined)])} are in "
                "one fold, so no method could learn that class before it was tested."
            )
        missed = [repr(name) for name, r in zip(names, confusion["recall"], strict=True) if r == 0]
        hides_small_classes = missed or best["accuracy"] - best["balanced_accuracy"] > _HIDDEN
        if self.evaluation.score == "accuracy" and hides_small_classes:
            note = (
                f"Accuracy favours the large classes. {opt.score('balanced')} ranks and tunes "
                "with all classes weighing the same."
            )
            if missed:
                note = f"{confusion['method']} never finds {_some(missed)}. {note}"
            notes.append(note)
        return notes


def _some(names: list[str]) -> str:
    if len(names) > 10:
        names = [*names[:10], "..."]
    return ", ".join(names)
