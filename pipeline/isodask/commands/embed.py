"""`isodask embed`."""

import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from isodask.commands import Outcome, common, text
from isodask.commands.config import config_text
from isodask.engine.budget import show_size
from isodask.engine.runner import Runner
from isodask.evaluation.study import Candidate, Study
from isodask.inputs.classes import Classes
from isodask.inputs.table import Table
from isodask.jobs.environment import command_environment
from isodask.jobs.job import Job
from isodask.jobs.summary import fit_summary
from isodask.models.export import network
from isodask.models.geodesics import RowGeodesics, writing_memory
from isodask.models.model import Model, per_row, row_state
from isodask.outputs.files import Writer, check_targets, free_space, write_all
from isodask.outputs.formats import (
    COORDINATES,
    MATRICES,
    PLOTS,
    text_writer,
    write_coordinates,
    write_graph,
    write_matrix,
)
from isodask.recipes import methods
from isodask.recipes.methods import Fit
from isodask.recipes.prepare import TrainingData
from isodask.recipes.quality import QUALITY, neighborhoods_kept
from isodask.recipes.sizes import (
    FLOAT64,
    INT32,
    INT64,
    MATPLOTLIB,
    MB,
    NEIGHBOR,
    PANDAS,
    Sizes,
    starting_landmarks,
)
from isodask.recipes.stage import Cost
from isodask.settings.groups import Evaluation, Output, Products, Resources, Settings, check_taken
from isodask_stages.errors import InputError, opt
from isodask_stages.quality import elbow

_CURVE_DIMS, _EXACT_CURVE_ROWS = 10, 5000
#: Bytes for the library, for a node, edge or value on its way to GraphML, and for a plotted row.
_NETWORKX, _GRAPHML_ELEMENT, _MARKER = 40 * MB, 900, 200
_GRAPH_LINE = (
    "Graph: {vertices:,} vertices, {edges:,} edges, {components} component(s), {duplicates:,} "
    "duplicate rows; degrees {degree_min} to {degree_max}, median {degree_median:g}"
)
_DENOISE_LINE = (
    "Denoising removed {rows_removed:,} rows and {edges_removed:,} edges, as {reason}; residual "
    "variance went from {residual_variance_before:.3g} to {residual_variance_after:.3g}"
)


def run(given: Mapping[str, Any]) -> Outcome:
    settings, products, output = Settings.pick(given), Products.pick(given), Output.pick(given)
    evaluation, resources = Evaluation.pick(given), Resources.pick(given)
    _check(given, settings, products, output)
    started = time.perf_counter()
    table, cell_names = common.read_input(given)
    if products.distances:
        _check_room_for_distances(products.distances, table.features.shape[0])
    settings, classes = common.for_table(settings, given, table), None
    if settings.algorithm.supervised or products.evaluate:
        user = opt.evaluate if products.evaluate else settings.method
        classes = Classes.of(table.labels, user, settings.missing, cell_names)
    with command_environment("embed", resources, common.input_paths(given)) as environment:
        codes, doubt = classes.codes if classes else None, common.doubt_about_distances(given)
        job = Job(table.features, cell_names, settings, environment, codes, doubt=doubt)
        study = None
        if classes and products.evaluate:
            study = Study(
                job.shape, classes, [Candidate(settings, ())], evaluation, environment.limits
            )
            job.extra["evaluate"] = study.cost
        job.extra |= _product_costs(job.sizes, products, output.output)
        work = _Embedding(given, table, job, products, study, started)
        if output.dry_run:
            return common.plan_outcome(job, work.compute, common.input_summary(given, table))
        summary = job.execute(work.make)
    return Outcome(summary, _lines(summary))


