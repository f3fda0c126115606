"""A store as a whole: its format version, its steps, and the jobs that are using it."""

import os
import re
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isodask.store.blocks import check_block, digest, read_group, write_group
from isodask.store.files import Files
from isodask_stages.errors import InputError, RunError, opt

FORMAT = 1
STEP_NAME = r"[a-z]+-[0-9a-f]{32}"

#: Folders that all jobs share. They stay when empty, as another job may be about to use them.
_RUNS, JOBS = "runs", "jobs"

_IGNORE_HEADER = b"# An isodask store\n"
#: In seconds. A job on another host is taken for dead once it has missed ten.
_HEARTBEAT = 60


def _step_names(names: Iterable[str]) -> list[str]:
    return sorted(name for name in names if re.fullmatch(STEP_NAME, name))


@dataclass(frozen=True)
class Store:
    """The steps of any number of jobs, in a folder or at a URL."""

    files: Files
    #: The folder in which the steps that are used get listed as one job's.
    job: str | None = None

    def exists(self) -> bool:
        """Whether a store of this format is here. Other Zarr data, of any version, is refused."""
        # Listed first: another job may write the store's own zarr.json between the two.
        present = set(self.files.children())
        root = read_group(self.files, "")
        if root is not None and root.get("format") != FORMAT:
            raise InputError(
                f"The store {self.files.root} has format {root.get('format')}, and this isodask "
                f"reads format {FORMAT}. Upgrade isodask, or give another {opt.store}."
            )
        foreign = root is None and "zarr.json" in present and not _step_names(present)
        if foreign or present & {".zarray", ".zgroup", ".zattrs"}:
            raise InputError(
                f"{self.files.root} holds other Zarr data. Give {opt.store} a folder of its own."
            )
        return root is not None

    def create(self) -> None:
        if self.exists():
            return
        # In a folder that holds the user's files too, git must ignore only ours.
        shared = b"/.gitignore\n/zarr.json\n/runs/*.run/\n/*-" + b"[0-9a-f]" * 32 + b"/\n"
        present = self.files.children()
        if ".gitignore" not in present:
            self.files.write(".gitignore", _IGNORE_HEADER, shared if present else b"*\n")
        write_group(self.files, "", {"format": FORMAT})

    def step_names(self) -> list[str]:
        return _step_names(self.files.children())

    def record(self, name: str) -> dict[str, Any] | None:
        return read_group(self.files, f"{name}/")

    def records_of(self, stage: str) -> Iterator[dict[str, Any]]:
        """Those of all the stage's steps."""
        for name in self.step_names():
            if name.startswith(f"{stage}-"):
                record = self.record(name)
                if record:
                    yield record

    def use(self, name: str, record: Mapping[str, Any]) -> None:
        """Write a step's record. Its time tells `prune` when the step was last used."""
        self.files.restrict(name)
        write_group(self.files, f"{name}/", record)
        if self.job:
            self.files.write(self.job + name, b"used\n")

    def for_job(self, about: Mapping[str, Any]) -> "Store":
        """Record a job for `cache list`. Returns a store that lists each used step as the job's."""
        folder = f"{JOBS}/{digest(about)[:16]}.job/"
        self.files.restrict(folder)
        self.files.write(f"{folder}.gitignore", b"*\n")
        write_group(self.files, folder, about)
        return replace(self, job=folder)

    def sound_blocks(self, name: str, blocks: int) -> dict[int, str]:
        """The digest of each block of a step that is complete and undamaged."""
        listing = self.files.listing(name)
        found = (check_block(self.files, f"{name}/{i}/", listing) for i in range(blocks))
        return {block: content for block, content in enumerate(found) if content}

    def discard_damaged(self, name: str, blocks: int) -> set[int]:
        """Read a step's blocks in full, and unmark the unsound. Returns the sound ones."""
        listing = self.files.listing(name)
        sound = set()
        for block in range(blocks):
            if check_block(self.files, f"{name}/{block}/", listing, thorough=True):
                sound.add(block)
            elif f"{name}/{block}/zarr.json" in listing:
                self.files.remove(f"{name}/{block}/zarr.json")
        return sound

    def drop_blocks(self, name: str) -> None:
        """Remove all of a step but its record, and what another job is just writing."""
        files = self.files.listing(name).keys() - {f"{name}/zarr.json"}
        self.remove(file for file in files if not file.endswith(".partial"))

    def remove(self, files: Iterable[str]) -> None:
        """Some files of steps. The blocks' marks go first, so that an interruption leaves no block
        that claims to be complete."""
        for name in sorted(files, key=lambda name: name.count("/") != 2):
            self.files.remove(name)

    def size(self, name: str = "") -> int:
        """Of one step, or of all."""
        listing = self.files.listing(name).items()
        return sum(entry.size for file, entry in listing if re.match(f"{STEP_NAME}/", file))

    @contextmanager
    def lease(self) -> Iterator[str]:
        """Tell `prune` that a job is running. Yields the name of a file that only it has."""
        self.create()
        folder = f"{_RUNS}/{secrets.token_hex(8)}.run/"
        stop = threading.Event()
        owner = {"host": socket.gethostname(), "pid": os.getpid(), "pids_of": _pid_namespace()}
        write_group(self.files, folder, owner)

        def beat() -> None:
            while not stop.wait(_HEARTBEAT):
                with suppress(RunError):  # The job's own writes will report a failing store.
                    self.files.write(f"{folder}heartbeat", b"")

        threading.Thread(target=beat, daemon=True).start()
        try:
            yield f"{folder}zarr.json"
        finally:
            stop.set()
            with suppress(RunError):
                self.release(folder)

    def release(self, folder: str) -> None:
        for name in ("heartbeat", "zarr.json"):
            self.files.remove(folder + name, within=_RUNS)

    def leases(self) -> Iterator[tuple[str, float | None]]:
        """Each lease's folder, and when its job started: None if the job has died, and NaN
        if the store keeps no times."""
        import psutil

        listing = self.files.listing(_RUNS)
        for name, entry in listing.items():
            match = re.fullmatch(r"(runs/[0-9a-f]{16}\.run/)zarr\.json", name)
            if match:
                owner = read_group(self.files, match[1]) or {}
                if owner.get("pids_of") and owner["pids_of"] == _pid_namespace():
                    dead = not psutil.pid_exists(owner["pid"])
                else:
                    beat = name
                    if f"{match[1]}heartbeat" in listing:
                        beat = f"{match[1]}heartbeat"
                    dead = time.time() - self.files.modified(beat, listing[beat]) >= 10 * _HEARTBEAT
                yield match[1], None if dead else self.files.modified(name, entry)


def _pid_namespace() -> str | None:
    """Names the processes among which a pid means something. Containers may share a host name."""
    if sys.platform != "linux":
        import psutil

        # Two laptops may share a name, but hardly the minute in which they were started.
        return f"{socket.gethostname()} {psutil.boot_time() // 60:.0f}"
    with suppress(OSError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    return None
