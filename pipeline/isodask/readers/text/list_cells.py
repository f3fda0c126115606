"""Cells of text that each hold a list of numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from isodask.readers.base.arrays import matrix_source
from isodask.readers.base.cells import BETWEEN_VALUES, are_missing, is_list, parse
from isodask.readers.base.source import MISSING, Source
from isodask.readers.text.grid import Grid
from isodask_stages.arrays import spans
from isodask_stages.errors import InputError

_BLOCK_VALUES = 2**18


def _values(cells: Any) -> Any:
    """A list of words for each cell."""
    spaced = pc.replace_substring_regex(cells, BETWEEN_VALUES, " ")
    return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(spaced))


def list_length(cells: Any) -> int:
    """That of the first of these lists. 0 if the cells are not lists of numbers."""
    filled = [cell for cell in cells.to_pylist() if cell.strip().lower() not in MISSING]
    if not filled or not all(map(is_list, filled)):
        return 0
    return len(_values(pa.array(filled[:1]))[0])


def _bad_list(grid: Grid, name: str, row: int, problem: str) -> InputError:
    return InputError(f"The list in {grid.where(row)} of {name!r} has {problem}")


def list_source(grid: Grid, at: int, name: str, length: int) -> Source:
    """An empty cell is a row of missing values."""
    matrix = np.full((len(grid), length), np.nan)
    for span in spans(len(grid), max(1, _BLOCK_VALUES // length)):
        cells = grid[span].column(at)
        filled = np.flatnonzero(~are_missing(pc.ascii_trim_whitespace(cells)))
        rows = span.start + filled
        lists = _values(cells.take(filled))
        lengths = pc.list_value_length(lists).to_numpy()
        if (lengths != length).any():
            odd = (lengths != length).argmax()
            problem = f"{lengths[odd]:,} values, and the first has {length:,}. Correct or empty it."
            raise _bad_list(grid, name, rows[odd], problem)
        parsed = parse(lists.flatten(), ".")
        if parsed.word is not None:
            word = lists.flatten()[parsed.word].as_py()[:60]
            problem = f"{word!r} among its numbers. Save the whole lists, as Parquet does."
            raise _bad_list(grid, name, rows[parsed.word // length], problem)
        matrix[rows] = parsed.numbers.reshape(-1, length)
    return matrix_source(matrix)
