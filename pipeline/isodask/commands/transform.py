"""`isodask transform`. It needs no store."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from isodask import options, outputs
from isodask.commands import Outcome, common, text
from isodask.costs import Cost, placing_memory
from isodask.engine import progress
from isodask.engine.budget import allowed_cores
from isodask.job import process_room
from isodask.model_file import read_model
from isodask.settings import Output, Products, Resources, Settings
from isodask_stages.errors import InputError


def run(given: Mapping[str, Any]) -> Outcome:
    output, plot, resources = (
        Output.pick(given).output,
        Products.pick(given).plot,
        Resources.pick(given),
    )
    assert output
    path = options.argument_path("model", given["model"])
    targets = {"--output": (output, outputs.COORDINATES), "--plot": (plot, outputs.PLOTS)}
    outputs.check_targets(targets, [path, *common.input_paths(given)])
    model = read_model(path)
    missing = Settings.pick(given).missing if "missing" in given else None
    if missing == "median" != model.settings.missing:
        raise InputError(
            "The model has no medians. Fit it with --missing median, or use --missing drop."
        )
    table, places = common.read_input(given, model.columns)
    rows, dims = table.features.shape[0], model.state["coordinates"].shape[1]
    room = process_room(resources, held=16.0 * rows * dims)
    costs = {
        "transform": Cost(
            placing_memory(model.chunks.shape, model.settings) + 400 * min(rows, 2**18), 0, 0
        )
    }
    if shortage := room.shortage(costs):
        raise InputError(f"{shortage}.")
    workers = room.workers(costs, resources.workers or allowed_cores())["transform"]
    with progress.on_stderr() as bars:
        coordinates = model.transform(table.features, places, workers, missing, bars)
    writers: dict[Any, outputs.Writer] = {
        output: lambda draft: outputs.write_coordinates(draft, coordinates, table.carried, {})
    }
    if plot:
        from isodask.reports.plots import save_plot

        title = f"new rows, placed by {model.settings.method}"
        writers[plot] = partial(save_plot, [common.picture_of(table, title, coordinates)])
    outputs.write_all(writers, common.input_paths(given))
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
