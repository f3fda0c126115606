"""Labels from a file of their own, with a value for each row or each pixel, in their order."""

from pathlib import Path
from typing import Any

import numpy as np

from isodask.inputs.table import Column
from isodask.readers.arrays.idx import is_idx, load_idx
from isodask.readers.arrays.npy import open_npy
from isodask.readers.base.arrays import vector
from isodask.readers.base.cells import is_word
from isodask.readers.base.files import File, readable
from isodask.readers.base.source import Source
from isodask.readers.roles.joining import key_of
from isodask.readers.roles.row_names import never_repeats, possible_names
from isodask.readers.text.delimited import table_cells
from isodask.readers.text.dialect import BLANKS, find_delimiter, first_lines
from isodask.readers.text.grid import Grid
from isodask.readers.text.header import counts_rows
from isodask.readers.text.trimming import without_empty_rows
from isodask.readers.text.typed import typed_source
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt, spell


def _named_rows(source: Source) -> Array | None:
    """The rows' names, if they have any."""
    for names in possible_names(source).values():
        if never_repeats(names) and not counts_rows(list(map(str, names))):
            return names
    return None


def _check_order(file: File, grid: Grid, names: Array | None) -> None:
    """Beside the labels may stand an index, which has no name and does not contradict the order."""
    first = grid.head()[0]
    is_index = grid.width == 2 and not first[0]
    if is_index and names is not None:
        index = [key_of(cell) for cell in without_empty_rows(grid)[1:].column(0).to_pylist()]
        keys = list(map(key_of, names))
        is_index = counts_rows(index) or index == keys or set(keys).isdisjoint(index)
    if grid.width == 1 or is_index:
        return
    problem = f"{file.path} has the line {','.join(first)[:60]!r}, so it is a table."
    if names is None:
        raise InputError(
            f"{problem} Give one label on each line, in the order of the input's rows."
        )
    raise InputError(
        f"{problem} To join it by the rows' names, give {opt.metadata(file.path)} in place of "
        f"{opt.labels}, and name its column of classes with {opt.label}."
    )


def _text_labels(file: File, source: Source, names: Array | None, encoding: str | None) -> Column:
    """One on each line, perhaps below a header or beside the index that pandas and R write."""
    rows = source.rows
    text = file.text(encoding)
    delimiter = find_delimiter(first_lines(text))
    grid = table_cells(text, "\t" if delimiter == BLANKS else delimiter, None)
    _check_order(file, grid, names)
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
    vector(where, kept, source)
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


def _load_array(file: File) -> Any:
    """None for text."""
    if file.suffix == ".npy":
        return open_npy(file)
    if file.suffix == ".mat":
        from isodask.readers.arrays.matlab import load_mat

        arrays = load_mat(file)
        if len(arrays) != 1:
            raise InputError(f"{file.path} holds {len(arrays)} arrays. Give a file with one.")
        return next(iter(arrays.values()))
    if file.is_image:
        from isodask.readers.arrays.images import load_codes

        return load_codes(file.path)
    if is_idx(file.data):
        return load_idx(file)
    return None


def read_grid(path: Path, source: Source) -> Column:
    """A value for each of the source's pixels."""
    with readable(path):
        array = _load_array(File(path))
        if array is None:
            raise InputError(f"{path} is no grid. Give a .npy, a .mat or an image.")
        return vector(str(path), array, source)


def read_labels(path: Path, source: Source, encoding: str | None) -> tuple[Column, list[str]]:
    """With a note, if the rows could have been joined by their names."""
    if source.pixels:
        return read_grid(path, source), []
    names = _named_rows(source)
    with readable(path):
        file = File(path)
        array = _load_array(file)
        if array is None:
            labels = _text_labels(file, source, names, encoding)
        else:
            labels = vector(str(path), array, source)
    if names is None:
        return labels, []
    note = f"The labels are paired with the rows in their order. {opt.metadata} joins by name."
    return labels, [spell(note)]
