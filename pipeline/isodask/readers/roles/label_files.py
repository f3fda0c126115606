"""Labels from a file of their own."""

from pathlib import Path

import numpy as np

from isodask.inputs.table import Column
from isodask.readers.arrays.idx import is_idx, load_idx
from isodask.readers.arrays.npy import open_npy
from isodask.readers.base.arrays import vector
from isodask.readers.base.cells import is_word
from isodask.readers.base.files import File, readable
from isodask.readers.text.delimited import table_cells
from isodask.readers.text.dialect import BLANKS, find_delimiter, first_lines
from isodask.readers.text.grid import typed_source
from isodask_stages.errors import InputError


def _text_labels(file: File, rows: int, encoding: str | None) -> Column:
    """One on each line, perhaps below a header or beside the index that pandas and R write."""

    text = file.text(encoding)
    delimiter = find_delimiter(first_lines(text))
    grid = table_cells(text, "\t" if delimiter == BLANKS else delimiter, None)
    first = grid.head()[0]
    most_columns = 1 if first[0] else 2  # An index has no name.
    if grid.width > most_columns:
        raise InputError(
            f"{file.path} has the line {','.join(first)[:60]!r}. Give one label on each line."
        )
    words = [word.strip() for word in grid.column(grid.width - 1).to_pylist()]
    header = int(grid.width > 1 or _names_labels(words, rows))
    last = max(at for at, word in enumerate(words) if word or not at)
    if not header and last == rows and is_word(words[0]) and words.count(words[0]) == 1:
        raise InputError(
            f"{file.path} has one line more than the {rows:,} rows. Either {words[0]!r} is a "
            "header or an empty line is too many. Remove that line."
        )
    kept = np.arange(header, max(last + 1, min(len(words), header + rows)))
    if len(kept) != rows:  # Its empty lines are then no missing labels.
        kept = kept[[bool(words[at]) for at in kept]]
    where = str(file.path)
    if header:
        where += f", below its header {words[0]!r},"
    vector(where, kept, rows)
    return typed_source(grid[kept], None, ".").columns([grid.width - 1])[0]


def _names_labels(words: list[str], rows: int) -> bool:
    """Whether the first is a header: a word above numbers, or above classes that it is not one
    of."""
    if not any(words):
        return False
    first, *rest = filter(None, words)
    if not is_word(first) or first in rest:
        return False
    are_classes = len(set(rest)) <= len(rest) / 2
    return are_classes or not any(map(is_word, rest)) or len(rest) == rows


def read_labels(path: Path, rows: int, encoding: str | None) -> Column:
    with readable(path):
        file = File(path)
        if file.suffix == ".npy":
            return vector(str(path), open_npy(file), rows)
        if is_idx(file.data):
            return vector(str(path), load_idx(file), rows)
        return _text_labels(file, rows, encoding)
