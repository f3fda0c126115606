"""PHYLIP's and mothur's distances: on each line a name, and a row of the matrix or a triangle."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from isodask.inputs.table import Column
from isodask.readers.base.arrays import matrix_source
from isodask.readers.base.cells import is_number, parse
from isodask.readers.base.names import distinct_names
from isodask.readers.base.source import INDEX, Source
from isodask.readers.text.dialect import words_of
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError

#: A row's name, and its values.
_Record = tuple[str, list[str]]
#: PHYLIP's own names have this many characters.
_NAME_WIDTH = 10


def _joined(lines: list[str]) -> list[str]:
    """PHYLIP continues a long row on lines that start with a blank."""
    rows: list[list[str]] = []
    for line in filter(str.strip, lines):
        if rows and line[0] in " \t" and is_number(words_of(line)[0]):
            rows[-1].append(line.replace("\t", " "))
        else:
            rows.append([line.strip(" ")])
    return list(map(" ".join, rows))


def _cut(row: str, at: int) -> _Record:
    return row[:at].strip(), words_of(row[at:])


def _before_first(row: str, mark: str) -> _Record:
    """The name ends before the first number that holds the mark."""
    words = words_of(row)
    for at in range(1, len(words)):
        if mark in words[at] and is_number(words[at]):
            return " ".join(words[:at]), words[at:]
    return " ".join(words), []


def _readings(rows: list[str]) -> Iterator[list[_Record]]:
    """A name may hold blanks and numbers, or touch the first value, so it may end in several
    places. mothur ends it with a tab."""
    if any("\t" in row for row in rows):
        yield [_cut(row, len(row.partition("\t")[0])) for row in rows]
        return
    yield [_before_first(row, "") for row in rows]
    yield [_cut(row, _NAME_WIDTH) for row in rows]
    yield [_before_first(row, ".") for row in rows]


def _given_cells(lengths: list[int]) -> Array | None:
    """For a square, or either triangle with or without its diagonal. None for other lengths."""
    count = len(lengths)
    if lengths == [count] * count:
        return np.ones((count, count), bool)
    for gap in 0, 1:
        rising = list(range(1 - gap, count + 1 - gap))
        if lengths == rising:
            return np.tri(count, k=-gap, dtype=bool)
        if lengths == rising[::-1]:
            return np.tri(count, k=-gap, dtype=bool).T
    return None


def _matrix(records: list[_Record], given: Array) -> Array:
    cells = pa.array((value for _, values in records for value in values), pa.large_string())
    parsed = parse(cells, ".")
    if parsed.word is not None:
        raise InputError(f"{cells[parsed.word].as_py()[:60]!r} is among the distances. Correct it.")
    matrix = np.zeros(given.shape)
    matrix.T[given] = parsed.numbers
    matrix[given] = parsed.numbers
    return matrix


def _source(records: list[_Record], matrix: Array) -> Source:
    names = np.array([name for name, _ in records], object)
    source = replace(matrix_source(matrix), names=distinct_names(names))
    return source.with_column("name", Column(names), INDEX)


def _end_alike(records: list[_Record]) -> bool:
    """As the names do that have swallowed a diagonal of similarities."""
    return len({name.rpartition(" ")[2] for name, _ in records}) == 1


def read_phylip(lines: list[str], count: int) -> Source | None:
    """From the lines below the count. None if they hold no matrix. The best reading has a diagonal
    of zeros, the next best has none, and the worst has another."""
    rows = _joined(lines)
    if len(rows) < 3:
        return None
    without_diagonal = with_other_diagonal = None
    for records in _readings(rows):
        given = _given_cells([len(values) for _, values in records])
        if given is None:
            continue
        if len(rows) != count:
            raise InputError(
                f"The first line announces {count:,} rows of distances, and {len(rows):,} follow. "
                "Correct that line, or get the whole file."
            )
        if given[0, 0]:
            matrix = _matrix(records, given)
            if not matrix.diagonal().any():
                return _source(records, matrix)
            with_other_diagonal = with_other_diagonal or _source(records, matrix)
        elif not (without_diagonal or (with_other_diagonal and _end_alike(records))):
            without_diagonal = _source(records, _matrix(records, given))
    return without_diagonal or with_other_diagonal
