"""Spreadsheets, read by calamine. Cells become text, so that a sheet reads as its CSV would."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from python_calamine import CalamineWorkbook

from isodask.inputs.table import Columns
from isodask.readers.base.files import File
from isodask.readers.base.names import choose
from isodask.readers.base.source import Source
from isodask.readers.text.grid import Grid
from isodask.readers.text.table import grid_source
from isodask.settings.groups import Reading


def _text(cell: Any, decimal: str) -> str:
    if type(cell) is float:
        return repr(cell).removesuffix(".0").replace(".", decimal)
    return str(cell)


def _has_numbers(rows: list[list[Any]]) -> bool:
    """Unlike a sheet of notes, it has several rows with several numbers."""
    with_numbers = 0
    for row in rows:
        numbers = [cell for cell in row if type(cell) in (int, float)]
        if len(numbers) > 1:
            with_numbers += 1
    return with_numbers > 1


def sheet_cells(
    file: File,
    key: str | None,
    decimal: str | None,
    is_likely: Callable[[list[list[Any]]], bool] = _has_numbers,
) -> Grid:
    """Of the sheet that `key` names, or else of the only one whose first rows are likely."""
    if file.suffix != ".xls":
        file.check_archive()
    with CalamineWorkbook.from_object(file.handle()) as book:
        sheets = {name: book.get_sheet_by_name(name) for name in book.sheet_names}
    sheets = {name: sheet for name, sheet in sheets.items() if sheet.height}
    shapes = {name: (sheet.height, sheet.width) for name, sheet in sheets.items()}
    likely = [name for name, sheet in sheets.items() if is_likely(sheet.to_python(nrows=200))]
    name = choose(key, shapes, likely or list(sheets))
    rows = sheets[name].to_python()
    mark = decimal or "."
    texts = (_text(cell, mark) for column in zip(*rows, strict=True) for cell in column)
    top, _ = sheets[name].start or (0, 0)
    grid = Grid.of(pa.array(texts, pa.large_string()), len(rows[0]), top + 1 + np.arange(len(rows)))
    if len(sheets) > 1 and not key:
        grid = grid.noting(f"Read the sheet {name}; --key chooses another.")
    return grid


def read_sheet(file: File, reading: Reading, expected: Columns | None) -> Source:
    return grid_source(sheet_cells(file, reading.key, reading.decimal), reading, expected)
