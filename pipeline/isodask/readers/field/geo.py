"""GEO's series matrix: facts about the samples, above a table with a sample in each column."""

import re
from collections import defaultdict

import pyarrow as pa

from isodask.inputs.table import Columns
from isodask.readers.base.names import unused_name
from isodask.readers.base.source import METADATA, Source
from isodask.readers.text.delimited import read_delimited
from isodask.readers.text.dialect import find_delimiter, first_lines, split
from isodask.readers.text.grid import Grid
from isodask.readers.text.typed import typed_source
from isodask.settings.groups import Reading

_NOT_THE_TABLE = re.compile(r'(?m)^"?!.*')


def _facts(lines: list[list[str]]) -> dict[str, dict[int, str]]:
    """By name and sample. A characteristic names itself, as in `diet: lean`, in any line."""
    facts: dict[str, dict[int, str]] = defaultdict(dict)
    for field, *cells in lines:
        name = unused_name(field[len("!Sample_") :], facts)
        for sample, cell in enumerate(cells):
            tag, colon, value = cell.partition(": ")
            if colon and name.startswith("characteristics"):
                facts[tag.strip()][sample] = value
            elif cell:
                facts[name][sample] = cell
    return facts


def read_series_matrix(text: str, reading: Reading, expected: Columns | None) -> Source:
    """Facts that are the same for all samples, such as the protocols, are left out."""
    table = _NOT_THE_TABLE.sub("", text)
    source = read_delimited(table, reading, expected)
    if not (source.file_columns and source.names):
        return source
    lines = re.findall(r'(?mi)^"?!Sample_.*', text)
    records = split(lines, find_delimiter(first_lines(table)))
    (names,) = source.columns([0])
    places = {name: at for at, name in enumerate(source.file_columns[1:])}
    samples = [places[name.strip()] for name in names.values]
    for name, values in _facts([record.cells for record in records]).items():
        cells = [values.get(sample, "") for sample in samples]
        if len(set(cells)) > 1 and cells != names.values.tolist():
            grid = Grid.of(pa.array(cells, pa.large_string()), 1, None)
            (column,) = typed_source(grid, None, ".").columns([0])
            source = source.with_column(unused_name(name, source.names or ()), column, METADATA)
    return source
