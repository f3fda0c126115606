"""`isodask transform`. It needs a store only on a cluster."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from isodask.commands import Outcome, common, text
from isodask.commands.h5ad import check_h5ad
from isodask.engine import progress
from isodask.engine.budget import allowed_cores
from isodask.jobs.environment import command_environment, process_limits
from isodask.models.file import read_model
from isodask.models.transform import NewRows
from isodask.outputs.files import check_targets, write_all
from isodask.outputs.formats import COORDINATES, PLOTS
from isodask.recipes.base.sizes import FLOAT64
from isodask.settings import options
from isodask.settings.groups import Output, Products, Resources, Settings
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt


def _place(new_rows: NewRows, resources: Resources, inputs: list[Path]) -> Array:
    model = new_rows.model
    if resources.scheduler:
        with command_environment("transform", resources, inputs) as cluster:
            return cluster.transform(
                new_rows.place_in_store, new_rows.cost(), model.settings, new_rows.matrix.shape
            )
    # The coordinates, and a task's own.
    limits = process_limits(resources, held=2 * FLOAT64 * new_rows.count * model.embedding.dims)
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
    table, cell_names = common.read_input(given, model.settings, model.columns)
    dims = model.embedding.dims
    new_rows = NewRows(model, table.features, cell_names, missing)
    coordinates = _place(new_rows, resources, [*common.input_paths(given), path])
    writers = {output: common.coordinates_writer(table, model.settings.method, coordinates, {})}
    if plot:
        from isodask.reports.plots import save_plot

        title = f"new rows, placed by {model.settings.method}"
        writers[plot] = partial(save_plot, [common.picture_of(table, title, coordinates)])
    write_all(writers, common.input_paths(given))
    dropped = int(np.isnan(coordinates[:, 0]).sum())
    notes = list(table.notes)
    if dropped:
        notes.append(f"{dropped} row(s) with missing values have no coordinates.")
    summary = common.input_summary(given, table) | {
        "method": model.settings.method,
        "dims": dims,
        "rows_dropped": dropped,
        "notes": notes,
        "outputs": list(map(str, writers)),
    }
    placed = f"Placed by {model.settings.method} in {dims} dimensions"
    return Outcome(summary, [*text.input_lines(summary), placed, *text.closing_lines(summary)])
