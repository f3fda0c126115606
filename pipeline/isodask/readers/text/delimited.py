"""Delimited text, split into cells by Arrow's CSV parser."""

import re
from collections.abc import Container
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from isodask.inputs.table import Columns
from isodask.readers.base.source import Source
from isodask.readers.text.dialect import (
    BLANKS,
    find_delimiter,
    first_lines,
    given_delimiter,
    is_comment,
    ragged,
    split,
    usual_width,
)
from isodask.readers.text.grid import Grid, Row
from isodask.readers.text.preamble import check_titles, fitted_header, table_start
from isodask.readers.text.table import grid_source
from isodask.settings.groups import Reading
from isodask_stages.arrays import spans
from isodask_stages.errors import InputError


def _single_blanks(text: str) -> str:
    lines = pc.split_pattern(pa.array([text], pa.large_string()), "\n").flatten()
    cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    return "\n".join(pc.binary_join(cells, pa.scalar(" ", pa.large_string())).to_pylist())


def _check_closed(text: str, breaks: Any, lines: Any) -> None:
    if text.count('"') % 2:
        raise InputError(
            f'A quote (") in line {lines[np.flatnonzero(breaks)[-1]]:,} is never closed. '
            "Close or remove it."
        )


def _read_cells(data: bytes, width: int, delimiter: str) -> tuple[Any, list[Any]]:
    """The cells as text, column after column, and the records that have another width."""
    odd: dict[int, Any] = {}

    def skip(record: Any) -> str:
        odd[record.number] = record
        return "skip"

    names = list(map(str, range(width)))
    parts = list[Any]()
    # Only the serial reader numbers its records.
    reading = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=min(len(data) + 1, 2**26), column_names=names
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=skip,
    )
    # Arrow takes about 10 kB for each column that it converts, so a wide table is read in parts.
    step = max(1000, len(data) // 5000)
    for span in spans(width, step):
        part = names[span]
        types = dict.fromkeys(part, pa.large_string())
        converting = pyarrow.csv.ConvertOptions(column_types=types, include_columns=part)
        table = pyarrow.csv.read_csv(pa.py_buffer(data), reading, parsing, converting)
        parts.append(pa.concat_arrays([c for column in table.columns for c in column.chunks]))
        del table
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts), list(odd.values())


def _with_literal_quotes(text: str) -> str:
    """Blank-separated words, such as those of word vectors, may hold quotes that enclose nothing.
    If any does, all quotes are the words' own."""
    if '"' not in text or '"' not in re.sub(r'(?a)(?<!\S)"(?:[^"\n]|"")*"(?!\S)', "", text):
        return text
    return re.sub(r'(?a)(?<!\S)"\S*', lambda word: '"' + word[0].replace('"', '""') + '"', text)


def _check_swallowed(text: str, breaks: Any, firsts: Any, width: int, delimiter: str) -> None:
    """Two stray quotes make one cell of all the rows between them."""
    lines = text.split("\n")
    for record in np.flatnonzero(breaks):
        top = firsts[record] - firsts[0]
        own = lines[top : top + breaks[record] + 1]
        if width > 1 and all(line.count(delimiter) == width - 1 for line in own if line):
            raise InputError(
                f'A quote (") in line {firsts[record]:,} runs on to line '
                f"{firsts[record] + breaks[record]:,}, over lines that look like rows. Remove it, "
                "or "
                'write it as "" inside a quoted cell.'
            )


def parse_cells(text: str, first_line: int, width: int, delimiter: str) -> Grid:
    """Every record of `width` cells. Others must be blank, comments, or padded with delimiters."""
    if delimiter == BLANKS:
        text = _single_blanks(text)
    elif f'{delimiter} "' in text:
        # Blanks before a quoted cell. Matching it whole spares its text.
        text = re.sub(f'(?<![^\n{re.escape(delimiter)}]) *("(?:[^"]|"")*+")', r"\1", text)
    cells, odd = _read_cells(text.encode() + b"\n", width, delimiter)
    kept = np.ones(len(cells) // width + len(odd), bool)
    kept[[record.number - 1 for record in odd]] = False
    breaks = np.zeros(len(kept), np.int64)
    if '"' in text:
        breaks[kept] = pc.count_substring(cells, "\n").to_numpy().reshape(width, -1).sum(axis=0)
        breaks[~kept] = [record.text.count("\n") for record in odd]
    lines = first_line + np.arange(len(kept)) + np.cumsum(breaks) - breaks
    if breaks.any():
        _check_closed(text, breaks, lines)
        _check_swallowed(text, breaks, lines, width, delimiter)
    for record in odd:
        written = record.text.strip(f"{delimiter} \t\x1a")
        if written and not is_comment(written.split(delimiter)):
            raise ragged(lines[record.number - 1], record.actual_columns, width, delimiter)
    grid = Grid.of(cells, width, lines[kept])
    return grid[:-1] if text.endswith("\n") and kept[-1] else grid


def _with_header(grid: Grid, names: Row, line: int) -> Grid:
    by_rows = pa.concat_arrays([pa.array(names, grid.cells.type), grid.by_rows()])
    cells = Grid.of(by_rows, len(grid) + 1, None).by_rows()
    note = (
        f"Line {line:,} is one name short, as R writes a header, so the first column is read as "
        "row names. If that line is a title, give --header no."
    )
    grid = Grid.of(cells, grid.width, np.r_[line, grid.lines])
    return grid if names[0] else grid.noting(note)


def table_cells(
    text: str, delimiter: str | None, header: str | None, row_names: Container[str] = ()
) -> Grid:
    """A row that starts with one of `row_names` is known to be data."""
    delimiter = delimiter or find_delimiter(first_lines(text))
    if delimiter == BLANKS:
        text = _with_literal_quotes(text)
    head = first_lines(text)
    records = split(head, delimiter)
    if not records:
        raise InputError("The file has no rows. Give a file with data.")
    width = usual_width([record.cells for record in records])
    start = table_start(records, width)
    above = records[:start]
    skipped = records[start].index
    rows = [record.cells for record in records[start:] if len(record.cells) == width]
    grid = parse_cells(text.split("\n", skipped)[-1], skipped + 1, width, delimiter)
    names = None
    if above and header != "no":
        names = fitted_header(above[-1].cells, rows, row_names)
    if names:
        grid = _with_header(grid, names, above.pop().index + 1)
    else:
        check_titles(above, rows, delimiter)
    if above:
        return grid.noting(f"Skipped the title {head[above[0].index].strip()[:60]!r}.")
    return grid


def without_hint(text: str) -> tuple[str, str | None]:
    """The text without Excel's `sep=;`, and the delimiter that this declares."""
    declared = re.match(r'"?sep=(.)"?[,;\t]*(?=\n)', text, re.IGNORECASE)
    if not declared:
        return text, None
    return text[declared.end() :], declared[1]


def read_delimited(text: str, reading: Reading, expected: Columns | None) -> Source:
    text, delimiter = without_hint(text)
    if reading.delimiter:
        delimiter = given_delimiter(reading.delimiter)
    source = grid_source(table_cells(text, delimiter, reading.header), reading, expected)
    pa.default_memory_pool().release_unused()  # It would count against the budget.
    return source
