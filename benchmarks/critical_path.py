"""How much a job would gain on more cores, replayed from the times that its tasks recorded.

    python benchmarks/critical_path.py STORE [CORES ...]

The store must hold one job. Its steps run one after another, as they do, and each step's tasks go
to whichever core is free first. The replay knows nothing of a cluster's latency or bandwidth.
"""

import heapq
import json
import sys
from collections import Counter
from pathlib import Path


def task_seconds(store):
    """For each step: its task's name, and the seconds of each of its blocks."""
    for record in Path(store).glob("*-*/zarr.json"):
        marks = sorted(record.parent.glob("*/zarr.json"), key=lambda mark: int(mark.parent.name))
        seconds = [json.loads(mark.read_text())["attributes"]["seconds"] for mark in marks]
        yield json.loads(record.read_text())["attributes"]["isodask"]["task"], seconds


def finish(seconds, cores):
    free = [0.0] * cores
    for task in seconds:
        heapq.heapreplace(free, free[0] + task)
    return max(free)


def replay(store, cores, outside=0.0):
    """`outside` is the time that the client spends between and around the steps."""
    steps, path = list(task_seconds(store)), Counter({"the client": outside})
    for name, seconds in steps:
        path[name] += finish(seconds, cores)
    serial = outside + sum(sum(seconds) for _, seconds in steps)
    longest, name = max((max(seconds, default=0), name) for name, seconds in steps)
    parts = ", ".join(f"{name} {seconds:.1f}" for name, seconds in path.most_common(7))
    print(
        f"{cores} cores: {path.total():.1f} s against {serial:.0f} s on one, "
        f"{serial / path.total():.1f}x\n  {parts}\n  the longest task is {name}, {longest:.1f} s"
    )


if __name__ == "__main__":
    for count in map(int, sys.argv[2:] or [128]):
        replay(sys.argv[1], count)
