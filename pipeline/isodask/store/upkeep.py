"""Listing, verifying and pruning a store."""

import math
import re
import time
from collections import defaultdict
from operator import itemgetter
from typing import Any, NamedTuple

from isodask.store.blocks import read_group
from isodask.store.catalog import JOBS, STEP_NAME, Store
from isodask.store.file_info import FileInfo

# Only files with these names are ever removed.
_OURS = re.compile(
    rf"({STEP_NAME})/(?:(?:\d+/(?:\w+/)?)?zarr\.json|\d+/\w+/c(?:/0)*)(\.[0-9a-f]{{8}}\.partial)?"
)
_OF_A_JOB = re.compile(rf"(jobs/[0-9a-f]{{16}}\.job/)({STEP_NAME}|zarr\.json|\.gitignore)")


class StepFiles(NamedTuple):
    """One step in a store."""

    name: str
    files: dict[str, FileInfo]
    #: When it was last used. Infinite if the store does not say, so that it never counts as old.
    used: float

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.files.values())

    def marked(self) -> set[int]:
        marks = (re.fullmatch(r"[^/]+/(\d+)/zarr\.json", name) for name in self.files)
        return {int(mark[1]) for mark in marks if mark}


def stored_steps(store: Store, folder: str = "") -> list[StepFiles]:
    """The least recently used first."""
    by_step: dict[str, dict[str, FileInfo]] = defaultdict(dict)
    for name, entry in store.files.listing(folder).items():
        match = _OURS.fullmatch(name)
        if match:
            by_step[match[1]][name] = entry
    steps = (
        StepFiles(name, files, _last_use(store, name, files)) for name, files in by_step.items()
    )
    return sorted(steps, key=lambda step: step.used)


def _last_use(store: Store, name: str, files: dict[str, FileInfo]) -> float:
    times = [entry.modified for entry in files.values()]
    record = f"{name}/zarr.json"
    if record in files:
        times.append(store.files.modified(record, files[record]))
    return max((when for when in times if not math.isnan(when)), default=math.inf)


def _show_time(when: float) -> str:
    if math.isinf(when):
        return "unknown"
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(when))


def _job_files(store: Store) -> dict[str, dict[str, FileInfo]]:
    """By each job's folder: its record, and a file named for each of its steps."""
    found: dict[str, dict[str, FileInfo]] = defaultdict(dict)
    for name, entry in store.files.listing(JOBS).items():
        match = _OF_A_JOB.fullmatch(name)
        if match:
            found[match[1]][match[2]] = entry
    return found


def describe_jobs(store: Store, steps: list[StepFiles]) -> list[dict[str, Any]]:
    """The least recently run first. A step that jobs share counts in the size of each."""
    jobs = []
    sizes = {step.name: step.size for step in steps}
    for folder, files in _job_files(store).items():
        own = sorted(files.keys() & sizes)
        about = read_group(store.files, folder)
        if own and about:
            used = _last_use(store, folder[:-1], {folder + name: files[name] for name in files})
            stored = {"bytes": sum(sizes[name] for name in own), "steps": own}
            jobs.append((used, about | stored | {"last_used": _show_time(used)}))
    return [job for _, job in sorted(jobs, key=itemgetter(0))]


def _forget_jobs(store: Store) -> None:
    """Remove the records of jobs that have no step left. A running job may have none yet."""
    if all(started is None for _, started in store.leases()):
        left = set(store.step_names())
        for folder, files in _job_files(store).items():
            if left.isdisjoint(files):
                for name in files:
                    store.files.remove(folder + name, within=JOBS)


def describe_steps(store: Store, steps: list[StepFiles]) -> list[dict[str, Any]]:
    described = []
    for step in steps:
        record = store.record(step.name) or {}
        described.append(
            {
                "step": step.name,
                "task": record.get("task"),
                "blocks": record.get("blocks"),
                "blocks_stored": len(step.marked()),
                "bytes": step.size,
                "last_used": _show_time(step.used),
            }
        )
    return described


def verify(store: Store) -> tuple[int, list[str]]:
    """Read every block. Returns their number, and those that failed, now unmarked."""
    checked, damaged = 0, []
    for step in stored_steps(store):
        marked = step.marked()
        sound = store.discard_damaged(step.name, max(marked, default=-1) + 1)
        checked += len(marked)
        damaged += [f"{step.name}/{block}" for block in sorted(marked - sound)]
    return checked, damaged


def prune(store: Store, max_age: float | None, max_size: int | None) -> dict[str, int]:
    """Remove leftovers, steps unused for too long, and then the oldest while over the size."""
    for folder, started in list(store.leases()):
        if started is None:
            store.release(folder)
    steps = stored_steps(store)
    size = before = sum(step.size for step in steps)
    removed = in_use = 0
    for step in steps:
        old = max_age is not None and time.time() - step.used >= max_age
        whole = old or (max_size is not None and size > max_size)
        doomed = [name for name in step.files if whole or name.endswith(".partial")]
        if doomed and _in_use(store, step.name):
            in_use += 1
            continue
        store.remove(doomed)
        size -= sum(step.files[name].size for name in doomed)
        removed += whole
    _forget_jobs(store)
    return {"removed": removed, "in_use": in_use, "freed_bytes": before - size, "bytes": size}


def _in_use(store: Store, name: str) -> bool:
    """A running job has rewritten the record of every step that it uses."""
    for _, started in store.leases():
        if started is None:
            continue
        for step in stored_steps(store, name):
            if step.used >= started or math.isnan(started):
                return True
    return False
