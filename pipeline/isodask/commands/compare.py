"""`isodask compare`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isodask.commands import Outcome, common, evaluating, text
from isodask.commands.config import command_line
from isodask.engine.runner import Runner
from isodask.evaluation.candidates import choose_candidates, default_methods, shared_settings
from isodask.evaluation.findings import Entry, Findings
from isodask.evaluation.study import Study, scoring
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Classes
from isodask.inputs.table import Table
from isodask.jobs.environment import command_environment
from isodask.outputs.files import Writer, check_targets, write_all
from isodask.outputs.formats import beside, text_writer, write_table
from isodask.recipes.input.training import TrainingData
from isodask.reports.content import Comparison, Picture
from isodask.settings.groups import CompareOptions, Evaluation, Output, Resources, check_taken
from isodask_stages.errors import opt

_FILES = "report.html", "scores.csv", "predictions.csv"
_SCORE_COLUMNS = "method", "k", "dims", "accuracy", "r2", "std", "balanced_accuracy", "macro_f1"


class _Drawn(NamedTuple):
    findings: Findings
    pictures: list[Picture]
    cumulative_shares: list[float]


def run(given: Mapping[str, Any]) -> Outcome:
    wanted = CompareOptions.pick(given)
    output = Output.pick(given)
    shared = shared_settings(given, wanted.methods)
    Evaluation.pick(given)
    check_taken(given, wanted.methods)
    files = []
    if output.output:
        files = [output.output / name for name in _FILES]
    check_targets({f"{opt.output}'s {f.name}": (f, ()) for f in files}, common.input_paths(given))
    table, cell_names = common.read_input(given, shared)
    response = evaluating.response_of(table, "compare", shared.missing, cell_names)
    evaluation = scoring(given, response)
    shape = Shape.of(table.features, shared)
    if "methods" in given:
        methods = wanted.methods
    else:
        methods = default_methods(response)
    candidates, skipped = choose_candidates(
        methods, wanted, shared, shape, response, evaluation.folds
    )
    candidates = [
        c._replace(settings=common.for_table(c.settings, given, table)) for c in candidates
    ]
    grouping = evaluating.grouping_of(table, given, response)
    study = Study(shape, response, grouping, evaluation, shared, candidates, skipped)
    with command_environment(
        "compare", Resources.pick(given), common.input_paths(given)
    ) as environment:
        job = study.job(table.features, cell_names, environment)
        read = common.input_summary(given, table)
        job.if_like_distances = common.refusing_distances(given)
        if output.dry_run:
            return common.plan_outcome(job, study.run, read)

        def work(run: Runner, data: TrainingData) -> tuple[list[str], _Drawn]:
            return common.table_notes(run, data, job, table), _run_and_draw(study, run, data)

        notes, (findings, pictures, cumulative) = job.execute(work)
    summary = read | study.summary(findings) | common.store_summary(job)
    summary["notes"] = [*table.notes, *notes, *summary["notes"]]
    commands = [_command(entry, given, table) for entry in findings.entries]
    comparison = Comparison(summary, commands, pictures, cumulative, common.row_details(table, {}))
    write_all(_writers(files, comparison, table, findings), common.input_paths(given))
    summary["outputs"] = list(map(str, files))
    lines = [*text.input_lines(summary), *evaluating.evaluation_lines(summary)]
    return Outcome(summary, lines + text.closing_lines(summary))


def _run_and_draw(study: Study, run: Runner, data: TrainingData) -> _Drawn:
    findings = study.run(run, data)
    pictures = []
    cumulative: list[float] = []
    for entry in findings.leaders():
        if entry.candidate and entry.result:
            first = entry.result.block(0)
            shown = first.picture
            assert shown
            if entry.k:
                title = f"{entry.method} (k = {entry.k})"
            else:
                title = entry.method
            if entry.candidate.is_supervised:
                title += ", held-out rows of fold 1"
            pictures.append(Picture(title, shown.coordinates, rows=shown.rows))
            if entry.method == "pca":
                cumulative = list(first.cumulative_shares)
    return _Drawn(findings, pictures, cumulative)


def _command(entry: Entry, given: Mapping[str, Any], table: Table) -> str | None:
    """What makes this embedding. The columns that only the evaluation reads stay out of it."""
    if entry.candidate is None or entry.candidate.transformer:
        return None
    settings = replace(entry.candidate.settings, dims=entry.dims or 0)
    job = {"input": given["input"]} | common.rerun_options(settings, given)
    for name in "groups", "target", "overlay":
        job.pop(name, None)
    aside = tuple(filter(None, (table.groups_name, table.target_name)))
    if aside:
        job["drop"] = (*job.get("drop", ()), *aside)
    name = settings.method
    if entry.k:
        name += f"-k{entry.k}"
    return command_line("embed", job | {"output": f"{name}-{settings.dims}d.csv"})


def _writers(
    files: list[Path], comparison: Comparison, table: Table, findings: Findings
) -> dict[Path, Writer]:
    from isodask.reports.comparison import comparison_report

    rows = comparison.summary["scores"]
    scores = {}
    for name in _SCORE_COLUMNS:
        if name in rows[0]:
            scores[name] = [text.or_blank(row[name]) for row in rows]
    response = findings.response
    own = {"row": np.arange(len(response.codes)) + 1}
    own |= findings.prediction_columns(response.names if isinstance(response, Classes) else None)
    report_file, scores_file, predictions_file = files
    return {
        report_file: text_writer(comparison_report(comparison)),
        scores_file: partial(write_table, columns=scores),
        predictions_file: partial(write_table, columns=beside(table.carried, own)),
    }
