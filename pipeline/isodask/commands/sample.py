"""`isodask sample`."""

from collections.abc import Mapping
from typing import Any

from isodask.commands import Outcome, samples
from isodask.outputs.files import check_targets, write_all
from isodask.outputs.formats import TABLES
from isodask.settings.groups import Output, Sampling, Settings
from isodask_stages.errors import opt


def run(given: Mapping[str, Any]) -> Outcome:
    output = Output.pick(given).output
    name = given["name"].lower()
    assert output
    check_targets({opt.output: (output, TABLES)}, [])
    rows, names, classes = samples.sample(name, Sampling.pick(given), Settings.pick(given).seed)
    write_all({output: lambda path: samples.write_sample(path, rows, names, classes)})
    summary = {"name": name, "rows": len(rows), "features": len(names), "outputs": [str(output)]}
    if output.suffix.lower() in (".npy", ".zarr"):
        label = ""
    else:
        label = ", and the column 'class'"
    return Outcome(summary, [f"Wrote {output}: {len(rows):,} rows, {len(names)} features{label}"])
