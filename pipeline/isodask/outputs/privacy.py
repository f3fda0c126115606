"""Who may read a copy of the user's data: nobody who cannot read the original.

A *mode* here holds the permission bits that new files and folders may have, before the umask.

Windows has access lists instead. There, Python makes a folder private if its mode is the owner's
alone. Any other new folder or file has the rights of the folder that it is made in.
"""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from isodask.windows import IS_WINDOWS

_OWNER, _GROUP, _OTHERS = stat.S_IRWXU, stat.S_IRWXG, stat.S_IRWXO
_READ, _ENTER = 0o444, 0o111


def mode_for_copy(inputs: Iterable[Path], destination: str | Path) -> int:
    """The mode for a file made from these inputs: the group and others keep their rights only if
    they can read every input."""
    if IS_WINDOWS:  # No mode tells who can read the inputs.
        return mode_for_memory(destination)
    destination = Path(os.path.realpath(destination))
    mode = _OWNER | _GROUP | _OTHERS
    group = _group_of_new_files(destination)
    for source in inputs:
        with suppress(OSError):  # Reading the input will report it.
            for status, needed in _gates(Path(os.path.realpath(source)), destination):
                granted = status.st_mode & needed
                if not granted & _OTHERS:
                    mode &= ~_OTHERS
                if not granted & (_GROUP if status.st_gid == group else _OTHERS):
                    mode &= ~_GROUP
    return mode


def mode_for_memory(folder: str | Path) -> int:
    """Rows in a program's memory are private, unless their store is a folder made for a group."""
    shared = os.path.isdir(folder) and os.stat(folder).st_mode & stat.S_IWGRP
    return _OWNER | _GROUP if shared else _OWNER


def mode_for_drafts() -> int:
    """For the folder in which outputs are written before they move to their places. On Windows
    they would stay as private as that folder, even from those who share their own."""
    if IS_WINDOWS:
        return _OWNER | _GROUP | _OTHERS
    return _OWNER


def _gates(source: Path, destination: Path) -> Iterator[tuple[os.stat_result, int]]:
    """What guards the source and not the destination, each with the permission that it takes."""
    yield source.stat(), _ENTER if source.is_dir() else _READ
    for parent in set(source.parents) - set(destination.parents):
        yield parent.stat(), _ENTER
    for folder, folders, files in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield os.stat(folder), _ENTER
        yield from ((os.stat(os.path.join(folder, name)), _READ) for name in files)


def _group_of_new_files(destination: Path) -> int:
    status = next(os.stat(p) for p in (destination, *destination.parents) if os.path.isdir(p))
    if status.st_mode & stat.S_ISGID:
        return status.st_gid
    return os.getegid()
