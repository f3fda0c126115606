"""From the cells of a text file or a sheet to a table's header and typed columns."""

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from isodask.inputs.table import Column, Columns
from isodask.readers.base.cells import Parsed, decimal_mark, is_number, parse, plain_numbers
from isodask.readers.base.layouts import axis_note, count_axes, mirror_triangle
from isodask.readers.base.source import EMPTY, INDEX, TEXT, Source, distinct_names
from isodask.readers.text.header import Row, has_header, names_its_rows, title_rows
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_BLOCK_CELLS = 2**15
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


@dataclass(frozen=True)
class Grid:
    """Cells of text. They are one Arrow array, as an array for each column would cost a wide
    table many times its size."""

    #: Column after column, each `height` long.
    cells: Any
    height: int
    #: The rows and the columns of those that are in the table.
    rows: NDArray[np.int64]
    places: range
    #: Each row's line in the file. None once transposed.
    lines: NDArray[Any] | None
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, cells: Any, width: int, lines: NDArray[Any] | None) -> "Grid":
        height = len(cells) // width
        return cls(cells, height, np.arange(height), range(width), lines)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: Any) -> "Grid":
        """By a slice or a mask."""
        lines = None if self.lines is None else self.lines[rows]
        return replace(self, rows=self.rows[rows], lines=lines)

    @property
    def width(self) -> int:
        return len(self.places)

    def _positions(self, columns: slice) -> NDArray[np.int64]:
        """Where in `cells` they are: columns × rows."""
        return np.add.outer(np.array(self.places[columns]) * self.height, self.rows)

    def column(self, at: int) -> Any:
        return self.cells.take(self._positions(slice(at, at + 1)).ravel())

    def blocks(self) -> Iterator[tuple[int, Any]]:
        """The cells of a few columns at a time, column after column, and the first of those."""
        if not len(self):
            return
        step = max(1, _BLOCK_CELLS // len(self))
        for first in range(0, self.width, step):
            yield first, self.cells.take(self._positions(slice(first, first + step)).ravel())

    def by_rows(self) -> Any:
        """The cells, row after row."""
        return self.cells.take(self._positions(slice(None)).T.ravel())

    def head(self) -> list[Row]:
        count = min(60, max(12, 20_000 // self.width), len(self))
        rows = []
        for row in range(count):
            cells = self[row : row + 1].by_rows().to_pylist()
            rows.append([sys.intern(cell.strip()) for cell in cells])
        return rows

    def noting(self, note: str) -> "Grid":
        return replace(self, notes=(*self.notes, note))

    def where(self, row: int) -> str:
        if self.lines is None:
            return f"sample {row + 1:,}"
        return f"line {self.lines[row]:,}"


def _filled(column: Any) -> NDArray[np.bool_]:
    return pc.not_equal(pc.utf8_trim_whitespace(column), "").to_numpy(zero_copy_only=False)


def without_empty_rows(grid: Grid) -> Grid:
    filled = np.zeros(len(grid), bool)
    for _, cells in grid.blocks():
        filled |= _filled(cells).reshape(-1, len(grid)).any(axis=0)
        if filled.all():
            break
    if not filled.any():
        raise InputError("The file has no rows. Give a file with data.")
    return grid if filled.all() else grid[filled]


def _without_margins(grid: Grid) -> Grid:
    """Without the blank columns at each side, such as a separator at each line's end leaves."""
    first, last = 0, grid.width - 1
    while not _filled(grid.column(first)).any():
        first += 1
    while not _filled(grid.column(last)).any():
        last -= 1
    return replace(grid, places=grid.places[first : last + 1])


def _without_title(grid: Grid) -> Grid:
    head = grid.head()
    count = title_rows(head)
    if count:
        return grid[count:].noting(f"Skipped the title {' '.join(head[0]).strip()[:60]!r}.")
    return grid


def _without_total(grid: Grid) -> Grid:
    first = next(cell for cell in grid[-1:].head()[0] if cell)
    if len(grid) > 2 and _TOTAL.fullmatch(first):
        copies = sum(pc.sum(pc.equal(cells, first)).as_py() for _, cells in grid.blocks())
        if copies <= 1:
            return grid[:-1].noting(f"Skipped the row {first!r} at the end.")
    return grid


def transposed(grid: Grid) -> Grid:
    return replace(Grid.of(grid.by_rows(), len(grid), None), notes=grid.notes)


def _fault(grid: Grid, at: int, name: str, parsed: Parsed) -> str:
    row = parsed.word or 0
    written = grid.column(at)[row].as_py()
    cell = f"Column {name!r} has {written[:60]!r} in {grid.where(row)}"
    if parsed.is_text:
        return f"{cell}, so it is text and cannot be a feature. Leave it out, or give numbers."
    fault = (
        f"{cell}, which is not a plain number. Correct the cell, empty it if the value is "
        f"missing, or leave the column out with {opt.drop} {name!r}."
    )
    if is_number(written):
        fault += f" {opt.decimal} sets the decimal mark."
    return fault


def _parse_columns(grid: Grid, decimal: str) -> tuple[NDArray[np.float64], dict[int, Parsed]]:
    """The numbers, rows × columns, and what is known of the columns that have words."""
    numbers = np.empty((len(grid), grid.width))
    worded = {}
    height = len(grid)
    for first, cells in grid.blocks():
        count = len(cells) // height
        plain = plain_numbers(cells, decimal)
        if plain is not None:
            numbers[:, first : first + count] = plain.reshape(count, height).T
            continue
        for at in range(count):
            parsed = parse(cells[at * height : (at + 1) * height], decimal)
            numbers[:, first + at] = parsed.numbers
            if parsed.word is not None or parsed.is_truth:
                worded[first + at] = parsed
    return numbers, worded


def typed_source(grid: Grid, names: Sequence[str] | None, decimal: str | None) -> Source:
    """From rows that are all data."""
    if not len(grid):
        raise InputError(
            "The file has a header but no rows of data. Add rows, or if it has some, "
            f"check {opt.delimiter} and {opt.header}."
        )
    decimal = decimal or decimal_mark(
        (cells for _, cells in grid.blocks()), map(grid.column, range(grid.width))
    )
    numbers, worded = _parse_columns(grid, decimal)
    if grid.width - len(grid) in (0, 1) and mirror_triangle(numbers[:, -len(grid) :]):
        grid = grid.noting(
            "The table is one triangle of a symmetric matrix, and was read as all of it."
        )
    if decimal == ",":
        grid = grid.noting("Read commas as decimal marks.")

    def matrix(positions: Sequence[int]) -> NDArray[np.float64]:
        return numbers.take(positions, axis=1)

    def column(at: int) -> Column:
        values = grid.column(at).to_numpy(zero_copy_only=False)
        return Column(values, None if at in worded else numbers[:, at].copy())

    empty = np.flatnonzero(np.isnan(numbers).all(axis=0)).tolist()
    reasons = {at: EMPTY for at in empty if at not in worded}
    reasons |= {at: TEXT for at, one in worded.items() if one.is_text}
    source = Source(
        len(grid),
        grid.width,
        matrix,
        lambda positions: list(map(column, positions)),
        names=distinct_names(names) if names else None,
        is_table=True,
        reasons=dict(sorted(reasons.items())),
        lines=grid.lines,
        notes=grid.notes,
    )
    faults = {
        at: _fault(grid, at, source.name(at), one) for at, one in worded.items() if not one.is_truth
    }
    return replace(source, faults=faults)


def _axis_rows(grid: Grid, decimal: str | None) -> int:
    """How many first rows are no samples, if any of them is an axis such as wavelengths. A row of
    names may stand above those. A wide table is judged by some of its columns."""
    head = replace(grid[:12], places=grid.places[:: 1 + grid.width // 2000])
    cells = pc.utf8_trim_whitespace(head.by_rows())
    either = (parse(cells, mark).numbers for mark in decimal or ".,")
    numbers = max(either, key=lambda found: np.isfinite(found).sum()).reshape(len(head), -1)
    named = int(np.isnan(numbers[0]).mean() > 0.5)
    found = count_axes(numbers[named:])
    return found and found + named


def grid_source(grid: Grid, reading: Reading, expected: Columns | None) -> Source:
    grid = without_empty_rows(grid)
    if reading.header != "no":
        grid = _without_title(grid)
    grid = _without_total(grid)
    if expected is None or expected.width != grid.width:
        grid = _without_margins(grid)
    if reading.transpose:
        grid = without_empty_rows(transposed(grid))
    axes = 0
    if reading.header != "no":
        axes = _axis_rows(grid, reading.decimal)
    head = grid.head()
    if reading.header:
        is_headed = reading.header == "yes"
    else:
        is_headed = axes > 0 or has_header(head, reading, expected)
    if not is_headed:
        return typed_source(grid, None, reading.decimal)
    names = [head[0][0].removeprefix("# "), *head[0][1:]]  # As numpy.savetxt writes a header.
    if axes:
        grid = grid.noting(axis_note(axes, reading.transpose))
    elif "0" in names and not reading.header:
        grid = grid.noting("Read the first row as column names; --header no reads it as data.")
    source = typed_source(grid[max(axes, 1) :], names, reading.decimal)
    if names[0] in ("", "Unnamed: 0") or names_its_rows(head):
        return replace(source, reasons={**source.reasons, 0: INDEX})
    return source
