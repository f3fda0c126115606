"""The cores and memory that a run may use."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from isodask_stages.errors import InputError

_CGROUP = Path("/sys/fs/cgroup")


def show_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} PB"


@dataclass(frozen=True)
class Budget:
    """The memory that one task may take, for needs that only the data reveals."""

    size: float

    def reserve(self, need: float, purpose: str, remedy: str) -> None:
        if need > self.size:
            raise InputError(
                f"{purpose} needs about {show_size(need)} of memory, and {show_size(self.size)} "
                f"is left for it. Raise --memory, or {remedy}."
            )


def allowed_cores() -> int:
    from dask.system import CPU_COUNT  # It follows the affinity mask and the container's quota.

    return int(CPU_COUNT)


def allowed_memory(cgroup: Path = _CGROUP, membership: Path = Path("/proc/self/cgroup")) -> int:
    """The machine's memory, or the lowest limit on this process's control group and its parents."""
    import psutil

    limits, groups = [psutil.virtual_memory().total], [Path("/")]
    with suppress(OSError):
        groups += [Path(line.split(":", 2)[2]) for line in membership.read_text().splitlines()]
    for group in {folder.relative_to("/") for own in groups for folder in (own, *own.parents)}:
        for file in (
            cgroup / group / "memory.max",
            cgroup / "memory" / group / "memory.limit_in_bytes",
        ):
            with suppress(OSError, ValueError):  # No limit reads as "max".
                limits.append(int(file.read_text()))
    return int(min(limits))


def resident_memory() -> int:
    import psutil

    return int(psutil.Process(os.getpid()).memory_info().rss)
