"""`isodask transform`. It needs no store."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from isodask.commands import Outcome, common, text
from isodask.engine import progress
from isodask.engine.budget import allowed_cores
from isodask.jobs.environment import process_limits
from isodask.models.file import read_model
from isodask.models.placing import placing_memory
from isodask.outputs.files import Writer, check_targets, write_all
from isodask.outputs.formats import COORDINATES, PLOTS, write_coordinates
from isodask.recipes.stage import Cost
from isodask.settings import options
from isodask.settings.groups import Output, Products, Resources, Settings
from isodask_stages.errors import InputError, opt


def run(given: Mapping[str, Any]) -> Outcome:
    output, plot, resources = (
        Output.pick(given).output,
        Products.pick(given).plot,
        Resources.pick(given),
    )
    assert output
    path = options.argument_path("model", given["model"])
    targets = {opt.output: (output, COORDINATES), opt.plot: (plot, PLOTS)}
    check_targets(targets, [path, *common.input_paths(given)])
    model = read_model(path)
    missing = Settings.pick(given).missing if "missing" in given else None
    if missing == "median" != model.settings.missing:
        raise InputError(
            f"The model has no medians. Fit it with {opt.missing('median')}, or use "
            f"{opt.missing('drop')}."
        )
    table, cell_names = common.read_input(given, model.columns)
    rows, dims = table.features.shape[0], model.state["coordinates"].shape[1]
    limits = process_limits(resources, held=16.0 * rows * dims)
    costs = {
        "transform": Cost(
            placing_memory(model.chunks.shape, model.settings) + 400 * min(rows, 2**18), 0, 0
        )
    }
    if shortage := limits.shortage(costs):
        raise InputError(f"{shortage}.")
    workers = limits.workers(costs, resources.workers or allowed_cores())["transform"]
    with progress.on_stderr() as bars:
        coordinates = model.transform(table.features, cell_names, workers, missing, bars)
    writers: dict[Any, Writer] = {
        output: lambda draft: write_coordinates(draft, coordinates, table.carried, {})
    }
    if plot:
        from isodask.reports.plots import save_plot

        title = f"new rows, placed by {model.settings.method}"
        writers[plot] = partial(save_plot, [common.picture_of(table, title, coordinates)])
    write_all(writers, common.input_paths(given))
    dropped = int(np.isnan(coordinates[:, 0]).sum())
    summary = common.input_summary(given, table) | {
        "method": model.settings.method,
        "dims": dims,
        "rows_dropped": dropped,
        "notes": [
            *table.notes,
            *[f"{dropped} row(s) with missing values have no coordinates."] * bool(dropped),
        ],
        "outputs": list(map(str, writers)),
    }
    placed = f"Placed by {model.settings.method} in {dims} dimensions"
    return Outcome(summary, [*text.input_lines(summary), placed, *text.closing_lines(summary)])
