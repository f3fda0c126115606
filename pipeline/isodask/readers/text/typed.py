"""Cells of text as typed columns: numbers, text, or lists."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from isodask.inputs.table import Column
from isodask.readers.base.cells import Parsed, decimal_mark, is_number, parse, plain_numbers
from isodask.readers.base.layouts import mirror_triangle
from isodask.readers.base.names import distinct_names
from isodask.readers.base.source import EMPTY, LISTS, TEXT, ListColumn, Source
from isodask.readers.text.grid import Grid
from isodask.readers.text.list_cells import list_length, list_source
from isodask_stages.errors import InputError, opt

_JUDGED_CELLS = 12


def _fault(grid: Grid, at: int, name: str, parsed: Parsed, is_widespread: bool) -> str:
    """To drop a column is no remedy for a fault that most of them have."""
    row = parsed.word or 0
    written = grid.column(at)[row].as_py()
    cell = f"Column {name!r} has {written[:60]!r} in {grid.where(row)}"
    if parsed.is_text:
        return f"{cell}, so it is text and cannot be a feature. Leave it out, or give numbers."
    if is_widespread:
        fault = (
            f"{cell}, which is not a plain number, and most columns have such a cell. Correct "
            "those cells, empty them if their values are missing, or delete their rows."
        )
    else:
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
    return _with_lists(_with_faults(source, grid, worded), grid)


def _with_faults(source: Source, grid: Grid, worded: dict[int, Parsed]) -> Source:
    faulty = {at: parsed for at, parsed in worded.items() if not parsed.is_truth}
    with_strays = sum(not parsed.is_text for parsed in faulty.values())
    is_widespread = 2 * with_strays > max(2, source.width - len(source.reasons))
    faults = {}
    for at, parsed in faulty.items():
        faults[at] = _fault(grid, at, source.name(at), parsed, is_widespread)
    return replace(source, faults=faults)


def _with_lists(source: Source, grid: Grid) -> Source:
    lists = {}
    for at in source.faults:
        length = list_length(grid[:_JUDGED_CELLS].column(at))
        if length:
            lists[at] = ListColumn(length, partial(list_source, grid, at, source.name(at), length))
    return replace(source, lists=lists, reasons={**source.reasons, **dict.fromkeys(lists, LISTS)})
