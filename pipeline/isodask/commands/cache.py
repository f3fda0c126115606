"""`isodask cache list`, `verify` and `prune`."""

from collections.abc import Mapping
from typing import Any

from isodask.commands import Outcome, text
from isodask.engine.budget import show_size
from isodask.settings.groups import Pruning, Resources
from isodask.store import upkeep
from isodask.store.catalog import Store
from isodask.store.files import files_at
from isodask_stages.errors import InputError, as_flag, opt, suggestion


def run(given: Mapping[str, Any]) -> Outcome:
    action = given["action"]
    pruning = Pruning.pick(given)
    actions = "list", "verify", "prune"
    if action not in actions:
        raise InputError(
            f"`isodask cache` can {', '.join(actions)}, not "
            f"{action!r}.{suggestion(action, actions)}"
        )
    if action != "prune" and pruning != Pruning():
        raise InputError(f"{opt.older_than} and {opt.max_size} belong to `isodask cache prune`.")
    store = Store(files_at(Resources.pick(given).store))
    root = store.files.root
    if not store.exists() and not store.step_names():
        return Outcome(
            {"store": root, "jobs": [], "steps": [], "bytes": 0}, [f"There is no store at {root}."]
        )
    if action == "list":
        return _list(store)
    if action == "verify":
        checked, damaged = upkeep.verify(store)
        if damaged:
            verdict = f"{len(damaged)} damaged, which the next run recomputes"
        else:
            verdict = "all are sound"
        lines = [
            *(f"Damaged: {block}" for block in damaged),
            f"Checked {checked} blocks: {verdict}",
        ]
        return Outcome(
            {"store": root, "blocks": checked, "damaged": damaged}, lines, int(bool(damaged))
        )
    result = upkeep.prune(store, pruning.older_than, pruning.max_size)
    lines = [
        f"Removed {result['removed']} steps and freed {show_size(result['freed_bytes'])}; the "
        f"store holds {show_size(result['bytes'])}"
    ]
    if result["in_use"]:
        lines.append(f"Kept {result['in_use']} steps that a running job may be using")
    if pruning == Pruning():
        lines.append("To remove finished steps, give --older-than 30d or --max-size 10GB")
    return Outcome({"store": root, **result}, lines)


def _step_cells(step: Mapping[str, Any]) -> list[str]:
    blocks = f"{step['blocks_stored']}/{step['blocks']}"
    return [step["step"], step["task"], blocks, show_size(step["bytes"]), step["last_used"]]


def _job_cells(job: Mapping[str, Any]) -> list[str]:
    read = f"{job['input']} ({job['rows']:,} × {job['features']:,})"
    flags = " ".join(as_flag(name, str(value)) for name, value in job["settings"].items())
    return [read, job["command"], job["method"], flags, show_size(job["bytes"]), job["last_used"]]


def _list(store: Store) -> Outcome:
    stored = upkeep.stored_steps(store)
    root = store.files.root
    steps = upkeep.describe_steps(store, stored)
    jobs = upkeep.describe_jobs(store, stored)
    size = sum(step["bytes"] for step in steps)
    step_rows = list(map(_step_cells, steps))
    job_rows = list(map(_job_cells, jobs))
    lines = text.aligned(("step", "task", "blocks", "size", "last used"), step_rows)
    if jobs:
        header = "input", "command", "method", "settings", "size", "last used"
        lines += [
            "Jobs, each with the size of all its steps, shared or not:",
            *text.aligned(header, job_rows),
        ]
    lines.append(f"The store {root} holds {show_size(size)} in {len(steps)} steps")
    return Outcome({"store": root, "jobs": jobs, "steps": steps, "bytes": size}, lines)
