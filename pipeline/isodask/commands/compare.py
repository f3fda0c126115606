"""`isodask compare`."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

from isodask.commands import Outcome, common, text
from isodask.commands.config import command_line
from isodask.evaluation.study import Candidate, Findings, Study, training_rows
from isodask.inputs.chunks import Shape
from isodask.inputs.classes import Classes
from isodask.inputs.table import Table
from isodask.jobs.environment import command_environment
from isodask.jobs.job import Job
from isodask.outputs.files import Writer, check_targets, write_all
from isodask.outputs.formats import text_writer, write_table
from isodask.reports.content import Comparison
from isodask.settings.groups import (
    CompareOptions,
    Evaluation,
    Output,
    Resources,
    Settings,
    check_taken,
)
from isodask.settings.methods import METHOD_OPTIONS, METHODS
from isodask_stages.errors import InputError, opt

_SPREAD = (1, 2, 3, 5, 10, 20)
_CLASSIFIERS = {"svm": "an RBF SVM", "knn": "a k-NN classifier"}


def run(given: Mapping[str, Any]) -> Outcome:
    wanted, evaluation, output = (
        CompareOptions.pick(given),
        Evaluation.pick(given),
        Output.pick(given),
    )
    check_taken(given, wanted.methods)
    options = {name: value for name, value in given.items() if name not in asdict(wanted)}
    shared = Settings.pick({**options, "dims": 1})
    if "scale" in given or not (shared.distance.is_precomputed or shared.distance.compares):
        shared = replace(shared, scale=wanted.scale)
    files = (
        [output.output / name for name in ("report.html", "scores.csv")] if output.output else []
    )
    check_targets({f"{opt.output}'s {f.name}": (f, ()) for f in files}, common.input_paths(given))
    table, cell_names = common.read_input(given)
    classes = Classes.of(table.labels, "compare", shared.missing, cell_names)
    shape = Shape.of(table.features, shared)
    candidates, skipped = _candidates(wanted, shared, shape, len(classes.names), evaluation.folds)
    candidates = [
        e._replace(settings=common.for_table(e.settings, given, table)) for e in candidates
    ]
    with command_environment(
        "compare", Resources.pick(given), common.input_paths(given)
    ) as environment:
        # Much of the need may be stored already, by a run that was interrupted.
        limits = replace(
            environment.limits, disk=environment.limits.disk + environment.store.size()
        )
        study = Study(shape, classes, candidates, evaluation, limits)
        extra = {"evaluate": study.cost}
        job = Job(
            table.features,
            cell_names,
            shared,
            environment,
            classes.codes,
            extra,
            fits_all_rows=False,
        )
        lists = {"method": wanted.methods, "neighbors": wanted.neighbors, "dims": wanted.dims}
        job.varied = {name: ",".join(map(str, each)) for name, each in lists.items() if each}
        job.doubt = common.doubt_about_distances(given)
        recipe, read = partial(study.run, shared=shared), common.input_summary(given, table)
        if output.dry_run:
            return common.plan_outcome(job, recipe, read)
        findings = job.execute(recipe)
    findings.skipped |= skipped
    comparison = _comparison(given, table, findings, evaluation)
    scores = common.score_rows(comparison.scores)
    write_all(_writers(files, comparison, scores), common.input_paths(given))
    summary = read | asdict(evaluation) | common.store_summary(job)
    summary |= {"scores": scores, "skipped": findings.skipped, "notes": comparison.notes}
    summary["outputs"] = list(map(str, files))
    return Outcome(summary, _lines(summary))


def _candidates(
    wanted: CompareOptions, shared: Settings, shape: Shape, classes: int, folds: int
) -> tuple[list[Candidate], dict[str, str]]:
    """Each method gets the options that it takes, and the dimensions that it can give."""
    most = training_rows(shape.rows, folds) - 1
    dims = wanted.dims or tuple(d for d in _SPREAD if d <= min(shape.features, max(2, most // 4)))
    candidates, skipped = [], {}
    for method in wanted.methods:
        takes = METHODS[method].options
        # Unless asked for more, LDA goes up to its last axis, and no further.
        to_last_axis = METHODS[method].discriminates and not wanted.dims and max(dims) >= classes
        limit = min(most, classes - 1) if to_last_axis else most
        if "landmarks" in takes:
            limit = shared.most_dims(limit + 1)
        own = tuple(d for d in dims if d <= limit)
        if to_last_axis:
            own = tuple(sorted({*own, max(1, limit)}))
        try:
            if shared.metric == "precomputed" and "metric" not in takes:
                raise InputError("It needs features, and the input holds distances.")
            if not own:
                raise InputError(f"It can give at most {limit} dimensions here. Lower {opt.dims}.")
            kept = {k: v for k, v in vars(shared).items() if k in takes or k not in METHOD_OPTIONS}
            settings = Settings.pick(
                kept | {"method": method, "dims": max(*own, min(2, max(1, limit)))}
            )
        except InputError as error:
            skipped[method] = str(error)
            continue
        by_count = "neighbors" in takes and settings.radius is None
        for k in wanted.neighbors if by_count else [settings.neighbors]:
            candidates.append(Candidate(replace(settings, neighbors=k), own))
    return candidates, skipped


def _comparison(
    given: Mapping[str, Any], table: Table, found: Findings, evaluation: Evaluation
) -> Comparison:
    def command(settings: Settings | None) -> str | None:
        if settings is None:
            return None
        job = {"input": given["input"]} | common.rerun_options(settings, given)
        return command_line("embed", job | {"output": f"{settings.method}-{settings.dims}d.csv"})

    rows, features = table.features.shape
    return Comparison(
        Path(given["input"]).name,
        rows,
        features,
        table.label_name or "label",
        found.class_counts,
        _CLASSIFIERS[evaluation.classifier],
        [replace(score, command=command(settings)) for score, settings in found.scores],
        found.skipped,
        [replace(picture, color_name=table.label_name) for picture in found.pictures.values()],
        found.cumulative_variance,
        [
            *table.notes,
            *(
                f"Column {name!r} was set aside: {why}."
                for name, why in table.set_aside.items()
                if name != table.label_name
            ),
            *found.notes,
        ],
    )


def _writers(
    files: list[Path], comparison: Comparison, scores: list[dict[str, Any]]
) -> dict[Path, Writer]:
    from isodask.reports.comparison import comparison_report

    columns = {
        name: ["" if score[name] is None else score[name] for score in scores]
        for name in ("method", "k", "dims", "accuracy", "std")
    }
    page = text_writer(comparison_report(comparison))
    return {files[0]: page, files[1]: partial(write_table, columns=columns)}


def _lines(summary: Mapping[str, Any]) -> list[str]:
    best: dict[str, Any] = {}
    for score in summary["scores"]:
        best.setdefault(score["method"], score)
    return [
        *text.input_lines(summary),
        "Each method's best accuracy with the {classifier} on held-out rows, over {folds} "
        "folds:".format(**summary),
        *text.score_lines(list(best.values())),
        *(f"Skipped {name}: {text.printable(why)}" for name, why in summary["skipped"].items()),
        *text.closing_lines(summary),
    ]
