"""The few file operations that a store needs, on a local folder or through fsspec."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, RunError


class Entry(NamedTuple):
    size: int
    modified: float


@contextmanager
def _reporting(action: str, root: str, failures: type[Exception]) -> Iterator[None]:
    try:
        yield
    except failures as error:
        cause = getattr(error, "strerror", None) or str(error) or type(error).__name__
        raise RunError(
            f"Cannot {action} the store {root}: {cause}. Finished blocks are kept: make room or "
            "restore access, and the same command resumes. `isodask cache prune` frees space."
        ) from error


@dataclass(frozen=True)
class LocalFiles:
    root: str

    def read(self, name: str) -> Array | None:
        """The file's bytes, or None. A copy: through a map, damage could arrive after the check."""
        with _reporting("read", self.root, OSError), suppress(FileNotFoundError):
            return np.fromfile(os.path.join(self.root, name), np.uint8)
        return None

    def write(self, name: str, *parts: Any) -> None:
        """The file appears whole or not at all."""
        path = os.path.join(self.root, name)
        partial = f"{path}.{secrets.token_hex(4)}.partial"
        with _reporting("write to", self.root, OSError):
            try:
                os.makedirs(os.path.dirname(path), exist_ok=True)
                with open(partial, "wb") as file:
                    file.writelines(parts)
                os.replace(partial, path)
            except OSError:
                Path(partial).unlink(missing_ok=True)
                raise

    def listing(self, folder: str = "") -> dict[str, Entry]:
        """Every file below a folder, by its name within the store. Links are not followed."""
        found = {}
        for parent, _, names in os.walk(os.path.join(self.root, folder)):
            for path in (os.path.join(parent, name) for name in names):
                with suppress(FileNotFoundError):
                    status = os.lstat(path)
                    name = path[len(self.root) + 1 :].replace(os.sep, "/")
                    found[name] = Entry(status.st_size, status.st_mtime)
        return found

    def children(self) -> list[str]:
        return os.listdir(self.root) if os.path.isdir(self.root) else []

    def remove(self, name: str) -> None:
        """Remove a file, and the folders that this leaves empty."""
        with _reporting("write to", self.root, OSError):
            Path(self.root, name).unlink(missing_ok=True)
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                Path(self.root, folder).rmdir()

    def free(self) -> float:
        nearest = next(
            path for path in (Path(self.root), *Path(self.root).parents) if path.exists()
        )
        return shutil.disk_usage(nearest).free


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
        with _reporting("read", self.root, Exception), suppress(FileNotFoundError):
            return np.frombuffer(system.cat_file(path), np.uint8)
        return None

    def write(self, name: str, *parts: Any) -> None:
        system, path = self._at(name)
        with _reporting("write to", self.root, Exception):
            system.pipe_file(path, b"".join(parts))

    def listing(self, folder: str = "") -> dict[str, Entry]:
        system, root = self._at("")
        with _reporting("read", self.root, Exception):
            found = system.find(root + folder, detail=True)
        return {path[len(root) :]: Entry(info["size"], _time(info)) for path, info in found.items()}

    def children(self) -> list[str]:
        system, root = self._at("")
        with _reporting("read", self.root, Exception), suppress(FileNotFoundError):
            return [path.rstrip("/").rpartition("/")[2] for path in system.ls(root, detail=False)]
        return []

    def remove(self, name: str) -> None:
        system, path = self._at(name)
        with _reporting("write to", self.root, Exception), suppress(FileNotFoundError):
            system.rm_file(path)

    def free(self) -> float:
        return float("inf")


def _time(info: dict[str, Any]) -> float:
    """fsspec has no one name or type for a file's time."""
    value = next((info[key] for key in ("LastModified", "mtime", "created") if key in info), 0.0)
    return float(value.timestamp() if hasattr(value, "timestamp") else value)


class MemoryFiles:
    """For small temporary stores. fsspec's own is shared by the whole process, and slow to list."""

    root = "in memory"

    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}

    def read(self, name: str) -> Array | None:
        return np.frombuffer(self._files[name], np.uint8) if name in self._files else None

    def write(self, name: str, *parts: Any) -> None:
        self._files[name] = b"".join(parts)

    def listing(self, folder: str = "") -> dict[str, Entry]:
        names = (name for name in list(self._files) if name.startswith(folder))
        return {name: Entry(len(self._files[name]), 0) for name in names}

    def children(self) -> list[str]:
        return list({name.partition("/")[0] for name in self._files})

    def remove(self, name: str) -> None:
        self._files.pop(name, None)

    def free(self) -> float:
        return float("inf")


Files = LocalFiles | RemoteFiles | MemoryFiles


def files_at(location: str) -> Files:
    location = location.removeprefix("file://")
    if "://" not in location:
        if os.path.isfile(location):
            raise InputError(f"The store {location} is a file. Give --store a folder.")
        return LocalFiles(os.path.abspath(location))
    import fsspec

    try:
        fsspec.core.url_to_fs(location)
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open the store {location}: {error}") from None
    return RemoteFiles(location)
