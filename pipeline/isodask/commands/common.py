"""What several commands do alike: read the input, and describe it and the run."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from isodask import options, samples
from isodask.checks import Places
from isodask.commands import Outcome
from isodask.config import SAMPLE_PREFIX
from isodask.engine.budget import show_size
from isodask.job import Job, Recipe
from isodask.options import Options
from isodask.readers import read_table
from isodask.reports.content import Picture, Score
from isodask.settings import Reading, Settings
from isodask.summary import run_summary
from isodask.table import Columns, Table
from isodask_stages.arrays import Array, is_sparse


def input_paths(given: Mapping[str, Any]) -> list[Path | None]:
    return [Path(given["input"]).expanduser(), Reading.pick(given).labels]


def read_input(given: Mapping[str, Any], expected: Columns | None = None) -> tuple[Table, Places]:
    source, reading = str(given["input"]), Reading.pick(given)
    if source.startswith(SAMPLE_PREFIX):
        table = samples.read_sample(source.removeprefix(SAMPLE_PREFIX), reading, expected)
    else:
        table = read_table(options.path(source or "."), reading, expected)
    return table, Places(table.columns, table.lines)


def chosen(group: Options) -> dict[str, Any]:
    """The options that differ from their defaults."""
    values = {
        declared.name: (getattr(group, declared.name), declared.default)
        for declared in fields(group)
    }
    return {name: value for name, (value, default) in values.items() if value != default}


def input_summary(given: Mapping[str, Any], table: Table) -> dict[str, Any]:
    rows, features = map(int, table.features.shape)
    about = {"input": str(given["input"]), "rows": rows, "features": features}
    return {**about, "label": table.label_name, "set_aside": table.set_aside}


def scale_hint(table: Table, settings: Settings) -> list[str]:
    """Judged on the first rows, which is enough to see a column in other units."""
    matrix, names = table.features, table.columns.names
    unscaled = settings.scale == "none" and settings.metric != "precomputed"
    if not unscaled or settings.method == "lda" or is_sparse(matrix) or matrix.shape[1] < 2:
        return []
    rows = np.asarray(matrix[: max(2, min(4096, 2**19 // matrix.shape[1]))], float)
    known = np.isfinite(rows)
    counts = np.maximum(known.sum(axis=0), 1)
    means = np.where(known, rows, 0).sum(axis=0) / counts
    variances = (np.where(known, rows - means, 0) ** 2).sum(axis=0) / counts
    share = variances.max() / (variances.sum() or 1)
    if share < (0.9 if len(variances) < 4 else 0.6):
        return []
    top = int(variances.argmax())
    name = (
        repr(names[top]) if names else (table.columns.positions or range(len(variances)))[top] + 1
    )
    return [
        f"Column {name} holds {share:.0%} of the variance, so it decides the distances. "
        "If the columns have different units, use --scale standard."
    ]


def store_summary(job: Job) -> dict[str, Any]:
    store = job.site.store
    return {**run_summary(job.run), "store": store.files.root, "store_bytes": store.size()}


def picture_of(
    table: Table, title: str, coordinates: Array, denoised: Array | None = None
) -> Picture:
    return Picture(title, coordinates, table.color_name, table.colors, denoised)


def score_rows(scores: Sequence[Score]) -> list[dict[str, Any]]:
    names = ("method", "k", "dims", "accuracy", "std", "tied_with_best")
    return [{name: getattr(score, name) for name in names} for score in scores]


def printable(text: object) -> str:
    """A name from a file must not steer the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def aligned(header: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    cells = [
        list(header),
        *([printable("" if cell is None else cell) for cell in row] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def input_lines(summary: Mapping[str, Any]) -> list[str]:
    label = f", label {summary['label']!r}" if summary["label"] else ""
    lines = [
        f"Read {printable(summary['input'])}: {summary['rows']:,} rows, {summary['features']:,} "
        f"features{label}"
    ]
    aside = [f"{name!r} ({why})" for name, why in summary["set_aside"].items()]
    more = f", and {len(aside) - 20} more" if len(aside) > 20 else ""
    return lines + [f"Set aside: {', '.join(aside[:20])}{more}"] * bool(aside)


def score_lines(scores: Sequence[Mapping[str, Any]]) -> list[str]:
    rows = [
        (
            s["method"],
            s["k"],
            s["dims"],
            f"{s['accuracy']:.3f} ± {s['std']:.3f}",
            "yes" * s["tied_with_best"],
        )
        for s in scores
    ]
    return aligned(("method", "k", "dims", "accuracy", "within noise of the best"), rows)


def closing_lines(summary: Mapping[str, Any]) -> list[str]:
    lines = [f"Note: {printable(note)}" for note in summary["notes"]]
    if "stages" in summary:
        times = (
            f"{s['name']} {s['status']}" + f" {s['seconds']:.1f} s" * (s["status"] != "cached")
            for s in summary["stages"]
        )
        lines.append(f"Stages: {', '.join(times)}")
        lines.append(f"The store {summary['store']} holds {show_size(summary['store_bytes'])}")
    return lines + [f"Wrote {path}" for path in summary.get("outputs", [])]


def plan_outcome(job: Job, recipe: Recipe[Any], read: dict[str, Any]) -> Outcome:
    stages = job.plan(recipe)
    memory, disk = max(s["memory"] for s in stages), sum(s["disk"] for s in stages)
    to_write = sum(s["disk"] for s in stages if s["status"] != "cached")
    rows = [
        (s["name"], s["status"], show_size(s["memory"]), show_size(s["disk"]), s["why"])
        for s in stages
    ]
    lines = [
        *input_lines(read),
        *aligned(("stage", "status", "memory", "disk", "why"), rows),
        f"Peak memory: up to {show_size(memory)}, of {show_size(job.site.room.memory)} allowed",
        f"Disk: about {show_size(disk)}, of which up to {show_size(to_write)} is yet to be written",
    ]
    return Outcome(
        {**read, "dry_run": True, "stages": stages, "memory": memory, "disk": disk}, lines
    )
