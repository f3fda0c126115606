"""From the cells of a text file or a sheet to a table's header and typed columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from isodask.readers.cells import Parsed, decimal_mark, is_number, parse
from isodask.readers.header import Row, has_header, names_its_rows, title_rows
from isodask.readers.source import EMPTY, INDEX, TEXT, Column, Source, distinct_names
from isodask.settings import Reading
from isodask.table import Columns
from isodask_stages.errors import InputError

_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    #: Arrow arrays of text, all of one length.
    columns: list[Any]
    #: Each row's line in the file. None once transposed.
    lines: NDArray[Any] | None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0

    def __getitem__(self, rows: Any) -> "Grid":
        """By a slice or a mask."""
        cut = [c[rows] if isinstance(rows, slice) else c.filter(rows) for c in self.columns]
        return Grid(cut, None if self.lines is None else self.lines[rows], self.notes)

    def head(self) -> list[Row]:
        count = min(60, max(12, 20_000 // len(self.columns)))
        columns = (column[:count].to_pylist() for column in self.columns)
        return [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]

    def noting(self, note: str) -> "Grid":
        return replace(self, notes=(*self.notes, note))

    def where(self, row: int) -> str:
        return f"sample {row + 1:,}" if self.lines is None else f"line {self.lines[row]:,}"


def _filled(column: Any) -> NDArray[np.bool_]:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy(zero_copy_only=False)


def without_empty_rows(grid: Grid) -> Grid:
    filled = np.zeros(len(grid), bool)
    for column in grid.columns:
        filled |= _filled(column)
        if filled.all():
            break
    if not filled.any():
        raise InputError("The file has no rows. Give a file with data.")
    return grid if filled.all() else grid[filled]


def _without_margins(grid: Grid) -> Grid:
    """Without the blank columns at each side, such as a separator at each line's end leaves."""
    places = range(len(grid.columns))
    first, last = (
        next(at for at in order if _filled(grid.columns[at]).any())
        for order in (places, reversed(places))
    )
    return replace(grid, columns=grid.columns[first : last + 1])


def _without_title(grid: Grid) -> Grid:
    head = grid.head()
    if count := title_rows(head):
        return grid[count:].noting(f"Skipped the title {' '.join(head[0]).strip()[:60]!r}.")
    return grid


def _without_total(grid: Grid) -> Grid:
    first = next(cell for cell in grid[-1:].head()[0] if cell)
    if len(grid) > 2 and _TOTAL.fullmatch(first):
        copies = sum(pc.sum(pc.equal(column, first)).as_py() for column in grid.columns)
        if copies <= 1:
            return grid[:-1].noting(f"Skipped the row {first!r} at the end.")
    return grid


def _transposed(grid: Grid) -> Grid:
    rows, width = len(grid), len(grid.columns)
    cells = pa.concat_arrays(grid.columns).take(
        np.arange(rows * width).reshape(width, -1).T.ravel()
    )
    return Grid([cells[at * width : (at + 1) * width] for at in range(rows)], None, grid.notes)


def _fault(grid: Grid, at: int, name: str, parsed: Parsed) -> str:
    row = parsed.word or 0
    written = grid.columns[at][row].as_py()
    cell = f"Column {name!r} has {written[:60]!r} in {grid.where(row)}"
    if parsed.is_text:
        return f"{cell}, so it is text and cannot be a feature. Leave it out, or give numbers."
    return (
        f"{cell}, which is not a plain number. Correct the cell, empty it if the value is "
        f"missing, or leave the column out with --drop {name!r}."
        + " --decimal sets the decimal mark."
        * is_number(written)
    )


def typed_source(grid: Grid, names: Sequence[str] | None, decimal: str | None) -> Source:
    """From rows that are all data."""
    if not len(grid):
        raise InputError(
            "The file has a header but no rows of data. Add rows, or if it has some, "
            "check --delimiter and --header."
        )
    decimal = decimal or decimal_mark(grid.columns)
    parsed = [parse(column, decimal) for column in grid.columns]

    def matrix(positions: Sequence[int]) -> NDArray[np.float64]:
        return np.ascontiguousarray(np.array([parsed[at].numbers for at in positions]).T)

    def column(at: int) -> Column:
        numbers = parsed[at].numbers if parsed[at].word is None else None
        return Column(grid.columns[at].to_numpy(zero_copy_only=False), numbers)

    source = Source(
        len(grid),
        len(parsed),
        matrix,
        lambda positions: list(map(column, positions)),
        names=distinct_names(names) if names else None,
        is_table=True,
        reasons={
            at: TEXT if one.is_text else EMPTY
            for at, one in enumerate(parsed)
            if one.is_text or (one.word is None and np.isnan(one.numbers).all())
        },
        lines=grid.lines,
        notes=grid.notes + ("Read commas as decimal marks.",) * (decimal == ","),
    )
    faults = {
        at: _fault(grid, at, source.name(at), one)
        for at, one in enumerate(parsed)
        if one.word is not None
    }
    return replace(source, faults=faults)


def grid_source(grid: Grid, reading: Reading, expected: Columns | None) -> Source:
    grid = without_empty_rows(grid)
    if reading.header != "no":
        grid = _without_title(grid)
    grid = _without_total(grid)
    if expected is None or expected.width != len(grid.columns):
        grid = _without_margins(grid)
    if reading.transpose:
        grid = without_empty_rows(_transposed(grid))
    head = grid.head()
    if not (reading.header == "yes" if reading.header else has_header(head, expected)):
        return typed_source(grid, None, reading.decimal)
    names = [head[0][0].removeprefix("# "), *head[0][1:]]  # As numpy.savetxt writes a header.
    if "0" in names and not reading.header:
        grid = grid.noting("Read the first row as column names; --header no reads it as data.")
    source = typed_source(grid[1:], names, reading.decimal)
    if names[0] in ("", "Unnamed: 0") or names_its_rows(head):
        return replace(source, reasons={**source.reasons, 0: INDEX})
    return source
