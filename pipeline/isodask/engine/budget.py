"""The cores and memory that a run may use."""

import ctypes
import functools
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from isodask_stages.errors import InputError, opt

_CGROUP = Path("/sys/fs/cgroup")

#: For a group, in version 2 and in version 1.
_LIMIT_FILES = (
    "{}/memory.max",
    "{}/memory.high",
    "memory/{}/memory.limit_in_bytes",
    "memory/{}/memory.soft_limit_in_bytes",
)


def show_size(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB", "TB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} PB"


@dataclass(frozen=True)
class Budget:
    """What a job may take for needs that only the data reveals."""

    #: The memory of one task.
    size: float
    #: The disk for blocks that only save time.
    optional_disk: float = 0
    #: For a task that runs alone, and whose result is the same on any number.
    threads: int = 1

    def reserve(self, need: float, purpose: str, remedy: str) -> None:
        if need > self.size:
            raise InputError(
                f"{purpose} needs about {show_size(need)} of memory, and {show_size(self.size)} "
                f"is left for it. Raise {opt.memory}, or {remedy}."
            )

    def release_freed_memory(self) -> None:
        """glibc keeps what each thread has freed, to reuse it. A tight budget cannot spare that."""
        if sys.platform == "linux" and resident_memory() > self.size / 4:
            with suppress(AttributeError):  # Other C libraries have no such function.
                ctypes.CDLL(None).malloc_trim(0)


def allowed_cores() -> int:
    from dask.system import CPU_COUNT  # It follows the affinity mask and the container's quota.

    return int(CPU_COUNT)


def allowed_memory(cgroup: Path = _CGROUP, membership: Path = Path("/proc/self/cgroup")) -> int:
    """The machine's memory, or the lowest limit on this process, its control group, or a parent
    of that. `distributed.system` knows only the root group, and takes long to import."""
    import psutil

    limits = [psutil.virtual_memory().total, *_rlimits()]
    for file in _limit_files(cgroup, membership):
        with suppress(OSError, ValueError):  # No limit reads as "max".
            limits += filter(None, [int(file.read_text())])
    return int(min(limits))


@functools.cache
def _limit_files(cgroup: Path, membership: Path) -> list[Path]:
    groups = [Path("/")]
    with suppress(OSError):
        groups += [Path(line.split(":", 2)[2]) for line in membership.read_text().splitlines()]
    folders = set(groups)
    for group in groups:
        folders.update(group.parents)
    files = []
    for folder in folders:
        files += [cgroup / pattern.format(folder.relative_to("/")) for pattern in _LIMIT_FILES]
    return list(filter(os.path.exists, files))


def _rlimits() -> Iterator[int]:
    """A limit on addresses also counts those that are mapped and take no memory."""
    import psutil

    if not hasattr(psutil, "RLIMIT_RSS"):
        return
    process = psutil.Process()
    used = process.memory_info()
    counted = {psutil.RLIMIT_RSS: used.rss, psutil.RLIMIT_AS: used.vms}
    for kind, size in (counted | {psutil.RLIMIT_DATA: used.data}).items():
        limit = process.rlimit(kind)[0]
        if limit > 0:  # No limit reads as -1.
            yield limit - max(0, size - used.rss)


def resident_memory() -> int:
    import psutil

    return int(psutil.Process(os.getpid()).memory_info().rss)
