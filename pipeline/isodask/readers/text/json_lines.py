"""JSON Lines: an object on each line. Its values become cells, so it reads as its CSV would."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from isodask.inputs.table import Columns
from isodask.readers.base.source import Source
from isodask.readers.text.grid import Grid
from isodask.readers.text.table import grid_source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError


def _cell(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return f"[{', '.join(_cell(item) or 'nan' for item in value)}]"
    return str(value)


def _cells(record: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """The fields of an inner object are named as outer.inner."""
    cells: dict[str, str] = {}
    for name, value in record.items():
        if isinstance(value, dict):
            cells |= _cells(value, f"{prefix}{name}.")
        else:
            cells[prefix + name] = _cell(value)
    return cells


def _record(line: str, number: int) -> dict[str, str]:
    """Numbers keep their own digits."""
    try:
        record = json.loads(line, parse_float=str, parse_int=str, parse_constant=str)
    except ValueError:
        record = None
    if not isinstance(record, dict):
        raise InputError(
            f"Line {number:,} is no JSON object: {line[:60]!r}. Write one whole object on each "
            "line, or save the data as CSV."
        )
    return _cells(record)


def json_cells(text: str) -> Grid:
    """With the fields' names as the first row."""
    records = {}
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            records[number] = _record(line, number)
    names = dict.fromkeys(name for record in records.values() for name in record)
    if not names:
        raise InputError("The file has no rows. Give a file with data.")
    columns = []
    for name in names:
        cells = [name, *(record.get(name, "") for record in records.values())]
        columns.append(pa.array(cells, pa.large_string()))
    return Grid.of(pa.concat_arrays(columns), len(names), np.array([0, *records]))


def read_json_lines(text: str, reading: Reading, expected: Columns | None) -> Source:
    if not reading.transpose:
        reading = replace(reading, header="yes")
    return grid_source(json_cells(text), reading, expected)
