"""The files of a store that lasts for one fit.

Those that do not stay in memory are packed into a few temporary files that have no name. So nobody
else can open them, and the system frees them when the process ends, even if it is killed.
"""

import itertools
import os
import shutil
import sys
import tempfile
import threading
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isodask.store.file_info import FileInfo
from isodask_stages.arrays import Array
from isodask_stages.errors import RunError, opt

#: Enough that threads seldom wait for each other.
_PACKS = 32
#: A file up to this size stays in memory in any case.
_SMALL = 4096


def disk_folder() -> str:
    """The first usual place for temporary files that is not itself memory."""
    if sys.platform != "linux":  # It is on a disk. Asking a lost network drive could take long.
        return tempfile.gettempdir()
    import psutil

    mounts = {Path(m.mountpoint): m.fstype for m in psutil.disk_partitions(all=True)}
    for folder in map(Path, (tempfile.gettempdir(), "/var/tmp", os.path.expanduser("~"))):
        kinds = [
            mounts[place]
            for place in (folder.resolve(), *folder.resolve().parents)
            if place in mounts
        ]
        if os.access(folder, os.W_OK) and kinds[:1] not in (["tmpfs"], ["ramfs"]):
            return str(folder)
    return os.getcwd()


class _Pack:
    def __init__(self, folder: str) -> None:
        self.file: Any = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.lock = threading.Lock()
        self.size = 0


class _Packed(NamedTuple):
    pack: _Pack
    offset: int
    size: int


class TemporaryFiles:
    def __init__(self, in_memory: float = 0) -> None:
        """The first files stay in memory, up to this many bytes in all."""
        self._memory_left = in_memory
        self._lock = threading.Lock()
        #: By their top folder, and then by their whole name.
        self._files: dict[str, dict[str, Array | _Packed]] = {}
        self._packs: list[_Pack] = []
        self._turns = itertools.count()
        #: The places of removed files, which later ones take.
        self._holes: list[_Packed] = []

    @cached_property
    def _folder(self) -> str:
        return disk_folder()

    @property
    def root(self) -> str:
        return self._folder

    def close(self) -> None:
        for pack in self._packs:
            pack.file.raw.close()  # Nothing is left to flush, unless the disk is full.

    def _beside(self, name: str) -> dict[str, Array | _Packed]:
        return self._files.setdefault(name.partition("/")[0], {})

    def _place_for(self, size: int) -> _Packed | None:
        """None if the file stays in memory."""
        with self._lock:
            if size <= max(_SMALL, self._memory_left):
                self._memory_left -= size
                return None
            fitting = [hole for hole in self._holes if hole.size >= size]
            if fitting:
                hole = min(fitting, key=lambda hole: hole.size)
                self._holes.remove(hole)
                if hole.size - size > _SMALL:
                    self._holes.append(_Packed(hole.pack, hole.offset + size, hole.size - size))
                return hole._replace(size=size)
            if len(self._packs) < _PACKS:
                self._packs.append(_Pack(self._folder))
            pack = self._packs[next(self._turns) % len(self._packs)]
            pack.size += size
            return _Packed(pack, pack.size - size, size)

    def read(self, name: str) -> Array | None:
        found = self._beside(name).get(name)
        if not isinstance(found, _Packed):
            return found
        data = np.empty(found.size, np.uint8)
        with found.pack.lock:
            found.pack.file.seek(found.offset)
            found.pack.file.readinto(data.data)
        return data

    def write(self, name: str, *parts: Any) -> None:
        size = sum(map(len, parts))
        try:
            place = self._place_for(size)
            if place is None:
                self._beside(name)[name] = np.frombuffer(b"".join(parts), np.uint8)
                return
            with place.pack.lock:
                place.pack.file.seek(place.offset)
                place.pack.file.writelines(parts)
                place.pack.file.flush()
        except OSError as error:
            raise RunError(
                f"Cannot write temporary files in {self.root}: {error.strerror}. Make room, or "
                f"set TMPDIR to another folder. A fit that has no {opt.store} can be given one."
            ) from error
        self._beside(name)[name] = place

    def listing(self, folder: str = "") -> dict[str, FileInfo]:
        if folder:
            tops = [self._beside(folder)]
        else:
            tops = list(self._files.values())
        found = {}
        for top in tops:
            for name, file in top.copy().items():
                if name.startswith(folder):
                    found[name] = FileInfo(file.size, 0)
        return found

    def modified(self, name: str, listed: FileInfo) -> float:
        return listed.modified

    def restrict(self, folder: str) -> None:
        """Nobody else can open them."""

    def children(self) -> list[str]:
        return [top for top, files in self._files.copy().items() if files]

    def remove(self, name: str, within: str = "") -> None:
        removed = self._beside(name).pop(name, None)
        with self._lock:
            if isinstance(removed, _Packed):
                self._holes.append(removed)
            elif removed is not None:
                self._memory_left += removed.size

    def free(self) -> float:
        return max(0, self._memory_left) + self.spare()

    def spare(self) -> float:
        if not os.access(self._folder, os.W_OK):
            return 0
        return shutil.disk_usage(self._folder).free
