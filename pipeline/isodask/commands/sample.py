"""`isodask sample`."""

from collections.abc import Mapping
from typing import Any

from isodask import outputs, samples
from isodask.commands import Outcome
from isodask.settings import Output, Sampling, Settings


def run(given: Mapping[str, Any]) -> Outcome:
    output, name = Output.pick(given).output, given["name"].lower()
    assert output
    outputs.check_targets({"--output": (output, outputs.COORDINATES)}, [])
    rows, names, classes = samples.sample(name, Sampling.pick(given), Settings.pick(given).seed)
    outputs.write_all({output: lambda path: samples.write_sample(path, rows, names, classes)})
    summary = {"name": name, "rows": len(rows), "features": len(names), "outputs": [str(output)]}
    label = "" if output.suffix.lower() in (".npy", ".zarr") else ", and the column 'class'"
    return Outcome(summary, [f"Wrote {output}: {len(rows):,} rows, {len(names)} features{label}"])
