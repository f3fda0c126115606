"""Which character separates the cells of a text table."""

import csv
import io
import re
from collections import Counter
from dataclasses import dataclass

from isodask.readers.cells import is_number
from isodask_stages.errors import InputError

#: Stands for any run of spaces and tabs.
BLANKS = " "
_NAMES = {"tab": "\t", "\\t": "\t", "space": BLANKS, "comma": ",", "semicolon": ";", "pipe": "|"}


@dataclass(frozen=True)
class Record:
    #: Of its first line, from 0.
    index: int
    cells: list[str]


def ragged(line: int, cells: int, width: int, delimiter: str) -> InputError:
    mark = "blanks" if delimiter == BLANKS else repr(delimiter)
    return InputError(
        f"Line {line:,} has {cells:,} cells separated by {mark}, but the table has {width:,} "
        "columns. Correct or delete the line, or give the right --delimiter."
    )


def first_lines(text: str) -> list[str]:
    """Enough lines to judge by: at least 12 with content, and more if they are short."""
    lines: list[str] = []
    filled = size = 0
    for line in io.StringIO(text[: 2**24]):
        lines.append(line.rstrip("\n"))
        filled += bool(line.strip(" \t\n,;|")) and not line.startswith("#")
        size += len(line)
        if filled >= 100 or (filled >= 12 and size > 50_000):
            break
    return lines


def given_delimiter(value: str) -> str:
    delimiter = _NAMES.get(value.lower(), value)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(f"--delimiter is {value!r}; give one ASCII character, 'tab' or 'space'.")
    return delimiter


def split(lines: list[str], delimiter: str) -> list[Record]:
    """The records that are not blank."""
    if delimiter == BLANKS:
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader((line + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True)
    records, start = [], 0
    try:
        for record in reader:
            if "".join(record).strip():
                records.append(Record(start, record))
            start = reader.line_num
    except csv.Error:
        pass  # A field of over 128 KiB: a wide line that this delimiter does not split.
    return records


def usual_width(records: list[list[str]]) -> int:
    """On a tie the later rows win, since titles come first."""
    widths = Counter(len(record) for record in reversed(records) if record[0][:1] != "#")
    return max(widths, key=widths.__getitem__, default=len(records[-1]) if records else 1)


def _digits(records: list[list[str]], delimiter: str) -> int:
    """How many digits end up in cells that are numbers, in rows of the usual width."""
    width = usual_width(records)
    rows = [record for record in records if len(record) == width > 1]
    if delimiter == BLANKS:  # Blanks also occur inside the cells of other tables.
        rows = [
            row for row in rows if all(is_number(c) or not re.search(r"[,;|]\S", c) for c in row)
        ]
    return sum(sum(map(str.isdigit, cell)) for row in rows for cell in row if is_number(cell))


def find_delimiter(lines: list[str]) -> str:
    """The one that leaves the most numbers whole: `1,5;2,5` is two numbers, not three."""
    tables = {mark: [record.cells for record in split(lines, mark)] for mark in "\t;|," + BLANKS}
    tabbed = tables["\t"][len(tables["\t"]) // 4 :]
    if len({len(record) for record in tabbed}) == 1 and _digits(tabbed, "\t"):
        del tables[BLANKS]
    scores = {mark: _digits(records, mark) for mark, records in tables.items()}
    if any(scores.values()):
        return max(scores, key=scores.__getitem__)
    return max(",\t;|", key=lambda mark: usual_width(tables[mark]))
