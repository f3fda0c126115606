"""`isodask tune`: the k at which Isomap fits and is stable, and the axes that it needs."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from isodask.commands import Outcome, common, text
from isodask.engine.runner import Runner
from isodask.jobs.environment import command_environment
from isodask.jobs.job import Job
from isodask.jobs.summary import missed_distances_notes
from isodask.jobs.verdict import measures_summary
from isodask.recipes.assess.tuning import TriedK, try_each, tuning_costs
from isodask.recipes.input.training import TrainingData
from isodask.settings.groups import Resources, Settings, Tuning, check_taken
from isodask_stages.assess.choice import best_of
from isodask_stages.quality import elbow, has_elbow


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
        job.extra |= tuning_costs(job.sizes.projected, len(counts))

        def work(run: Runner, data: TrainingData) -> tuple[list[TriedK], list[str]]:
            return try_each(run, data, settings, counts), common.table_notes(run, data, job, table)

        tried, notes = job.execute(work)
    summary = common.input_summary(given, table) | common.store_summary(job) | _findings(tried)
    summary["notes"] = [*summary["notes"], *table.notes, *notes]
    return Outcome(summary, _lines(summary))


def _findings(tried: list[TriedK]) -> dict[str, Any]:
    at = best_of([each.fit for each in tried], [each.stability for each in tried])
    trials = list(map(_trial_summary, tried))
    best = trials[at]
    return {
        "trials": trials,
        "suggested_k": best["k"],
        "suggested_dims": best["dims"] if has_elbow(best["residual_variances"]) else None,
        "stable": best["stable"],
        "notes": _notes(best, trials),
    }


def _trial_summary(tried: TriedK) -> dict[str, Any]:
    k, (components, residuals), stability, kept = tried
    dims = elbow(residuals)
    return {
        "k": k,
        "components": components,
        "dims": dims,
        "residual_variance": residuals[dims - 1],
        "residual_variances": residuals,
        **measures_summary(stability, kept),
        "stable": stability is not None and stability.is_robust,
    }


def _notes(best: Mapping[str, Any], trials: list[dict[str, Any]]) -> list[str]:
    notes = []
    if not best["stable"]:
        subject = "No k that fits" if any(trial["stable"] for trial in trials) else "No k"
        notes.append(
            f"{subject} is stable: leaving out a fifth of the rows can change the map, or break "
            f"its graph. k = {best['k']} only comes nearest. If the data has clusters, embed each "
            "by itself; if it has stray rows, use --method snn-isomap."
        )
    if best["components"] > 1:
        notes.append(
            f"The graph is in pieces at every k, and has {best['components']:,} at k = "
            f"{best['k']}. The gaps between them mean little. Try a larger -k, or embed each piece "
            "by itself."
        )
    return notes + missed_distances_notes("Even that map", best["residual_variance"])


_MEASURES = {
    "residual_variance": "residual variance",
    "trustworthiness": "trustworthiness",
    "continuity": "continuity",
    "refit_disparity": "refits: median",
    "refit_disparity_max": "worst",
}


def _lines(summary: Mapping[str, Any]) -> list[str]:
    rows = []
    for trial in summary["trials"]:
        shown = [None if trial[name] is None else f"{trial[name]:.4f}" for name in _MEASURES]
        stable = "yes" if trial["stable"] else "no"
        rows.append((trial["k"], trial["components"], trial["dims"], *shown, stable))
    header = ("k", "components", "axes needed", *_MEASURES.values(), "stable")

    suggestion = f"Suggested: -k {summary['suggested_k']}"
    if not summary["stable"]:
        suggestion = f"No k both fits and is stable. The nearest: -k {summary['suggested_k']}"
    if summary["suggested_dims"] is None:
        suggestion += ". There is no elbow: the data needs more axes than were tried."
    else:
        suggestion += f" -d {summary['suggested_dims']}, the axes needed to draw the data"
    return [
        *text.input_lines(summary),
        *text.aligned(header, rows),
        suggestion,
        *text.closing_lines(summary),
    ]
