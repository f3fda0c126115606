"""From the file that a user has to a `Table`.

Each format's module turns a file into a `Source`; `columns` then gives each column its role.
"""

from pathlib import Path

from isodask.inputs.table import Columns, Table
from isodask.readers.base.files import File, readable
from isodask.readers.formats import memory_to_read, read_source
from isodask.readers.roles.columns import build_table
from isodask.settings.groups import Reading

__all__ = ["memory_to_read", "read_table"]


def read_table(path: Path, reading: Reading, expected: Columns | None = None) -> Table:
    """Read a file or folder. `expected` is a saved model's columns, to find again here."""
    with readable(path):
        return build_table(read_source(File(path), reading, expected), reading, expected)
