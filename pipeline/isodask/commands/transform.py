"""`isodask transform`. It needs a store only on a cluster."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isodask.commands import Outcome, common, text
from isodask.commands.h5ad import check_h5ad
from isodask.commands.root import PSEUDOTIME, colored, for_the_reader, unreached_notes
from isodask.engine import progress
from isodask.engine.budget import allowed_cores
from isodask.inputs.table import Table
from isodask.jobs.environment import command_environment, process_limits
from isodask.models.file import read_model
from isodask.models.model import Model
from isodask.models.novelty import TOO_OLD_FOR_NOVELTY, novelty
from isodask.models.placement import Asked, PlacedRows
from isodask.models.transform import NewRows
from isodask.outputs.files import check_targets, write_all
from isodask.outputs.formats import COORDINATES, PLOTS
from isodask.recipes.base.sizes import FLOAT64
from isodask.reports.content import Picture
from isodask.settings import options
from isodask.settings.groups import Output, Products, Resources, Settings
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt

#: A row is novel above this, as one in a hundred of the training rows is.
_NOVEL = 0.99
#: If this share of the new rows is novel, that is no chance.
_MANY_NOVEL = 0.05


def _place(new_rows: NewRows, resources: Resources, inputs: list[Path]) -> PlacedRows:
    model = new_rows.model
    if resources.scheduler:
        with command_environment("transform", resources, inputs) as cluster:
            return cluster.transform(
                new_rows.place_in_store, new_rows.cost(), model.settings, new_rows.matrix.shape
            )
    # The coordinates, the novelty and the pseudotime, and a task's own.
    held = 2 * FLOAT64 * new_rows.count * (model.embedding.dims + 3)
    limits = process_limits(resources, held)
    costs = {"transform": new_rows.cost()}
    limits.admit(costs)
    workers = limits.workers(costs, resources.workers or allowed_cores())["transform"]
    with progress.shown() as bars:
        return new_rows.place_here(workers, bars)


def run(given: Mapping[str, Any]) -> Outcome:
    output = Output.pick(given).output
    plot = Products.pick(given).plot
    resources = Resources.pick(given)
    assert output
    path = options.argument_path("model", given["model"])
    targets = {opt.output: (output, COORDINATES), opt.plot: (plot, PLOTS)}
    check_targets(targets, [path, *common.input_paths(given)])
    check_h5ad(output)
    model = read_model(path)
    missing = None
    if "missing" in given:
        missing = Settings.pick(given).missing
    if missing == "median" and model.settings.missing != "median":
        raise InputError(
            f"The model has no medians. Fit it with {opt.missing('median')}, or use "
            f"{opt.missing('drop')}."
        )
    reading = given if model.root is None else for_the_reader(given)
    table, cell_names = common.read_input(reading, model.settings, model.columns)
    asked = Asked(model.knows_novelty, model.root)
    new_rows = NewRows(model, table.features, cell_names, missing, asked)
    found = _place(new_rows, resources, [*common.input_paths(given), path])
    coordinates = found.coordinates
    marks = {}
    if asked.root is not None:
        marks[PSEUDOTIME] = found.pseudotimes
    if asked.novelty:
        marks["novelty"] = novelty(found.isolations, model.usual_isolations)
    writers = {output: common.coordinates_writer(table, model.settings.method, coordinates, marks)}
    if plot:
        from isodask.reports.plots import save_plot

        writers[plot] = partial(save_plot, _pictures(given, model, table, coordinates, marks))
    write_all(writers, common.input_paths(given))

    summary = common.input_summary(given, table) | {
        "method": model.settings.method,
        "dims": model.embedding.dims,
        "rows_dropped": int(np.isnan(coordinates[:, 0]).sum()),
        "rows_novel": int((marks["novelty"] > _NOVEL).sum()) if asked.novelty else None,
        "outputs": list(map(str, writers)),
    }
    notes = [*table.notes, *_notes(summary)]
    if PSEUDOTIME in marks:
        is_unreached = np.isnan(found.pseudotimes) & np.isfinite(coordinates[:, 0])
        notes += unreached_notes(int(is_unreached.sum()))
    summary["notes"] = notes
    placed = "Placed by {method} in {dims} dimensions".format(**summary)
    return Outcome(summary, [*text.input_lines(summary), placed, *text.closing_lines(summary)])


def _pictures(
    given: Mapping[str, Any],
    model: Model,
    table: Table,
    coordinates: Array,
    marks: Mapping[str, Array],
) -> list[Picture]:
    """Over the training rows: in the input's own colours, if it has any, and by novelty."""
    title = f"new rows, placed by {model.settings.method}"
    own = common.picture_of(table, title, coordinates, beneath=model.embedding.coordinates)
    if PSEUDOTIME in marks:
        own = colored(own, marks[PSEUDOTIME], given)
    if "novelty" not in marks:
        return [own]
    by_novelty = replace(own, color_name="novelty", colors=marks["novelty"], limits=(0, 1))
    if own.colors is None:
        return [by_novelty]
    return [own, replace(by_novelty, title="how unlike the training rows they are")]


def _notes(summary: Mapping[str, Any]) -> list[str]:
    notes = []
    dropped, novel = summary["rows_dropped"], summary["rows_novel"]
    if dropped:
        notes.append(f"{dropped} row(s) with missing values have no coordinates.")
    placed = summary["rows"] - dropped
    if novel is None:
        notes.append(f"The rows have no novelty. {TOO_OLD_FOR_NOVELTY}")
    elif novel > _MANY_NOVEL * placed:
        notes.append(
            f"{novel:,} of the {placed:,} rows lie farther from the training rows than "
            f"{_NOVEL:.0%} of those do from each other, so their places may mean little. A table "
            "as the output has each row's `novelty`."
        )
    return notes