def _check(
    given: Mapping[str, Any], settings: Settings, products: Products, output: Output
) -> None:
    check_taken(given, [settings.method])
    if products.graph and not settings.takes("neighbors"):
        raise InputError(f"{settings.method} builds no graph, so there is none for {opt.graph}.")
    if products.distances and settings.algorithm.family != "geodesic":
        raise InputError(
            f"{settings.method} finds no geodesic distances, so there are none for "
            f"{opt.distances}. Use {opt.method('isomap')}."
        )
    if not products.evaluate and (unused := sorted(given.keys() & asdict(Evaluation()))):
        raise InputError(
            f"{getattr(opt, unused[0])} belongs to the evaluation. Add {opt.evaluate}, or leave "
            "it out."
        )
    targets = {
        opt.output: (output.output, COORDINATES),
        opt.plot: (products.plot, PLOTS),
        opt.report: (products.report, (".html", ".htm")),
        opt.graph: (products.graph, (".graphml",)),
        opt.distances: (products.distances, MATRICES),
        opt.save_model: (products.save_model, ()),
    }
    check_targets(targets, common.input_paths(given))


def _check_room_for_distances(path: Path, rows: int) -> None:
    if (size := FLOAT64 * rows**2) > (free := free_space(path)):
        raise InputError(
            f"{opt.distances} needs {show_size(size)} for {rows:,} rows, and there is room for "
            f"{show_size(free)} at {path}. Make room; or use {opt.save_model}, and ask for some of "
            "the rows with `geodesic_distances` in Python."
        )


def _product_costs(sizes: Sizes, products: Products, output: Path | None) -> dict[str, Cost]:
    """What the outputs need after the fit."""
    n, edges = sizes.n, sizes.edges * sizes.settings.takes("neighbors")
    memory = 3 * sizes.coordinates + n * (2 + FLOAT64)  # With the marks and the outlier scores.
    if products.needs_model:
        row_numbers_and_hashes = n * (3 * INT64 + INT32)
        memory += (
            3 * sizes.chunk + sizes.coordinates + row_numbers_and_hashes + 1.25 * NEIGHBOR * edges
        )
    if products.graph:
        nodes = n * (2 + sizes.d)  # A node's own element, its class, and its coordinates.
        memory += _NETWORKX + _GRAPHML_ELEMENT * (nodes + edges)
    if products.distances:
        memory += writing_memory(sizes)
    if output and output.suffix.lower() != ".npy":
        memory += PANDAS + 2 * sizes.coordinates + n * 5 * INT64
    if products.plot or products.report:
        memory += MATPLOTLIB + n * _MARKER
    quality = {QUALITY.name: QUALITY.cost(sizes)} if products.report else {}
    return quality | {"output": Cost(alone=memory)}


