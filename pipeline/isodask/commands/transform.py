"""`isodask transform`. It needs a store only on a cluster."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from isodask.commands import Outcome, common, text
from isodask.commands.h5ad import check_h5ad
from isodask.engine import progress
from isodask.engine.budget import allowed_cores
from isodask.jobs.environment import command_environment, process_limits
from isodask.models.file import read_model
from isodask.models.model import Model
from isodask.models.tasks import transform_cost, transform_in_store
from isodask.outputs.files import check_targets, write_all
from isodask.outputs.formats import COORDINATES, PLOTS
from isodask.recipes.base.stage import Cost
from isodask.settings import options
from isodask.settings.groups import Output, Products, Resources, Settings
from isodask_stages.errors import InputError, opt


def _local_workers(model: Model, rows: int, resources: Resources) -> int:
    limits = process_limits(resources, held=16.0 * rows * model.embedding.dims)
    costs = {"transform": Cost(transform_cost(model).task + 400 * min(rows, 2**18))}
    if shortage := limits.shortage(costs):
        raise InputError(f"{shortage}.")
    return limits.workers(costs, resources.workers or allowed_cores())["transform"]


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
    missing = Settings.pick(given).missing if "missing" in given else None
    if missing == "median" and model.settings.missing != "median":
        raise InputError(
            f"The model has no medians. Fit it with {opt.missing('median')}, or use "
            f"{opt.missing('drop')}."
        )
    table, cell_names = common.read_input(given, model.settings, model.columns)
    dims = model.embedding.dims
    if resources.scheduler:
        with command_environment(
            "transform", resources, [*common.input_paths(given), path]
        ) as cluster:
            recipe = partial(transform_in_store, model, table.features, cell_names, missing)
            coordinates = cluster.transform(
                recipe, transform_cost(model), model.settings, table.features.shape
            )
    else:
        workers = _local_workers(model, table.features.shape[0], resources)
        with progress.shown() as bars:
            coordinates = model.transform(table.features, cell_names, workers, missing, bars)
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
