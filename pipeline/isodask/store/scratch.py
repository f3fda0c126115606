"""The store of a fit that was given none. It is gone when the fit ends."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from isodask.store.catalog import Store
from isodask.store.temporary import TemporaryFiles

#: A store up to this size is kept in memory.
IN_MEMORY = 200e6


def disk_folder() -> str:
    """The first usual place for temporary files that is not itself memory."""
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


@contextmanager
def temporary_store(in_memory: bool) -> Iterator[Store]:
    with closing(TemporaryFiles(None if in_memory else disk_folder())) as files:
        yield Store(files)
