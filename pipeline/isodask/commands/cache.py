"""`isodask cache list`, `verify` and `prune`."""

from collections.abc import Mapping
from typing import Any

from isodask.commands import Outcome, text
from isodask.engine.budget import show_size
from isodask.settings.groups import Pruning, Resources
from isodask.store import upkeep
from isodask.store.catalog import Store
from isodask.store.files import files_at
from isodask_stages.errors import InputError, opt, suggestion


def run(given: Mapping[str, Any]) -> Outcome:
    action, pruning = given["action"], Pruning.pick(given)
    if action not in (actions := ("list", "verify", "prune")):
        raise InputError(
            f"`isodask cache` can {', '.join(actions)}, not "
            f"{action!r}.{suggestion(action, actions)}"
        )
    if action != "prune" and pruning != Pruning():
        raise InputError(f"{opt.older_than} and {opt.max_size} belong to `isodask cache prune`.")
    store = Store(files_at(Resources.pick(given).store))
    root = store.files.root
    if not store.exists() and not store.step_names():
        return Outcome({"store": root, "steps": [], "bytes": 0}, [f"There is no store at {root}."])
    if action == "list":
        steps = upkeep.describe(store)
        size = sum(step["bytes"] for step in steps)
        rows = [
            (
                s["step"],
                s["task"],
                f"{s['blocks_stored']}/{s['blocks']}",
                show_size(s["bytes"]),
                s["last_used"],
            )
            for s in steps
        ]
        lines = text.aligned(("step", "task", "blocks", "size", "last used"), rows)
        total = f"The store {root} holds {show_size(size)} in {len(steps)} steps"
        return Outcome({"store": root, "steps": steps, "bytes": size}, [*lines, total])
    if action == "verify":
        checked, damaged = upkeep.verify(store)
        verdict = (
            f"{len(damaged)} damaged, which the next run recomputes" if damaged else "all are sound"
        )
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
