"""Text whose first line counts its rows: word2vec's vectors, and PHYLIP's or mothur's distances."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from isodask.inputs.table import Column
from isodask.readers.base.arrays import matrix_source
from isodask.readers.base.cells import is_number, parse
from isodask.readers.base.source import INDEX, Source, distinct_names
from isodask.readers.text.dialect import BLANKS, ragged
from isodask.readers.text.grid import Grid, transposed, typed_source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_COUNTS = re.compile(r"\s*(\d{1,10})(?:[ \t]+(\d{1,10}))?[ \t]*\n\s*(\S.*)", re.ASCII)


def _words(line: str) -> list[str]:
    return re.findall(r"\S+", line, re.ASCII)


def read_counted(text: str, reading: Reading) -> Source | None:
    """None if the text is in neither format."""
    start = _COUNTS.match(text)
    if not start:
        return None
    count = int(start[1])
    first_line = text.count("\n", 0, start.start(3)) + 1
    if start[2] is None:
        has_blanks = re.search(r"\S[ \t]+\S", text[:100_000])  # Or it is a single column.
        if not has_blanks:
            return None
        return _distances(text[start.start(3) :].split("\n"), count)
    width = int(start[2]) + 1
    first = _words(start[3])
    if len(first) != width or (width == 2 and is_number(first[0])):
        return None
    if reading.transpose:
        raise InputError(f"Each line of word vectors is a sample. Leave out {opt.transpose}.")
    return _vectors(text[start.start(3) :].split("\n"), first_line, count, width)


def _vectors(lines: list[str], first_line: int, count: int, width: int) -> Source:
    """Nothing in them is a quote, a comment or a total."""
    numbers = first_line + np.flatnonzero([bool(line.strip()) for line in lines])
    if len(numbers) != count:
        raise InputError(
            f"The first line announces {count:,} vectors, and {len(numbers):,} follow. Correct or "
            "delete that line, or get the whole file."
        )
    cells = pc.ascii_split_whitespace(
        pc.ascii_trim_whitespace(pa.array(lines, pa.large_string()).take(numbers - first_line))
    )
    lengths = pc.list_value_length(cells).to_numpy()
    is_ragged = lengths != width
    if is_ragged.any():
        at = is_ragged.argmax()
        raise ragged(numbers[at], lengths[at], width, BLANKS)
    grid = replace(transposed(Grid.of(cells.flatten(), count, None)), lines=numbers)
    source = typed_source(grid, None, ".")
    return replace(source, reasons={**source.reasons, 0: INDEX})


def _records(lines: list[str]) -> list[tuple[str, list[str]]]:
    """Each row's name and values. PHYLIP continues a long row on lines that start with a blank."""
    records: list[tuple[str, list[str]]] = []
    for line in filter(str.strip, lines):
        words = _words(line)
        if records and line[0] in " \t" and is_number(words[0]):
            records[-1][1].extend(words)
        elif "\t" in line:
            name, _, rest = line.strip(" ").partition("\t")
            records.append((name.strip(), _words(rest)))
        elif words:
            named = next((at for at in range(1, len(words)) if is_number(words[at])), len(words))
            records.append((" ".join(words[:named]), words[named:]))
    return records


def _distances(lines: list[str], count: int) -> Source | None:
    """Square, or either triangle with or without its diagonal."""
    records = _records(lines)
    lengths = [len(values) for _, values in records]
    rows = np.arange(len(records))
    spans: list[tuple[Any, Any]] = [
        (0, len(rows)),
        (0, rows),
        (0, rows + 1),
        (rows + 1, len(rows)),
        (rows, len(rows)),
    ]
    fitting = [span for span in spans if np.array_equal(span[1] - span[0] + 0 * rows, lengths)]
    if len(records) < 3 or not fitting:
        return None
    if len(records) != count:
        raise InputError(
            f"The first line announces {count:,} rows of distances, and {len(records):,} follow. "
            "Correct that line, or get the whole file."
        )
    cells = pa.array((value for _, values in records for value in values), pa.large_string())
    parsed = parse(cells, ".")
    if parsed.word is not None:
        raise InputError(f"{cells[parsed.word].as_py()[:60]!r} is among the distances. Correct it.")
    first = np.reshape(fitting[0][0], (-1, 1))
    stop = np.reshape(fitting[0][1], (-1, 1))
    given = np.broadcast_to((first <= rows) & (rows < stop), (count, count))
    matrix = np.zeros((count, count))
    matrix.T[given] = parsed.numbers
    matrix[given] = parsed.numbers
    names = np.array([name for name, _ in records], object)
    source = replace(matrix_source(matrix), names=distinct_names(names))
    return source.with_column("name", Column(names), INDEX)
