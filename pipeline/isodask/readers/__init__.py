"""From the file that a user has to a `Table`.

Each format's module turns a file into a `Source`; `columns` then gives each column its role.
"""

from collections.abc import Callable
from pathlib import Path

from isodask.inputs.table import Columns, Table
from isodask.readers.base.files import File, readable
from isodask.readers.formats import memory_to_read, read_source
from isodask.readers.roles.columns import build_table
from isodask.settings.groups import Reading

__all__ = ["read_table"]


def read_table(
    path: Path,
    reading: Reading,
    expected: Columns | None = None,
    reserve: Callable[[float], None] | None = None,
) -> Table:
    """Read a file or folder. `expected` is a saved model's columns, to find again here. `reserve`
    is first told the bytes that reading will take, and raises if they are too many."""
    with readable(path):
        file = File(path)
        if reserve:
            reserve(memory_to_read(file))
        return build_table(read_source(file, reading, expected), reading, expected)
