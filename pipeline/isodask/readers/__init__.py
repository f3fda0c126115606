"""From the file that a user has to a `Table`.

Each format's module turns a file into a `Source`, with a sample in each row. Any metadata is joined
to that, and `roles.columns` then gives each column its role.
"""

from collections.abc import Callable
from pathlib import Path

from isodask.inputs.table import Columns, Table
from isodask.readers.base.files import File, readable
from isodask.readers.formats import memory_to_read, read_source
from isodask.readers.roles.columns import build_table
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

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
            reserve(memory_to_read(file) + _memory_to_join(reading.metadata))
        source = read_source(file, reading, expected)
        if reading.samples and source.file_columns is None:
            raise InputError(
                f"{opt.samples} chooses among a table's named columns, and {path} is no such "
                f"table. Give {opt.transpose} in its place."
            )
        if reading.pixels:
            from isodask.readers.roles.pixels import with_pixels_as_rows

            source = with_pixels_as_rows(source, reading)
        if reading.metadata:
            from isodask.readers.metadata import with_metadata

            source = with_metadata(source, reading, File(reading.metadata))
        return build_table(source, reading, expected)


def _memory_to_join(metadata: Path | None) -> float:
    """Its cells are read, compared as names, and then carried."""
    if metadata is None:
        return 0
    with readable(metadata):
        return 3 * memory_to_read(File(metadata))
