"""The files that `isodask embed` writes."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isodask.commands import common
from isodask.commands.config import command_line, config_text
from isodask.commands.root import PSEUDOTIME, colored
from isodask.inputs.table import Table
from isodask.jobs.job import Job
from isodask.models.embedding import Embedding, Marks
from isodask.models.export import network
from isodask.models.geodesics import RowGeodesics
from isodask.models.model import Model
from isodask.models.pseudotime import Clock
from isodask.outputs.files import Writer
from isodask.outputs.formats import text_writer, write_graph, write_matrix
from isodask.recipes.assess.assessment import Assessment
from isodask.recipes.fit import Fit
from isodask.reports.content import Picture, Rerun, stress_label
from isodask.settings.groups import Evaluation, Output, Products
from isodask_stages.arrays import Array
from isodask_stages.quality import MOST_OF_THE_DISTANCES

#: The colour scales of the rows' measures are fixed, so that a good map looks even.
_LIMITS = {
    "instability": (0.0, 0.5),
    "trustworthiness": (0.8, 1.0),
    "continuity": (0.8, 1.0),
    PSEUDOTIME: (0.0, 1.0),
}


class Embedded(NamedTuple):
    fit: Fit
    assessment: Assessment | None
    #: The keys that do not depend on the input's file.
    summary: dict[str, Any]
    clock: Clock | None


def _remark(summary: Mapping[str, Any]) -> str:
    if "stress" not in summary:
        return ""
    if summary["dims"] > 2:
        return f"{stress_label(summary)} in {summary['dims']} dimensions"
    return stress_label(summary)


@dataclass
class Outputs:
    given: Mapping[str, Any]
    table: Table
    job: Job
    embedded: Embedded
    #: For a supervised method's report.
    held_out: Picture | None

    @cached_property
    def _embedding(self) -> Embedding:
        return Embedding.of(self.embedded.fit)

    @cached_property
    def coordinates(self) -> Array:
        return self._embedding.per_row(self._embedding.coordinates)

    def writers(self, summary: dict[str, Any], evaluation: Evaluation | None) -> dict[Path, Writer]:
        products = Products.pick(self.given)
        output = Output.pick(self.given).output
        assert output
        marks = self._marks()
        assessment = self.embedded.assessment
        measures = assessment.columns() if assessment else {}
        columns = marks | measures if products.assess else marks
        writers = {
            output: common.coordinates_writer(
                self.table, summary["method"], self.coordinates, columns
            )
        }
        picture = self._picture(summary, marks.get("denoised"))
        if PSEUDOTIME in marks:
            picture = colored(picture, marks[PSEUDOTIME], self.given)
        if products.plot:
            from isodask.reports.plots import save_plot

            writers[products.plot] = partial(save_plot, [picture])
        if products.report:
            from isodask.reports.embedding import embedding_report

            pictures = [picture]
            if self.held_out:
                pictures.append(self.held_out)
            details = replace(common.row_details(self.table, marks | measures), limits=_LIMITS)
            if PSEUDOTIME in marks and picture.colors is marks[PSEUDOTIME]:
                details = replace(details, colored_by=PSEUDOTIME)
            stress = self.embedded.fit.stress
            shepard = stress.judgement.first_group.shepard if stress else None
            rerun = self._rerun(output, evaluation)
            page = embedding_report(pictures, summary, rerun, details, shepard)
            writers[products.report] = text_writer(page)
        if products.needs_model:
            writers |= self._from_model(products)
        return writers

    def _marks(self) -> dict[str, Array]:
        """What a method that denoises found of each row, and the pseudotime."""
        marks: dict[str, Array] = {}
        denoising = Marks.of(self.embedded.fit)
        if denoising:
            marks |= denoising.per_row(self._embedding).state()
        if self.embedded.clock:
            marks[PSEUDOTIME] = self.embedded.clock.of_training_rows()
        return marks

    def _picture(self, summary: Mapping[str, Any], denoised: Array | None) -> Picture:
        title = f"{summary['method']} of {Path(summary['input']).name}"
        caution = ""
        missed = summary["residual_variances"][:2]
        if self.job.settings.algorithm.supervised:
            title += ", shaped by the labels"
        elif missed and missed[-1] > MOST_OF_THE_DISTANCES:
            caution = f"This picture misses {missed[-1]:.0%} of the variation in the distances."
        return common.picture_of(
            self.table,
            title,
            self.coordinates,
            denoised=denoised,
            shares=np.diff(summary.get("explained_variance", []), prepend=0).tolist(),
            shares_are_estimates=summary.get("explained_variance_is_estimate", False),
            caution=caution,
            remark=_remark(summary),
        )

    def _from_model(self, products: Products) -> dict[Path, Writer]:
        fit, _, summary, clock = self.embedded
        model = Model.to_keep(fit, self.job.settings, self.table.columns, summary)
        if clock:
            model.root = clock.root
        writers: dict[Path, Writer] = {}
        if products.graph:
            writers[products.graph] = partial(write_graph, graph=network(model, self.table.labels))
        if products.distances:
            environment = self.job.environment
            strips = RowGeodesics(model).strips(environment.cores, environment.progress)
            writers[products.distances] = partial(write_matrix, strips=strips)
        if products.save_model:
            from isodask.models.file import write_model

            writers[products.save_model] = partial(write_model, model)
        return writers

    def _rerun(self, output: Path, evaluation: Evaluation | None) -> Rerun:
        """Paths are as they were given, so it reruns from the folder that the command ran in."""
        job = {"input": self.given["input"], "output": output}
        job |= common.rerun_options(self.job.settings, self.given)
        job |= Products.pick(self.given).chosen()
        if evaluation:
            job |= asdict(evaluation)
        return Rerun(command_line("embed", job), config_text("embed", job))
