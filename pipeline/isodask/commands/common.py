"""What several commands do alike: read the input, and describe it and the run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from isodask.commands import Outcome, samples, text
from isodask.commands.config import SAMPLE_PREFIX
from isodask.engine.budget import show_size
from isodask.inputs.checks import CellNames
from isodask.inputs.square import not_distances
from isodask.inputs.table import Columns, Table
from isodask.jobs.environment import process_limits
from isodask.jobs.job import Job, Work
from isodask.jobs.summary import run_summary
from isodask.readers import read_table
from isodask.readers.formats import memory_to_read
from isodask.readers.labels import colors
from isodask.reports.content import Picture, RowDetails
from isodask.settings import options
from isodask.settings.groups import LARGEST, Reading, Resources, Settings
from isodask_stages.arrays import Array, is_sparse
from isodask_stages.errors import InputError, opt

#: A file that needs less is read anyway, and the plan then says what the whole job needs.
_ALWAYS_READ = 10e6
_REPORTED_COLUMNS = 8


def input_paths(given: Mapping[str, Any]) -> list[Path]:
    labels = Reading.pick(given).labels
    return [options.argument_path("input", given["input"]), *filter(None, [labels])]


def doubt_about_distances(given: Mapping[str, Any]) -> Callable[[str], None] | None:
    """A command stops on features that look like distances, unless --metric says what they are."""

    def stop(doubt: str) -> None:
        raise InputError(doubt)

    return None if "metric" in given else stop


def for_table(settings: Settings, given: Mapping[str, Any], table: Table) -> Settings:
    return settings if "neighbors" in given else settings.with_whole_graph(table.features)


def read_input(
    given: Mapping[str, Any], expected: Columns | None = None
) -> tuple[Table, CellNames]:
    source, reading = str(given["input"]), Reading.pick(given)
    precomputed = str(given.get("metric")).lower() == "precomputed"
    if precomputed and (reading.key or "").lower().endswith("connectivities"):
        raise not_distances(f"{opt.key} is {reading.key}")
    if source.startswith(SAMPLE_PREFIX):
        table = samples.read_sample(source.removeprefix(SAMPLE_PREFIX), reading, expected)
    else:
        path, limits = input_paths(given)[0], process_limits(Resources.pick(given))
        if (need := memory_to_read(path)) > max(limits.spare, _ALWAYS_READ):
            raise InputError(
                f"Reading {path} needs about {show_size(limits.taken + need)} of memory, and the "
                f"limit is {show_size(limits.memory)}. Raise {opt.memory}, or save the data as "
                ".npy, Zarr or Parquet, which are read in chunks."
            )
        table = read_table(path, reading, expected)
    return table, CellNames(table.columns, table.lines)


def rerun_options(settings: Settings, given: Mapping[str, Any]) -> dict[str, Any]:
    """What `embed` needs to be told to make this embedding of the same input."""
    job: dict[str, Any] = {"method": settings.method, "dims": settings.dims}
    job |= {"metric": settings.metric} if "metric" in given else {}
    job |= settings.chosen() | Reading.pick(given).chosen()
    if settings.radius == LARGEST:  # It stands for a graph that was taken whole.
        del job["radius"]
    elif settings.radius is None and "neighbors" in given and settings.takes("neighbors"):
        job["neighbors"] = settings.neighbors
    return job


def input_summary(given: Mapping[str, Any], table: Table) -> dict[str, Any]:
    rows, features = map(int, table.features.shape)
    about = {"input": str(given["input"]), "rows": rows, "features": features}
    about |= {"target": table.target_name} if table.target_name else {}
    return {**about, "label": table.label_name, "set_aside": table.set_aside}


def scale_hint(table: Table, settings: Settings) -> list[str]:
    """Judged on the first rows, which is enough to see a column in other units."""
    matrix, names = table.features, table.columns.names
    metric = settings.distance
    has_own_units = metric.is_precomputed or metric.compares or metric.is_weighted
    unscaled = settings.scale == "none" and not has_own_units and metric.name != "hamming"
    if not unscaled or settings.algorithm.discriminates or is_sparse(matrix) or matrix.shape[1] < 2:
        return []
    rows = np.asarray(matrix[: max(2, min(4096, 2**19 // matrix.shape[1]))], float)
    known = np.isfinite(rows)
    counts = np.maximum(known.sum(axis=0), 1)
    means = np.where(known, rows, 0).sum(axis=0) / counts
    squares = np.where(known, rows - means, 0) ** 2
    variances = squares.sum(axis=0) / counts
    share, top = variances.max() / (variances.sum() or 1), int(variances.argmax())
    one_far_row = len(rows) > 4 and squares[:, top].max() > 0.5 * squares[:, top].sum()
    if share < (0.9 if len(variances) < 4 else 0.6) or one_far_row:
        return []
    among = f" in the first {len(rows):,} rows" * (len(rows) < matrix.shape[0])
    name = (
        repr(names[top]) if names else (table.columns.positions or range(len(variances)))[top] + 1
    )
    return [
        f"Column {name} holds {share:.0%} of the variance{among}, so it decides the distances. "
        "If the columns have different units, use --scale standard."
    ]


def store_summary(job: Job) -> dict[str, Any]:
    store = job.environment.store
    return {**run_summary(job.run), "store": store.files.root, "store_bytes": store.size()}


def picture_of(
    table: Table, title: str, coordinates: Array, denoised: Array | None = None
) -> Picture:
    return Picture(title, coordinates, table.color_name, table.colors, denoised)


def row_details(table: Table, marks: Mapping[str, Array]) -> RowDetails:
    """What a report tells of each row, and can colour it by. `marks` are the method's own."""
    chosen = [table.color_name, table.label_name, table.target_name, table.groups_name]
    names = list(dict.fromkeys(filter(None, [*chosen, *table.carried])))[:_REPORTED_COLUMNS]
    colorings = {name: colors(table.column(name), name == table.label_name) for name in names}
    scores = {name: values for name, values in marks.items() if values.dtype.kind == "f"}
    hover = {name: table.carried[name] for name in names} | dict(marks)
    return RowDetails(hover, colorings | scores, table.color_name)


def plan_outcome(job: Job, work: Work[Any], read: dict[str, Any]) -> Outcome:
    stages = job.plan(work)
    memory, disk = max(s["memory"] for s in stages), sum(s["disk"] for s in stages)
    to_write = sum(s["disk"] for s in stages if s["status"] != "cached")
    rows = [
        (s["name"], s["status"], show_size(s["memory"]), show_size(s["disk"]), s["why"])
        for s in stages
    ]
    lines = [
        *text.input_lines(read),
        *text.aligned(("stage", "status", "memory", "disk", "why"), rows),
        f"Peak memory: up to {show_size(memory)}, of {show_size(job.environment.limits.memory)} "
        "allowed",
        f"Disk: about {show_size(disk)}, of which up to {show_size(to_write)} is yet to be written",
    ]
    return Outcome(
        {**read, "dry_run": True, "stages": stages, "memory": memory, "disk": disk}, lines
    )
