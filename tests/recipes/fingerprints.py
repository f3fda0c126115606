"""Numbers that change when a stage's output does, kept with the versions that made them.

After raising a stage's version, run this file to record them anew.
"""

import json
import sys
import tempfile
from contextlib import chdir, nullcontext
from pathlib import Path

import numpy as np

from isodask.store.blocks import StoredBlock

sys.path.append(str(Path(__file__).parent.parent))

from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from support import as_if_large, classed, noisy_roll, summary_of

RECORD = Path(__file__).with_suffix(".json")
JOBS = {
    "snn-isomap": "roll.npy --method snn-isomap",
    "landmarks": "roll.npy --landmarks 60",
    "mds": "table.npy --method mds --metric manhattan --scale standard",
    "s-isomap": "table.npy --method s-isomap --report report.html",
    "pca": "table.npy --method pca --missing median",
    "components": "counts.npy --normalize counts --pca 3 --method mds",
    "lda": "table.npy --method lda",
    "slle": "table.npy --method slle --alpha 0.01",
    "le": "table.npy --method le --metric cosine",
    "ltsa": "table.npy --method ltsa",
    "hlle": "table.npy --method hlle",
    "mlle": "table.npy --method mlle",
    "diffusion": "table.npy --method diffusion",
    "tsne": "table.npy --method tsne",
    "stress-mds": "table.npy --method stress-mds --metric manhattan --starts 1",
    "nmds": "table.npy --method nmds --starts 1 --landmarks 60",
    "clr": "counts.npy --method pca --normalize clr",
    "evaluate": "table.npy --method sle --evaluate --folds 2",
}
#: These take the paths of large input. Only the first has a graph that is not contracted.
LARGE_JOBS = {
    "16 bits": "cube.npy -d 3",
    "contracted": "roll.npy",
    "indexed": "cube.npy --method le",
    "wide": "wide.npy --method lda",
    "iterated": "flat.npy --method pca -d 5",
}
JOBS |= LARGE_JOBS
#: An eigensolver's working vectors follow the processor's rounding. Its results and the number of
#: its steps do not. A descent's iterations do too, so the stress stage is held to its judged map.
#: Another library's layout is chaotic, and has that library's version in its key.
_WORKING = {
    "guess_axes",
    "plan_passes",
    "start",
    "multiply",
    "improve",
    "add_products",
    "judge_landmarks",
    "random_guess",
    "apply_scatter",
    "improve_axes",
    "add_axes",
    "sum_rows",
    "solve_pca",
    "solve_lda",
    "first_axes",
    "scatter",
    "find_origin",
    "add_up",
    "find_spread",
    "descend_in_memory",
    "ordinate",
    "join_bands",
    "turn_to_axes",
    "find_layout",
}


def _numbers(value):
    """A summary that ignores signs, and that rounding moves only a little."""
    if isinstance(value, dict):
        return [number for name in sorted(value) for number in _numbers(value[name])]
    if value is None or isinstance(value, str):
        return []
    sizes = np.abs(np.nan_to_num(np.ravel(value).astype(float), posinf=0, neginf=0))
    return [len(sizes), float(f"{sizes @ (1.5 + np.cos(np.arange(len(sizes)))):.6g}")]


def _write_inputs():
    """Rounded, because their last bits follow the processor, and so would the rows' hashes."""
    random, (rows, labels) = np.random.default_rng(0), classed(120)
    inputs = {
        "roll": noisy_roll(900)[0],
        "table": rows,
        "counts": np.exp(rows).round(),
        "cube": random.random((900, 5)) * np.linspace(1, 2, 5),
        "wide": random.normal(size=(120, 200)) + labels[:, None] * random.normal(size=200),
        "flat": random.normal(size=(300, 250)),
        "labels": labels,
    }
    for name, values in inputs.items():
        np.save(f"{name}.npy", values.round(6))


def measure(job):
    """For each stage: its outputs' numbers by task, and the versions of it and of its sources."""
    _write_inputs()
    options = JOBS[job].split()
    if options[0] in ("table.npy", "wide.npy"):
        options += ["--labels", "labels.npy"]
    with as_if_large(contracted=job != "16 bits") if job in LARGE_JOBS else nullcontext():
        summary_of("embed", *options, "-o", "out.npy", "--store", job)
    store = Store(LocalFiles(str(Path(job).resolve())))
    records = {name: store.record(name) for name in store.step_names()}

    def versions(name):
        own = {f"{records[name]['stage']} {records[name]['version']}"}
        return own.union(
            *(versions(key.split(":")[0]) for key in records[name]["parents"].values())
        )

    stages = {}
    for name, record in records.items():
        if (job == "evaluate") != (record["stage"] == "evaluate"):
            continue
        stage = stages.setdefault(record["stage"], {"versions": [], "tasks": {}})
        stage["versions"] = sorted({*stage["versions"], *versions(name)})
        found = np.ones(1)
        if record["task"] not in _WORKING:
            blocks = (StoredBlock(store.files, name, block) for block in range(record["blocks"]))
            found = np.sum(
                [_numbers({n: each[n] for n in each.names()}) for each in blocks], axis=0
            )
        known = stage["tasks"].get(record["task"], 0)
        stage["tasks"][record["task"]] = [float(f"{x:.6g}") for x in found + known]
    return stages


def differences(found, recorded):
    """The stages whose output changed though no version did, and those with new versions."""
    unversioned, outdated = [], []
    for name in sorted(found.keys() | recorded.keys()):
        new, old = found.get(name, {}), recorded.get(name, {})
        if new.get("versions") != old.get("versions"):
            outdated.append(name)
        elif new["tasks"].keys() != old["tasks"].keys() or not all(
            len(numbers) == len(old["tasks"][task])
            and np.allclose(numbers, old["tasks"][task], rtol=1e-4, atol=1e-9)
            for task, numbers in new["tasks"].items()
        ):
            unversioned.append(name)
    return unversioned, outdated


if __name__ == "__main__":
    before = json.loads(RECORD.read_text()) if RECORD.exists() else {}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        after = {job: measure(job) for job in JOBS}
    for job, stages in after.items():
        if changed := differences(stages, before.get(job, {}))[0]:
            sys.exit(f"The output of {changed} changed in the job {job}. Raise the version first.")
    lines = (f"{json.dumps(job)}: {json.dumps(after[job], sort_keys=True)}" for job in after)
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
