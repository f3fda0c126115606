"""From the cells of a text file or a sheet to a table with a sample in each row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from isodask.inputs.table import Columns
from isodask.readers.base.cells import is_value, parse
from isodask.readers.base.layouts import count_axes
from isodask.readers.base.lists import with_list_as_features
from isodask.readers.base.names import UNNAMED
from isodask.readers.base.orientation import (
    JUDGED_ROWS,
    FileColumns,
    has_samples_in_columns,
    header_says_so,
    names_features,
    naming_column,
    orientation_notes,
)
from isodask.readers.base.sample_columns import find_block
from isodask.readers.base.source import INDEX, Source
from isodask.readers.text.grid import Grid
from isodask.readers.text.header import (
    first_row,
    has_header,
    header_depth,
    joined_names,
    names_its_rows,
    wordy_columns,
)
from isodask.readers.text.trimming import (
    without_empty_rows,
    without_margins,
    without_title,
    without_total,
)
from isodask.readers.text.typed import typed_source
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array

_MOST_ROWS_ABOVE = 10


def _numbers(grid: Grid, decimal: str | None) -> Array:
    """rows × columns, by the decimal mark that gives more of them."""
    cells = pc.utf8_trim_whitespace(grid.by_rows())
    either = (parse(cells, mark).numbers for mark in decimal or ".,")
    return max(either, key=lambda found: np.isfinite(found).sum()).reshape(len(grid), grid.width)


def _axis_rows(grid: Grid, decimal: str | None) -> int:
    """How many first rows are no samples, if any of them is an axis such as wavelengths. A row of
    names may stand above those. A wide table is judged by some of its columns."""
    numbers = _numbers(grid[:12].only(slice(None, None, 1 + grid.width // 2000)), decimal)
    named = int(np.isnan(numbers[0]).mean() > 0.5)
    found = count_axes(numbers[named:])
    return found and found + named


def _file_columns(grid: Grid, decimal: str | None) -> FileColumns:
    head = grid.head()
    body = grid[1 : JUDGED_ROWS + 1]
    text: set[int] = set()
    for at in wordy_columns(head):
        parsed = parse(body.column(at), decimal or ".")
        # Before the samples, a column with no value at all is an annotation that was left empty.
        is_unfilled = len(text) == at and parsed.word is None and np.isnan(parsed.numbers).all()
        if parsed.is_text or is_unfilled:
            text.add(at)

    def numbers(positions: Sequence[int]) -> Array:
        return _numbers(body.only(list(positions)), decimal)

    names = first_row(head)
    naming = naming_column(names)
    return FileColumns(names, text, numbers, naming, body.column(naming).to_pylist())


def _from_rows(grid: Grid, reading: Reading, expected: Columns | None) -> Source:
    if reading.header == "no":
        return typed_source(grid, None, reading.decimal)
    axes = _axis_rows(grid, reading.decimal)
    head = grid.head()
    if not (reading.header or axes or has_header(head, reading, expected)):
        return typed_source(grid, None, reading.decimal)
    if axes:
        grid = grid.noting(
            f"The header runs down to {grid.where(axes - 1)}: the numbers there run like "
            "wavelengths, on another scale than the samples. --header no reads them as data."
        )
    elif "0" in head[0] and not reading.header:
        grid = grid.noting("Read the first row as column names; --header no reads it as data.")
    depth = header_depth(head, max(axes, 1))
    names = first_row(head)
    if depth > max(axes, 1):
        names = joined_names(head[:depth])
        grid = grid.noting(
            f"Read {depth} rows as the header, since no numbers come before {grid.where(depth)}."
        )
    source = typed_source(grid[depth:], names, reading.decimal)
    if head[0][0] in UNNAMED or names_its_rows(head):
        return replace(source, reasons={**source.reasons, 0: INDEX})
    return source


def _from_columns(
    grid: Grid, columns: FileColumns, reading: Reading, expected: Columns | None
) -> Source:
    block = find_block(columns, reading)
    turned = without_empty_rows(grid.only(block.samples).transposed()).noting(*block.notes)
    if block.feature_names is None and not block.has_sample_names:
        return _from_rows(turned, reading, expected)
    names = None
    if block.feature_names is not None:
        names = [cell.strip() for cell in grid.column(block.feature_names).to_pylist()]
        if reading.samples or header_says_so(columns):
            names[0] = "sample"  # The heading speaks of the features, which are no longer below it.
    source = typed_source(turned, names, reading.decimal)
    if block.has_sample_names or names_its_rows(grid.head()):
        source = replace(source, reasons={**source.reasons, 0: INDEX})
    if reading.samples or names_features(columns.heading):
        # A gene's counts in a few samples may be consecutive, and yet number nothing.
        source = replace(source, is_table=False)
    return source


def _with_names_on_top(grid: Grid) -> Grid:
    """Rows of words, such as the samples' classes, may stand above the row that names them."""
    for depth in range(len(grid)):
        (row,) = grid[depth : depth + 1].head()
        if depth == _MOST_ROWS_ABOVE or any(map(is_value, row)):
            break
        if names_features(row[0]):
            return grid[np.r_[depth, :depth, depth + 1 : len(grid)]] if depth else grid
    return grid


def grid_source(grid: Grid, reading: Reading, expected: Columns | None) -> Source:
    grid = without_empty_rows(grid)
    if reading.header != "no":
        grid = without_title(grid)
    grid = without_total(grid)
    if expected is None or expected.width != grid.width:
        grid = without_margins(grid)
    headed = _with_names_on_top(grid)
    names = first_row(headed[:1].head())
    heading = names[naming_column(names)]
    if reading.transpose or names_features(heading):
        columns = _file_columns(headed, reading.decimal)
        if has_samples_in_columns(columns, reading, expected):
            source = _from_columns(headed, columns, reading, expected)
            return replace(source, file_columns=tuple(columns.names))
    source = _from_rows(grid, reading, expected).noting(*orientation_notes(heading, reading))
    return with_list_as_features(source, reading, expected)
