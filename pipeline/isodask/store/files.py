"""The few file operations that a store needs, on a local folder or through fsspec."""

import math
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from isodask.store.file_info import FileInfo, reporting
from isodask.store.temporary import TemporaryFiles
from isodask.windows import IS_WINDOWS, retry_while_in_use
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt

_FOLDER_TRIES = 10


@dataclass(frozen=True)
class LocalFiles:
    """A store's files in a local folder."""

    root: str
    #: The permissions that what is written may have.
    mode: int = 0o777

    def read(self, name: str) -> Array | None:
        """The file's bytes, or None. A copy: through a map, damage could arrive after the check."""
        with reporting("read", self.root, OSError), suppress(FileNotFoundError):
            return retry_while_in_use(np.fromfile, os.path.join(self.root, name), np.uint8)
        return None

    def write(self, name: str, *parts: Any) -> None:
        """The file appears whole or not at all."""
        path = os.path.join(self.root, name)
        partial = f"{path}.{secrets.token_hex(4)}.partial"
        with reporting("write to", self.root, OSError):
            try:
                with open(partial, "wb", opener=self._open) as file:
                    file.writelines(parts)
                retry_while_in_use(os.replace, partial, path)
            except OSError:
                with suppress(OSError):
                    os.unlink(partial)
                raise

    def _open(self, path: str, flags: int) -> int:
        return retry_while_in_use(self._create, path, flags)

    def _create(self, path: str, flags: int) -> int:
        """With its folders, which another job may remove for as long as they are empty."""
        for _ in range(_FOLDER_TRIES):
            with suppress(FileNotFoundError):
                return os.open(path, flags, self.mode & 0o666)
            with suppress(FileNotFoundError):
                self._make_folder(os.path.dirname(path))
        return os.open(path, flags, self.mode & 0o666)

    def _make_folder(self, path: str) -> None:
        """`os.makedirs` gives its mode only to the last folder."""
        if path != self.root and not os.path.isdir(os.path.dirname(path)):
            self._make_folder(os.path.dirname(path))
        os.makedirs(path, self.mode, exist_ok=True)

    def restrict(self, folder: str) -> None:
        """Take away what a folder allows beyond `mode`: its input may have been public before."""
        if IS_WINDOWS:  # A folder's rights are set when it is made, and no mode shows them.
            return
        with suppress(OSError):  # It may be absent, or another user's.
            top = Path(self.root, folder)
            if top.stat().st_mode & 0o777 & ~self.mode:
                for path in (*top.rglob("*"), top):
                    if not path.is_symlink():
                        path.chmod(path.stat().st_mode & (0o7000 | self.mode))

    def listing(self, folder: str = "") -> dict[str, FileInfo]:
        """Every file below a folder, by its name within the store. Links are not followed."""
        found = {}
        for entry in _files_below(os.path.join(self.root, folder)):
            with suppress(FileNotFoundError):
                status = entry.stat(follow_symlinks=False)
                name = entry.path[len(self.root) + 1 :].replace(os.sep, "/")
                found[name] = FileInfo(status.st_size, status.st_mtime)
        return found

    def modified(self, name: str, listed: FileInfo) -> float:
        return listed.modified

    def children(self) -> list[str]:
        with reporting("read", self.root, OSError):
            if not os.path.isdir(self.root):
                return []
            return os.listdir(self.root)

    def remove(self, name: str, within: str = "") -> None:
        """Remove a file, and the folders below `within` that this leaves empty."""
        with reporting("write to", self.root, OSError), suppress(FileNotFoundError):
            retry_while_in_use(os.unlink, os.path.join(self.root, name))
        with suppress(OSError):
            for folder in _folders_between(name, within):
                Path(self.root, folder).rmdir()

    def free(self) -> float:
        nearest = next(filter(os.path.exists, (Path(self.root), *Path(self.root).parents)))
        return shutil.disk_usage(nearest).free

    def spare(self) -> float:
        """The room for blocks that only save time."""
        return self.free()


