"""`isodask embed`."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from isodask.commands import Outcome, common, evaluating
from isodask.commands.config import config_text
from isodask.commands.embed_checks import check_options, check_room_for_distances, product_costs
from isodask.commands.embed_lines import embedding_lines
from isodask.commands.hints import hints
from isodask.engine.runner import Runner
from isodask.inputs.classes import Response
from isodask.inputs.table import Table
from isodask.jobs.environment import command_environment
from isodask.jobs.job import Job
from isodask.jobs.summary import fit_summary
from isodask.models.embedding import Embedding, Marks
from isodask.models.export import network
from isodask.models.geodesics import RowGeodesics
from isodask.models.model import Model
from isodask.outputs.files import Writer, write_all
from isodask.outputs.formats import (
    text_writer,
    write_graph,
    write_matrix,
)
from isodask.recipes import methods
from isodask.recipes.base.sizes import (
    starting_landmarks,
)
from isodask.recipes.fit import Fit
from isodask.recipes.input.training import TrainingData
from isodask.recipes.quality import neighborhoods_kept
from isodask.reports.content import Picture
from isodask.settings.groups import Output, Products, Resources, Settings
from isodask_stages.errors import InputError, opt, spell
from isodask_stages.quality import elbow, has_elbow

if TYPE_CHECKING:
    from isodask.evaluation.study import Study

_CURVE_DIMS, _EXACT_CURVE_ROWS = 10, 5000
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
    table, cell_names = common.read_input(given, settings)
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
        work = _Embedding(given, table, job, products, study, started)
        if output.dry_run:
            return common.plan_outcome(job, work.compute, common.input_summary(given, table))
        summary = job.execute(work.make)
    return Outcome(summary, embedding_lines(summary))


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
    started: float
    #: For a supervised method's report.
    held_out: Picture | None = None

    def compute(self, run: Runner, data: TrainingData) -> tuple[Fit, dict[str, Any]]:
        settings = self.job.settings
        fit = methods.fit(run, data, settings)
        found = fit_summary(run, fit, settings, self.job.cell_names)
        if self.products.report:
            found |= self._quality(run, fit, found["dims"])
            found |= self._dimension_curve(run, data, found)
        if settings.algorithm.supervised and (self.products.plot or self.products.report):
            found["notes"].append(_SHAPED.format(settings.method))
            if self.study and self.products.report:
                self._hold_out(self.study, run, data, found["notes"])
        if self.study and self.products.evaluate:
            found |= self._evaluate(self.study, run, data, found)
        return fit, found

    def _quality(self, run: Runner, fit: Fit, dims: int) -> dict[str, Any]:
        """Of the whole embedding, and of the two dimensions that a picture shows."""
        seed = self.job.settings.seed
        whole = neighborhoods_kept(run, fit, dims, seed)
        flat = neighborhoods_kept(run, fit, min(dims, 2), seed)
        if not (whole and flat):
            return {"quality": None}
        picture = {"trustworthiness": flat.trustworthiness, "continuity": flat.continuity}
        return {"quality": whole._asdict() | {"dims": dims, "picture": picture}}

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

    def _dimension_curve(
        self, run: Runner, data: TrainingData, found: dict[str, Any]
    ) -> dict[str, Any]:
        """The elbow may lie past the dimensions asked for. Where further passes would be long, the
        rest of the curve is from landmarks."""
        settings = self.job.settings
        curve = found["residual_variances"]
        dims = min(_CURVE_DIMS, settings.most_dims(self.job.shape.rows))
        if curve and len(curve) < dims and settings.algorithm.nests:
            more = replace(settings, dims=dims)
            if settings.takes("landmarks") and found["rows"] > _EXACT_CURVE_ROWS:
                count = found["landmarks"] or starting_landmarks(found["rows"], dims)
                more = replace(more, landmarks=count)
            further = methods.fit(run, data, more).diagnostics.residual_variances
            curve = [*curve, *further[len(curve) :]]
        if not curve:
            return {"dimension_curve": None}
        suggested = None
        if has_elbow(curve):
            suggested = elbow(curve)
        return {"dimension_curve": {"residual_variances": curve, "suggested_dims": suggested}}

    def _evaluate(
        self, study: "Study", run: Runner, data: TrainingData, found: dict[str, Any]
    ) -> dict[str, Any]:
        study.score_only(found["dims"])
        evaluation = study.summary(study.run(run, data))
        return {"evaluation": evaluation, "notes": found["notes"] + evaluation.pop("notes")}

    def make(self, run: Runner, data: TrainingData) -> dict[str, Any]:
        fit, found = self.compute(run, data)
        model = None
        if self.products.needs_model:
            model = replace(Model.of(fit, self.job.settings, self.table.columns), summary=found)
        notes = [
            *self.table.notes,
            *hints(self.table, self.job.settings, found["largest_column"]),
            *found["notes"],
        ]
        summary = common.input_summary(self.given, self.table) | found | {"notes": notes}
        summary |= common.store_summary(self.job)
        summary["seconds"] = round(time.perf_counter() - self.started, 3)
        writers = self._writers(fit, model, summary)
        write_all(writers, common.input_paths(self.given))
        return summary | {"outputs": list(map(str, writers))}

    def _writers(
        self, fit: Fit, model: Model | None, summary: dict[str, Any]
    ) -> dict[Path, Writer]:
        table, products = self.table, self.products
        if model:
            embedding, of_vertices = model.embedding, model.marks
        else:
            embedding, of_vertices = Embedding.of(fit), Marks.of(fit)
        coordinates = embedding.per_row(embedding.coordinates)
        marks = {}

        if of_vertices:
            marks = of_vertices.per_row(embedding).state()
        title = f"{summary['method']} of {Path(summary['input']).name}"
        if self.job.settings.algorithm.supervised:
            title += ", shaped by the labels"
        shares = np.diff(summary.get("explained_variance", []), prepend=0).tolist()
        picture = common.picture_of(
            table,
            title,
            coordinates,
            denoised=marks.get("denoised"),
            shares=shares,
            shares_are_estimates=summary.get("explained_variance_is_estimate", False),
        )
        output = Output.pick(self.given).output
        assert output
        writers = {output: common.coordinates_writer(table, summary["method"], coordinates, marks)}
        if products.plot:
            from isodask.reports.plots import save_plot

            writers[products.plot] = partial(save_plot, [picture])
        if products.report:
            from isodask.reports.embedding import embedding_report

            pictures = [picture]
            if self.held_out:
                pictures.append(self.held_out)
            details = common.row_details(table, marks)
            page = embedding_report(pictures, summary, self._config(output), details)
            writers[products.report] = text_writer(page)
        if products.graph and model:
            writers[products.graph] = partial(write_graph, graph=network(model, table.labels))
        if products.distances and model:
            environment = self.job.environment
            strips = RowGeodesics(model).strips(environment.cores, environment.progress)
            writers[products.distances] = partial(write_matrix, strips=strips)
        if products.save_model and model:
            from isodask.models.file import write_model

            writers[products.save_model] = partial(write_model, model)
        return writers

    def _config(self, output: Path) -> str:
        """Paths are as they were given, so it reruns from the folder that the command ran in."""
        job = {"input": self.given["input"], "output": output}
        job |= common.rerun_options(self.job.settings, self.given)
        if self.study and self.products.evaluate:
            job |= {"evaluate": True, **asdict(self.study.evaluation)}
        else:  # It writes no report, so nothing is held out.
            job.pop("groups", None)
            if self.table.groups_name:
                job["drop"] = (*job.get("drop", ()), self.table.groups_name)
        return config_text("embed", job)
