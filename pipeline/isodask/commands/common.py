"""What several commands do alike: read the input, and describe it and the run."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from isodask.commands import Outcome, samples, text
from isodask.commands.config import SAMPLE_PREFIX
from isodask.commands.h5ad import is_h5ad, write_h5ad
from isodask.commands.hints import hints
from isodask.engine import progress
from isodask.engine.budget import show_size
from isodask.engine.runner import Runner
from isodask.inputs.checks import CellNames, check_not_logged
from isodask.inputs.square import check_key
from isodask.inputs.table import Columns, Table
from isodask.jobs.environment import process_limits
from isodask.jobs.job import Job, Work
from isodask.jobs.planning import Limits
from isodask.jobs.summary import (
    cells_filled,
    far_features_note,
    filling_notes,
    largest_column,
    run_summary,
)
from isodask.outputs.files import Writer
from isodask.outputs.formats import MATRICES, beside, names_beside, write_coordinates
from isodask.readers import read_table
from isodask.readers.roles.labels import colors
from isodask.recipes.input.prepare import prepare
from isodask.recipes.input.spread import measure_spread
from isodask.recipes.input.training import TrainingData
from isodask.reports.content import CHANNELS, Images, Picture, RowDetails
from isodask.settings import options
from isodask.settings.groups import LARGEST, Reading, Resources, Settings
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt

#: A file that needs less is read anyway, and the plan then says what the whole job needs.
_ALWAYS_READ = 10e6
_REPORTED_COLUMNS = 8


def input_paths(given: Mapping[str, Any]) -> list[Path]:
    reading = Reading.pick(given)
    paths = [options.argument_path("input", given["input"])]
    paths += filter(None, [reading.labels, reading.metadata])
    if reading.mask and options.path(reading.mask).exists():
        paths.append(options.path(reading.mask))
    return paths


def refusing_distances(given: Mapping[str, Any]) -> Callable[[str], None] | None:
    """A command stops on features that look like distances, unless --metric says what they are."""

    def stop(message: str) -> None:
        raise InputError(message)

    return None if "metric" in given else stop


def for_table(settings: Settings, given: Mapping[str, Any], table: Table) -> Settings:
    if "neighbors" in given:
        return settings
    return settings.with_whole_graph(table.features)


def _check_memory(paths: list[Path], limits: Limits, need: float) -> None:
    if need > max(limits.spare, _ALWAYS_READ):
        raise InputError(
            f"Reading {' and '.join(map(str, paths))} needs about {show_size(limits.taken + need)} "
            f"of memory, and the limit is {show_size(limits.memory)}. Raise {opt.memory}, or save "
            "the data as .npy, Zarr or Parquet, which are read in chunks."
        )


def read_input(
    given: Mapping[str, Any], settings: Settings, expected: Columns | None = None
) -> tuple[Table, CellNames]:
    source = str(given["input"])
    reading = Reading.pick(given)
    check_key(reading.key, given.get("metric"))
    if source.startswith(SAMPLE_PREFIX):
        table = samples.read_sample(source.removeprefix(SAMPLE_PREFIX), reading, expected)
    else:
        paths = input_paths(given)
        limits = process_limits(Resources.pick(given))
        table = read_table(paths[0], reading, expected, partial(_check_memory, paths, limits))
    check_not_logged(table.anndata, table.features, settings)
    for line in (*text.input_lines(input_summary(given, table)), *table.notes):
        progress.say(f"input: {text.printable(line)}")  # A misread file shows before a long job.
    return table, CellNames(table.columns, table.lines)


def table_notes(run: Runner, data: TrainingData, job: Job, table: Table) -> list[str]:
    """What a fit's summary would say of the table, for a command that has none."""
    stored_points = prepare(run, replace(data, labels=None), job.settings, merge=False)
    spread = measure_spread(run, stored_points, None)
    notes = hints(table, job.settings, largest_column(spread, job.cell_names))
    far_row = far_features_note(spread, stored_points.size, job.cell_names)
    if far_row:
        notes.append(far_row)
    return notes + filling_notes(cells_filled(stored_points))


def rerun_options(settings: Settings, given: Mapping[str, Any]) -> dict[str, Any]:
    """What `embed` needs to be told to make this embedding of the same input."""
    job: dict[str, Any] = {"method": settings.method, "dims": settings.dims}
    if "metric" in given:
        job["metric"] = settings.metric
    job |= settings.chosen() | Reading.pick(given).chosen()
    if settings.radius == LARGEST:  # It stands for a graph that was taken whole.
        del job["radius"]
    elif settings.radius is None and "neighbors" in given and settings.takes("neighbors"):
        job["neighbors"] = settings.neighbors
    return job


