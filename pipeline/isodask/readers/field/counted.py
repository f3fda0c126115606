"""Text whose first line counts its rows: word2vec's vectors, and PHYLIP's or mothur's distances."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from isodask.readers.base.cells import is_number
from isodask.readers.base.source import INDEX, Source
from isodask.readers.field.phylip import read_phylip
from isodask.readers.text.dialect import BLANKS, ragged, words_of
from isodask.readers.text.grid import Grid
from isodask.readers.text.typed import typed_source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_COUNTS = re.compile(r"\s*(\d{1,10})(?:[ \t]+(\d{1,10}))?[ \t]*\n\s*(\S.*)", re.ASCII)
#: A count, a comment, and an element with its place.
_XYZ = re.compile(r"\s*\d+[ \t]*\n.*\n[ \t]*([A-Z]\w{0,3}|\d+)([ \t]+[-+]?\d*\.\S*){3}")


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
        return _distances_or_atoms(text, start.start(3), count)
    width = int(start[2]) + 1
    first = words_of(start[3])
    if len(first) != width or (width == 2 and is_number(first[0])):
        return None
    if reading.transpose:
        raise InputError(f"Each line of word vectors is a sample. Leave out {opt.transpose}.")
    return _vectors(text[start.start(3) :].split("\n"), first_line, count, width)


def _distances_or_atoms(text: str, start: int, count: int) -> Source | None:
    distances = read_phylip(text[start:].split("\n"), count)
    if distances is None and _XYZ.match(text):
        raise InputError(
            "The file holds atoms in the XYZ format, which isodask does not read. Align the "
            "frames, and save them as a .npy of frames × atoms × 3."
        )
    return distances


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
    grid = replace(Grid.of(cells.flatten(), count, None).transposed(), lines=numbers)
    source = typed_source(grid, None, ".")
    return replace(source, reasons={**source.reasons, 0: INDEX})
