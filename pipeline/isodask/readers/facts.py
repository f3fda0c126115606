"""Reads a table of facts about samples, in any format. It may hold no number at all."""

from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import Any, NamedTuple

import pyarrow.compute as pc

from isodask.inputs.table import Column
from isodask.readers.base.files import File, readable
from isodask.readers.base.names import distinct_names
from isodask.readers.base.source import Source
from isodask.readers.formats import SHEETS, is_json_lines, is_plain_text, read_source
from isodask.readers.other_formats import refuse_by_content, refuse_by_name
from isodask.readers.roles.joining import LazyColumns, key_of
from isodask.readers.text.delimited import table_cells, without_hint
from isodask.readers.text.dialect import BLANKS, first_lines, split
from isodask.readers.text.grid import Grid
from isodask.readers.text.header import first_row
from isodask.readers.text.json_lines import json_cells
from isodask.readers.text.sheets import sheet_cells
from isodask.readers.text.trimming import without_empty_rows, without_margins, without_title
from isodask.readers.text.typed import typed_source
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, as_flag


class Facts(NamedTuple):
    cells: LazyColumns
    #: The columns, for some of the rows. Text gets its types only then, so that a row of units or
    #: of another study does not make words of a column of numbers.
    typed: Callable[[Array], list[Column]]


def _rows_with_a_name(rows: Iterable[list[Any]], keys: Container[str]) -> int:
    return sum(any(key_of(cell) in keys for cell in row) for row in rows)


def _delimiter(text: str, keys: Container[str]) -> str | None:
    """The one that leaves most names whole. A table of words shows no other sign of it."""
    lines = first_lines(text)
    found = {}
    for mark in "\t", ",", ";", "|", BLANKS:
        rows = (record.cells for record in split(lines, mark) if len(record.cells) > 1)
        found[mark] = _rows_with_a_name(rows, keys)
    best = max(found, key=found.__getitem__)
    return best if found[best] else None


def _text_cells(file: File, reading: Reading, names: set[str], keys: set[str]) -> Grid:
    refuse_by_name(file)
    refuse_by_content(file)
    text, declared = without_hint(file.text(reading.encoding))
    if is_json_lines(file, text):
        return json_cells(text)
    return table_cells(text, declared or _delimiter(text, keys), None, names)


def _sheet_cells(file: File, reading: Reading, keys: set[str]) -> Grid:
    def lists_the_samples(rows: list[list[Any]]) -> bool:
        return _rows_with_a_name(rows, keys) > 1

    return sheet_cells(file, reading.metadata_key, reading.decimal, lists_the_samples)


def _from_cells(grid: Grid, decimal: str | None) -> Facts:
    grid = without_margins(without_title(without_empty_rows(grid)))
    names = distinct_names(first_row(grid[:1].head()))
    directives = pc.starts_with(grid[1:].column(0), "#q2:", ignore_case=True)  # QIIME's
    body = grid[1:][~directives.to_numpy(False)]

    def cells(at: int) -> Array:
        return body.column(at).to_numpy(False)

    def typed(rows: Array) -> list[Column]:
        return typed_source(body[rows], names, decimal).columns(range(len(names)))

    return Facts({name: partial(cells, at) for at, name in enumerate(names)}, typed)


def _from_source(source: Source) -> Facts:
    """Of a format that has types. An AnnData's facts are its `obs`."""
    columns = {name: source.extras[name]() for name in source.attached}
    if source.is_table:
        own = source.columns(range(source.width))
        columns = dict(zip(source.all_names(), own, strict=True)) | columns
    if not columns:
        raise InputError("It is no table with named columns. Save it as CSV.")
    cells = {name: column.values.view for name, column in columns.items()}
    return Facts(cells, lambda rows: [column[rows] for column in columns.values()])


def _read(file: File, reading: Reading, own: dict[str, Array]) -> Facts:
    names = {str(name).strip() for column in own.values() for name in column.tolist()}
    keys = set(map(key_of, names)) - {""}
    if file.suffix in SHEETS:
        return _from_cells(_sheet_cells(file, reading, keys), reading.decimal)
    if is_plain_text(file):
        return _from_cells(_text_cells(file, reading, names, keys), reading.decimal)
    as_it_is = Reading(header="no", encoding=reading.encoding)
    return _from_source(read_source(file, as_it_is, None))


def _spelling(name: str, value: str | None) -> str:
    """The options that speak of the input alone are no remedy here."""
    if name == "key":
        return as_flag("metadata_key", value)
    if name in ("encoding", "decimal"):
        return as_flag(name, value)
    return name


def read_facts(file: File, reading: Reading, own: dict[str, Array]) -> Facts:
    """`own` has the input's columns that may name the samples."""
    with readable(file.path):
        try:
            return _read(file, reading, own)
        except InputError as error:
            error.respell(_spelling)
            raise InputError(f"In the metadata {file.path}: {error}") from error.__cause__
