"""Numbers that change when a stage's output does, kept with the versions that made them.

After raising a stage's version, run this file to record them anew.
"""

import json
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

sys.path.append(str(Path(__file__).parent.parent))

from isodask.store.blocks import StepResult
from isodask.store.catalog import Store
from isodask.store.files import LocalFiles
from support import classed, noisy_roll, summary_of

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
    "evaluate": "table.npy --method sle --evaluate --folds 2",
}
#: An eigensolver's working vectors follow the processor's rounding. Its results do not.
_WORKING = {
    "plan_passes",
    "start",
    "multiply",
    "improve",
    "judge_landmarks",
    "solve_pca",
    "solve_lda",
    "first_axes",
    "scatter",
    "find_origin",
    "add_up",
    "find_holders",
}


def _numbers(value):
    """A summary that ignores signs, and that rounding moves only a little."""
    if isinstance(value, dict):
        return [number for name in sorted(value) for number in _numbers(value[name])]
    if value is None or isinstance(value, str):
        return []
    sizes = np.abs(np.nan_to_num(np.ravel(value).astype(float)))
    return [len(sizes), float(f"{sizes @ (1.5 + np.cos(np.arange(len(sizes)))):.6g}")]


def measure(job):
    """For each stage: its outputs' numbers by task, and the versions of it and of its sources."""
    rows, labels = classed(120)
    np.save("roll.npy", noisy_roll(900)[0])
    np.save("table.npy", rows)
    np.save("counts.npy", np.exp(rows).round())
    np.save("labels.npy", labels)
    options = JOBS[job].split() + ["--labels", "labels.npy"] * ("table" in JOBS[job])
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
        if record["task"] in _WORKING or (job == "evaluate") != (record["stage"] == "evaluate"):
            continue
        stage = stages.setdefault(record["stage"], {"versions": [], "tasks": {}})
        stage["versions"] = sorted({*stage["versions"], *versions(name)})
        result = StepResult(store.files, name, record["blocks"], "")
        found = np.sum([_numbers(result.read(block)) for block in range(result.blocks)], axis=0)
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
