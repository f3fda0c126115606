"""`isodask embed`."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from isodask.commands import Outcome, common, evaluating
from isodask.commands.embed_checks import check_options, check_room_for_distances, product_costs
from isodask.commands.embed_lines import embedding_lines
from isodask.commands.embed_outputs import Embedded, Outputs
from isodask.commands.genes import genes_along_axes, has_unused_genes
from isodask.commands.hints import hints
from isodask.commands.root import (
    PSEUDOTIME,
    Root,
    find_root,
    for_the_reader,
    pseudotime_summary,
    unreached_notes,
)
from isodask.engine.runner import Runner
from isodask.inputs.classes import Response
from isodask.inputs.table import Table
from isodask.jobs.environment import command_environment
from isodask.jobs.findings import AssessedFit
from isodask.jobs.job import Job
from isodask.jobs.report_summary import quality_summary, residual_curve
from isodask.jobs.summary import fit_summary, missed_distances_notes
from isodask.jobs.verdict import assessment_summary
from isodask.models.model import Model
from isodask.models.pseudotime import Clock, root_among
from isodask.outputs.files import write_all
from isodask.outputs.formats import MATRICES
from isodask.recipes import methods
from isodask.recipes.assess.assessment import fit_and_assess
from isodask.recipes.fit import Fit
from isodask.recipes.input.training import TrainingData
from isodask.reports.content import Picture
from isodask.settings.groups import Output, Products, Resources, Settings
from isodask_stages.errors import InputError, opt, spell
from isodask_stages.quality import MOST_OF_THE_DISTANCES

if TYPE_CHECKING:
    from isodask.evaluation.study import Study

_SHAPED = (
    "The labels shaped this picture: {} parts the classes of its own rows even if their labels are "
    "random. Only held-out rows show whether the classes differ."
)


def run(given: Mapping[str, Any]) -> Outcome:
    settings = Settings.pick(given)
    products = Products.pick(given)
    output = Output.pick(given)
    resources = Resources.pick(given)
    check_options(given, settings, products, output)
    started = time.perf_counter()
    reading = for_the_reader(given) if products.root else given
    table, cell_names = common.read_input(reading, settings)
    root = find_root(table, products.root) if products.root else None
    if products.distances:
        check_room_for_distances(products.distances, table.features.shape[0])
    settings = common.for_table(settings, given, table)
    response = None
    if settings.algorithm.supervised or products.evaluate:
        user = opt.evaluate if products.evaluate else settings.method
        response = evaluating.response_of(table, user, settings.missing, cell_names)
    with command_environment("embed", resources, common.input_paths(given)) as environment:
        codes = response.codes if response else None
        job = Job(table.features, cell_names, settings, environment, codes)
        job.if_like_distances = common.refusing_distances(given)
        study = None
        if response and (products.evaluate or products.report):
            study = _study_of(job, table, given, response)
            job.extra["evaluate"] = study.admit(environment.limits)
        job.extra |= product_costs(job.sizes.projected, products, output.output, table)
        work = _Embedding(given, table, job, products, study, root, started)
        if output.dry_run:
            return common.plan_outcome(job, work.compute, common.input_summary(given, table))
        summary = job.execute(work.make)
    return Outcome(summary, embedding_lines(summary, of_images=table.image_shape is not None))


def _study_of(job: Job, table: Table, given: Mapping[str, Any], response: Response) -> "Study":
    """Most runs evaluate nothing, and start sooner without these imports."""
    from isodask.evaluation.candidates import Candidate
    from isodask.evaluation.study import Study, scoring

    grouping = evaluating.grouping_of(table, given, response)
    evaluation = scoring(given, response)
    candidates = [Candidate(job.settings, ())]
    return Study(job.shape, response, grouping, evaluation, job.settings, candidates, {})


@dataclass
class _Embedding:
    given: Mapping[str, Any]
    table: Table
    job: Job
    products: Products
    study: "Study | None"
    root: Root | None
    started: float
    #: For a supervised method's report.
    held_out: Picture | None = None

    def compute(self, run: Runner, data: TrainingData) -> Embedded:
        settings, products = self.job.settings, self.products
        assessment = None
        found: dict[str, Any] = {}
        if products.needs_assessment:
            fit, assessment = fit_and_assess(run, data, settings)
            found["assessment"] = assessment_summary(assessment, AssessedFit.of(fit, settings))
        else:
            fit = methods.fit(run, data, settings)
        found |= fit_summary(run, fit, settings, self.job.cell_names)

        if assessment and products.report:
            found["quality"] = quality_summary(run, assessment, settings.seed)
            found["dimension_curve"] = residual_curve(run, data, settings, found)
        if products.plot or products.report:
            found["notes"] += _picture_notes(found, settings)
        if self.study and products.report and settings.algorithm.supervised:
            self._hold_out(self.study, run, data, found["notes"])
        if self.study and products.evaluate:
            found |= self._evaluate(self.study, run, data, found)
        clock = self._pseudotime(self.root, fit, found) if self.root else None
        return Embedded(fit, assessment, found, clock)

    def _pseudotime(self, root: Root, fit: Fit, found: dict[str, Any]) -> Clock:
        model = Model.of(fit, self.job.settings, self.table.columns)
        clock = Clock(model, root_among(model, root.rows))
        found[PSEUDOTIME] = pseudotime_summary(self.table, clock)
        found["notes"] += [*root.notes, *unreached_notes(found[PSEUDOTIME]["rows_unreached"])]
        output = Output.pick(self.given).output
        if output and output.suffix.lower() in MATRICES:
            found["notes"].append(
                f"{output} holds only the coordinates. For the pseudotime, write a .csv, .parquet "
                "or .h5ad."
            )
        return clock

    def _hold_out(self, study: "Study", run: Runner, data: TrainingData, notes: list[str]) -> None:
        try:
            if study.skipped:
                raise InputError(next(iter(study.skipped.values())))
            found, folds = study.held_out_picture(run, data, self.job.settings)
        except InputError as error:
            notes.append(f"No rows could be held out for the report. {error}")
            return
        self.held_out = Picture("Held-out rows of fold 1", found.coordinates, rows=found.rows)
        if folds.grouping.found and not self.products.evaluate:
            notes.append(f"For the held-out rows: {spell(folds.description)}")

    def _evaluate(
        self, study: "Study", run: Runner, data: TrainingData, found: dict[str, Any]
    ) -> dict[str, Any]:
        study.score_only(found["dims"])
        evaluation = study.summary(study.run(run, data))
        return {"evaluation": evaluation, "notes": found["notes"] + evaluation.pop("notes")}

    def make(self, run: Runner, data: TrainingData) -> dict[str, Any]:
        embedded = self.compute(run, data)
        found = embedded.summary
        notes = [
            *self.table.notes,
            *hints(self.table, self.job.settings, found["largest_column"]),
            *found["notes"],
        ]
        summary = common.input_summary(self.given, self.table) | found | {"notes": notes}
        outputs = Outputs(self.given, self.table, self.job, embedded, self.held_out)
        if has_unused_genes(self.table):
            summary["axis_features"] = genes_along_axes(self.table, outputs.coordinates)
        summary |= common.store_summary(self.job)
        summary["seconds"] = round(time.perf_counter() - self.started, 3)
        writers = outputs.writers(summary, self.study.evaluation if self.study else None)
        write_all(writers, common.input_paths(self.given))
        return summary | {"outputs": list(map(str, writers))}


def _picture_notes(found: Mapping[str, Any], settings: Settings) -> list[str]:
    if settings.algorithm.supervised:
        return [_SHAPED.format(settings.method)]
    residuals = found["residual_variances"]
    if len(residuals) <= 2 or residuals[-1] > MOST_OF_THE_DISTANCES:
        return []  # The note on the whole map says it, if it is so.
    return missed_distances_notes("The picture of the first two axes", residuals[1])
