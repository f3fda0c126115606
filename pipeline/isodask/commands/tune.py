"""`isodask tune`: landmark Isomap at several k, from one neighbour search."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

from isodask.commands import Outcome, common, text
from isodask.engine.runner import Runner
from isodask.jobs.environment import command_environment
from isodask.jobs.job import Job
from isodask.recipes.input.training import TrainingData
from isodask.recipes.methods import isomap_for_each
from isodask.recipes.quality import QUALITY, neighborhoods_kept
from isodask.settings.groups import Resources, Settings, Tuning, check_taken
from isodask_stages.quality import elbow, has_elbow, suggest_neighbors


def run(given: Mapping[str, Any]) -> Outcome:
    tuning = Tuning.pick(given)
    check_taken(given, ["isomap"])
    preparation = Settings(normalize=given.get("normalize", Settings.normalize))
    table, cell_names = common.read_input(given, preparation)
    rows = table.features.shape[0]
    counts = [k for k in tuning.neighbors if k < rows] or [tuning.neighbors[0]]
    dims = max(1, min(tuning.dims, rows - 1, table.features.shape[1] + 1))
    settings = Settings.pick({**given, **asdict(tuning), "neighbors": counts[-1], "dims": dims})
    with command_environment(
        "tune", Resources.pick(given), common.input_paths(given)
    ) as environment:
        job = Job(
            table.features,
            cell_names,
            settings,
            environment,
            if_like_distances=common.refusing_distances(given),
            varied={"neighbors": ",".join(map(str, counts))},
        )
        more_paths = (len(counts) - 1) * job.costs()["paths"].disk
        job.extra["quality"] = replace(QUALITY.cost(job.sizes.projected), disk=more_paths)

        def work(run: Runner, data: TrainingData) -> tuple[list[dict[str, Any]], list[str]]:
            return _try_all(run, data, settings, counts), common.table_notes(run, data, job, table)

        trials, notes = job.execute(work)
    best = trials[
        suggest_neighbors([(t["k"], t["components"], t["residual_variances"]) for t in trials])
    ]
    summary = common.input_summary(given, table) | common.store_summary(job)
    suggested = None
    if has_elbow(best["residual_variances"]):
        suggested = best["dims"]
    summary |= {"trials": trials, "suggested_k": best["k"], "suggested_dims": suggested}
    summary["notes"] = [*table.notes, *notes]
    return Outcome(summary, _lines(summary))


def _try_all(
    run: Runner, data: TrainingData, settings: Settings, counts: list[int]
) -> list[dict[str, Any]]:
    trials = []
    for k, fit in zip(counts, isomap_for_each(run, data, settings, counts), strict=True):
        assert fit.plain_graph
        residuals = list(fit.diagnostics.residual_variances)
        dims = elbow(residuals)
        quality = neighborhoods_kept(run, fit, dims, settings.seed)
        trials.append(
            {
                "k": k,
                "components": fit.plain_graph.read.health.components,
                "dims": dims,
                "residual_variance": residuals[dims - 1],
                "residual_variances": residuals,
                "trustworthiness": quality and quality.trustworthiness,
                "continuity": quality and quality.continuity,
            }
        )
    return trials


def _lines(summary: Mapping[str, Any]) -> list[str]:
    measures = ("residual_variance", "trustworthiness", "continuity")
    rows = []
    for trial in summary["trials"]:
        shown = [trial[name] and f"{trial[name]:.4f}" for name in measures]
        rows.append((trial["k"], trial["components"], trial["dims"], *shown))
    header = ("k", "components", "elbow d", "residual variance", "trustworthiness", "continuity")
    dims = f" -d {summary['suggested_dims']}"
    if summary["suggested_dims"] is None:
        dims = ". Residual variance is still falling at the last dimension, so there is no elbow."
    return [
        *text.input_lines(summary),
        *text.aligned(header, rows),
        f"Suggested: -k {summary['suggested_k']}{dims}",
        *text.closing_lines(summary),
    ]