@dataclass(frozen=True)
class RemoteFiles:
    """Each library has its own exceptions, so any of them counts as a failure of the store."""

    root: str

    def _at(self, name: str) -> tuple[Any, str]:
        import fsspec

        system, path = fsspec.core.url_to_fs(self.root, use_listings_cache=False)
        return system, f"{path.rstrip('/')}/{name}"

    def read(self, name: str) -> Array | None:
        system, path = self._at(name)
        with reporting("read", self.root, Exception), suppress(FileNotFoundError):
            return np.frombuffer(system.cat_file(path), np.uint8)
        return None

    def write(self, name: str, *parts: Any) -> None:
        system, path = self._at(name)
        with reporting("write to", self.root, Exception):
            if _has_folders(system):
                system.makedirs(path.rpartition("/")[0], exist_ok=True)
            system.pipe_file(path, b"".join(parts))

    def listing(self, folder: str = "") -> dict[str, FileInfo]:
        system, root = self._at("")
        with reporting("read", self.root, Exception), suppress(FileNotFoundError):
            found = system.find(root + folder, detail=True).items()
            return {path[len(root) :]: FileInfo(info["size"], _time(info)) for path, info in found}
        return {}

    def restrict(self, folder: str) -> None:
        """Who may read it is up to the service."""

    def modified(self, name: str, listed: FileInfo) -> float:
        """Where the listing has no time, this costs a request, and may not know either."""
        if not math.isnan(listed.modified):
            return listed.modified
        system, path = self._at(name)
        with reporting("read", self.root, Exception):
            with suppress(NotImplementedError, FileNotFoundError):
                return float(system.modified(path).timestamp())
            return math.nan

    def children(self) -> list[str]:
        system, root = self._at("")
        with reporting("read", self.root, Exception), suppress(FileNotFoundError):
            return [path.rstrip("/").rpartition("/")[2] for path in system.ls(root, detail=False)]
        return []

    def remove(self, name: str, within: str = "") -> None:
        system, path = self._at(name)
        with reporting("write to", self.root, Exception), suppress(FileNotFoundError):
            system.rm_file(path)
        if not _has_folders(system):
            return
        with suppress(Exception):  # A folder that still holds something stays.
            for folder in _folders_between(name, within):
                system.rmdir(self._at(folder.as_posix())[1])

    def free(self) -> float:
        return float("inf")

    def spare(self) -> float:
        """Nothing is known of its room or its speed, and its room may be paid for."""
        return 0


def _files_below(folder: str) -> Iterator[os.DirEntry[str]]:
    """On Windows an entry knows its size and time, which `os.lstat` would open the file for."""
    try:
        entries = list(os.scandir(folder))
    except OSError:  # Another job has removed it, or it is another user's.
        return
    for entry in entries:
        if not entry.is_dir():
            yield entry
        elif not entry.is_symlink():
            yield from _files_below(entry.path)


def _folders_between(name: str, top: str) -> list[Path]:
    """The innermost first."""
    parents = list(Path(name).parents)
    return parents[: parents.index(Path(top))]


def _has_folders(system: Any) -> bool:
    """An object store has none, and asking it for one would create its bucket."""
    if isinstance(system.protocol, str):
        names = {system.protocol}
    else:
        names = set(system.protocol)
    return not names & {"s3", "gcs", "abfs", "oss", "oci"}


def _time(info: dict[str, Any]) -> float:
    """fsspec has no one name or type for the time in a listing."""
    for key in "LastModified", "last_modified", "mtime":
        value = info.get(key)
        if isinstance(value, datetime):
            value = value.timestamp()
        if isinstance(value, int | float) and value > 0:
            return float(value)
    return math.nan


Files = LocalFiles | RemoteFiles | TemporaryFiles


def files_at(location: str, mode_for: Callable[[str], int] | None = None) -> Files:
    """At a path or an fsspec URL. `mode_for` gives a local folder's mode from its path."""
    if "://" in location:
        import fsspec
        from fsspec.implementations.local import LocalFileSystem

        try:
            system, path = fsspec.core.url_to_fs(location)
        except (ImportError, OSError, TypeError, ValueError) as error:
            raise InputError(f"Cannot open the store {location}: {error}") from None
        if not isinstance(system, LocalFileSystem):
            return RemoteFiles(location)
        location = path
    if os.path.exists(location) and not os.path.isdir(location):
        raise InputError(f"The store {location} is a file. Give {opt.store} a folder.")
    root = os.path.abspath(location)
    if mode_for is None:
        return LocalFiles(root)
    return LocalFiles(root, mode_for(root))