def input_summary(given: Mapping[str, Any], table: Table) -> dict[str, Any]:
    rows, features = map(int, table.features.shape)
    about = {"input": str(given["input"]), "rows": rows, "features": features}
    if table.target_name:
        about["target"] = table.target_name
    if table.pixels:
        about["grid"] = list(table.pixels.shape)
    if table.cube_shape:
        about["array_shape"] = list(table.cube_shape)
    return {**about, "label": table.label_name, "set_aside": table.set_aside}


def store_summary(job: Job) -> dict[str, Any]:
    store = job.environment.store
    return {**run_summary(job.run), "store": store.files.root, "store_bytes": store.size()}


def picture_of(table: Table, title: str, coordinates: Array, **more: Any) -> Picture:
    names = None
    if table.names_column:
        names = table.carried[table.names_column]
    on_grid = None
    if table.pixels and len(table.pixels.shape) > 1:
        on_grid = table.pixels.on_grid(coordinates[:, :CHANNELS])
    return Picture(
        title,
        coordinates,
        table.color_name,
        table.colors,
        names=names,
        images=images_of(table),
        on_grid=on_grid,
        **more,
    )


def images_of(table: Table) -> Images | None:
    if not table.image_shape:
        return None
    return Images(table.features, table.image_shape)


def coordinates_writer(
    table: Table, method: str, coordinates: Array, marks: Mapping[str, Array]
) -> Writer:
    def write(path: Path) -> None:
        if is_h5ad(path):
            write_h5ad(path, table, method, coordinates, marks)
        elif table.pixels and path.suffix.lower() in MATRICES:
            write_coordinates(path, table.pixels.on_grid(coordinates), {}, {})
        else:
            write_coordinates(path, coordinates, table.carried, marks)

    return write


def row_details(table: Table, marks: Mapping[str, Array]) -> RowDetails:
    """What a report tells of each row, and can colour it by. `marks` are our own columns."""
    chosen = [
        table.color_name,
        table.label_name,
        table.target_name,
        table.groups_name,
        table.names_column,
    ]
    in_order = list(dict.fromkeys(filter(None, [*chosen, *table.carried])))
    names = in_order[:_REPORTED_COLUMNS]
    left_out = [name for name in in_order[_REPORTED_COLUMNS:] if name not in table.overlays]
    colorings = {name: colors(table.column(name), name == table.label_name) for name in names}
    if table.color_name and table.colors is not None:
        colorings[table.color_name] = table.colors
    colorings |= table.overlays
    hover = {name: table.carried[name] for name in names} | table.overlays
    scores = {name: values for name, values in marks.items() if values.dtype.kind == "f"}
    # As in the output, a column of the input gives way to one of ours that has its name.
    renamed = dict(zip(hover, names_beside(hover, marks), strict=True))
    colorings = {renamed.get(name, name): values for name, values in colorings.items()}
    colored_by = renamed.get(table.color_name or "", table.color_name)
    return RowDetails(
        beside(hover, marks), colorings | scores, colored_by, images_of(table), left_out
    )


def plan_outcome(job: Job, work: Work[Any], read: dict[str, Any]) -> Outcome:
    stages = job.plan(work)
    rows = []
    memory = disk = to_write = optional = possible = 0
    for stage in stages:
        memory = max(memory, stage["memory"])
        disk += stage["disk"]
        optional += stage["optional_disk"]
        possible += stage["possible_disk"]
        if stage["status"] != "cached":
            to_write += stage["disk"]
        sizes = show_size(stage["memory"]), show_size(stage["disk"])
        rows.append((stage["name"], stage["status"], *sizes, stage["why"]))
    lines = [
        *text.input_lines(read),
        *text.aligned(("stage", "status", "memory", "disk", "why"), rows),
        f"Peak memory: up to {show_size(memory)}, of {show_size(job.environment.limits.memory)} "
        "allowed",
        f"Disk: up to {show_size(disk)}, of which up to {show_size(to_write)} is yet to be written",
    ]
    if optional:
        lines.append(f"Of that, {show_size(optional)} is used only if keeping distances saves time")
    if possible:
        lines.append(f"Of that, {show_size(possible)} is checked only once the data shows a need")
    return Outcome(
        {**read, "dry_run": True, "stages": stages, "memory": memory, "disk": disk}, lines
    )