@dataclass
class _Embedding:
    given: Mapping[str, Any]
    table: Table
    job: Job
    products: Products
    study: Study | None
    started: float

    def compute(self, run: Runner, data: TrainingData) -> tuple[Fit, dict[str, Any]]:
        settings = self.job.settings
        fit = methods.fit(run, data, settings)
        found = fit_summary(fit, settings, self.job.cell_names)
        if self.products.report:
            step = QUALITY.once(
                neighborhoods_kept, fit.stored_points, fit.placed, found["dims"], settings.seed
            )
            found |= run(step).values() | self._dimension_curve(run, data, found)
        if self.study:
            found |= self._evaluate(self.study, run, data, found)
        return fit, found

    def _dimension_curve(
        self, run: Runner, data: TrainingData, found: dict[str, Any]
    ) -> dict[str, Any]:
        """The elbow may lie past the dimensions asked for. Where further passes would be long, the
        rest of the curve is from landmarks."""
        settings, curve = self.job.settings, found["residual_variances"]
        dims = min(_CURVE_DIMS, settings.most_dims(self.job.shape.rows))
        if curve and len(curve) < dims:
            more = replace(settings, dims=dims)
            if settings.takes("landmarks") and found["rows"] > _EXACT_CURVE_ROWS:
                more = replace(
                    more, landmarks=found["landmarks"] or starting_landmarks(found["rows"])
                )
            curve = curve + methods.fit(run, data, more).found()["residual_variances"][len(curve) :]
        if not curve:
            return {"dimension_curve": None}
        return {"dimension_curve": {"residual_variances": curve, "suggested_dims": elbow(curve)}}

    def _evaluate(
        self, study: Study, run: Runner, data: TrainingData, found: dict[str, Any]
    ) -> dict[str, Any]:
        settings, dims = self.job.settings, found["dims"]
        study.candidates = [
            Candidate(replace(settings, dims=dims), (dims,)) for _ in study.candidates
        ]
        findings = study.run(run, data, settings)
        scores = common.score_rows([score for score, _ in findings.scores])
        skipped = [
            f"{name} could not be evaluated. {why}" for name, why in findings.skipped.items()
        ]
        return {
            "evaluation": {**asdict(study.evaluation), "scores": scores},
            "notes": found["notes"] + findings.notes + skipped,
        }

    def make(self, run: Runner, data: TrainingData) -> dict[str, Any]:
        fit, found = self.compute(run, data)
        model = None
        if self.products.needs_model:
            model = replace(Model.of(fit, self.job.settings, self.table.columns), summary=found)
        notes = [
            *self.table.notes,
            *common.scale_hint(self.table, self.job.settings),
            *found["notes"],
        ]
        summary = common.input_summary(self.given, self.table) | found | {"notes": notes}
        summary |= common.store_summary(self.job)
        summary["seconds"] = round(time.perf_counter() - self.started, 3)
        writers = self._writers(model.state if model else row_state(fit), model, summary)
        write_all(writers, common.input_paths(self.given))
        return summary | {"outputs": list(map(str, writers))}

    def _writers(
        self, state: Mapping[str, Any], model: Model | None, summary: dict[str, Any]
    ) -> dict[Path, Writer]:
        table, products = self.table, self.products
        coordinates, marks = per_row(state["coordinates"], state["vertices"]), {}
        if "denoised" in state:
            marks["denoised"] = per_row(state["denoised"], state["vertices"], False)
            marks["outlier_score"] = per_row(state["outlier_score"], state["vertices"])
        title = f"{summary['method']} of {Path(summary['input']).name}"
        picture = common.picture_of(table, title, coordinates, marks.get("denoised"))
        output = Output.pick(self.given).output
        assert output
        writers: dict[Path, Writer] = {
            output: lambda path: write_coordinates(path, coordinates, table.carried, marks)
        }
        if products.plot:
            from isodask.reports.plots import save_plot

            writers[products.plot] = partial(save_plot, [picture])
        if products.report:
            from isodask.reports.embedding import embedding_report

            hover = dict(list(table.carried.items())[:8]) | marks
            page = embedding_report(picture, summary, self._config(output), hover)
            writers[products.report] = text_writer(page)
        if products.graph:
            writers[products.graph] = partial(write_graph, graph=network(state, table.labels))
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
        if self.study:
            job |= {"evaluate": True, **asdict(self.study.evaluation)}
        return config_text("embed", job)


def _lines(summary: Mapping[str, Any]) -> list[str]:
    landmarks = f", from {summary['landmarks']} landmarks" if summary.get("landmarks") else ""
    lines = [
        *text.input_lines(summary),
        f"Embedded by {summary['method']} in {summary['dims']} dimensions{landmarks}",
    ]
    if landmarks:
        lines.append(f"Estimated disparity from the exact result: {summary['landmark_error']:.2g}")
    if graph := summary.get("graph"):
        lines.append(_GRAPH_LINE.format(**graph))
    if (denoise := summary.get("denoise")) and denoise["applied"]:
        lines.append(_DENOISE_LINE.format(**denoise))
    elif denoise:
        lines.append(f"Denoising removed nothing: {denoise['reason']}")
    for title, key in (
        ("Residual variance by dimension", "residual_variances"),
        ("Cumulative share of the variance by dimension", "explained_variance"),
    ):
        if values := summary.get(key):
            shown = [f"{value:.3g}" for value in values]
            shown = shown if len(shown) <= 12 else [*shown[:10], "...", shown[-1]]
            lines.append(f"{title}: {', '.join(shown)}")
    if negative := summary.get("negative_share"):
        lines.append(f"Negative eigenvalues hold {100 * negative:.3g}% of the spectrum")
    if evaluation := summary.get("evaluation"):
        lines.append(
            "Accuracy of the {classifier} on held-out rows, over {folds} folds:".format(
                **evaluation
            )
        )
        lines += text.score_lines(evaluation["scores"])
    return lines + text.closing_lines(summary)
