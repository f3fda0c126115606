"""The files of a store that lasts for one fit.

On disk they are packed into a few temporary files that have no name. So nobody else can open
them, and the system frees them when the process ends, even if it is killed.
"""

import itertools
import shutil
import tempfile
import threading
from typing import Any, NamedTuple

import numpy as np

from isodask.store.file_info import FileInfo
from isodask_stages.arrays import Array
from isodask_stages.errors import RunError, opt

#: Enough that threads seldom wait for each other.
_PACKS = 32
#: A file up to this size stays in memory in any case.
_SMALL = 4096
_SPARE_MEMORY = 100e6


class _Pack:
    def __init__(self, folder: str) -> None:
        self.file: Any = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.lock = threading.Lock()


class _Packed(NamedTuple):
    pack: _Pack
    offset: int
    size: int


class TemporaryFiles:
    def __init__(self, folder: str | None) -> None:
        """With no folder, all is kept in memory."""
        self.root, self._folder = f"in {folder or 'memory'}", folder
        self._files: dict[str, Array | _Packed] = {}
        self._packs = [_Pack(folder) for _ in range(_PACKS)] if folder else []
        self._turns = itertools.cycle(self._packs)

    def close(self) -> None:
        for pack in self._packs:
            pack.file.raw.close()  # Nothing is left to flush, unless the disk is full.

    def read(self, name: str) -> Array | None:
        if not isinstance(found := self._files.get(name), _Packed):
            return found
        data = np.empty(found.size, np.uint8)
        with found.pack.lock:
            found.pack.file.seek(found.offset)
            found.pack.file.readinto(data.data)
        return data

    def write(self, name: str, *parts: Any) -> None:
        size = sum(map(len, parts))
        if not self._packs or size <= _SMALL:
            self._files[name] = np.frombuffer(b"".join(parts), np.uint8)
            return
        pack = next(self._turns)
        try:
            with pack.lock:
                offset = pack.file.seek(0, 2)
                pack.file.writelines(parts)
                pack.file.flush()
        except OSError as error:
            raise RunError(
                f"Cannot write temporary files {self.root}: {error.strerror}. Make room, or give "
                f"a {opt.store}."
            ) from error
        self._files[name] = _Packed(pack, offset, size)

    def listing(self, folder: str = "") -> dict[str, FileInfo]:
        files = self._files.copy().items()
        return {name: FileInfo(file.size, 0) for name, file in files if name.startswith(folder)}

    def children(self) -> list[str]:
        return list({name.partition("/")[0] for name in self._files.copy()})

    def remove(self, name: str) -> None:
        self._files.pop(name, None)

    def free(self) -> float:
        return shutil.disk_usage(self._folder).free if self._folder else float("inf")

    def spare(self) -> float:
        """In memory, a little."""
        return self.free() if self._folder else _SPARE_MEMORY
