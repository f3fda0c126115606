"""Which character separates the cells of a text table."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from isodask.readers.base.cells import is_number, is_word
from isodask_stages.errors import InputError, opt

#: Stands for any run of spaces and tabs.
BLANKS = " "
_MOST_TITLE_LINES = 30
_LIST = re.compile(r"[\[({][-+\d.,; \neEnaif]+[\])}]")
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
        f"columns. Correct or delete the line, or give the right {opt.delimiter}."
    )


def is_comment(cells: list[str]) -> bool:
    """A row may start with # too, as in `#2,1.5`."""
    first, *rest = map(str.strip, cells)
    if not first.startswith("#") or re.match(r"#(\s|$)", first):
        return first.startswith("#")
    if not rest:
        return not first[1:].isdecimal()
    numbers = sum(map(is_number, rest))
    return not numbers or sum(map(is_word, rest)) > numbers


def first_lines(text: str) -> list[str]:
    """Enough lines to judge by: at least 12 with content, and more if they are short."""
    lines: list[str] = []
    filled = size = 0
    in_list = False  # NumPy wraps a long one.
    for line in io.StringIO(text[: 2**24]):
        lines.append(line.rstrip("\n"))
        in_list = line.rfind('"[') > line.rfind("]") or (in_list and "]" not in line)
        filled += bool(line.strip(" \t\n,;|")) and not line.startswith("#") and not in_list
        size += len(line)
        if not in_list and (filled >= 100 or (filled >= 12 and size > 50_000)):
            break
    return lines


def given_delimiter(value: str) -> str:
    delimiter = _NAMES.get(value.lower(), value)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\r\n':
        raise InputError(
            f"{opt.delimiter} is {value!r}; give one ASCII character, 'tab' or 'space'."
        )
    return delimiter


def words_of(line: str) -> list[str]:
    """A blank that is not ASCII's may be a part of a word."""
    return re.findall(r"\S+", line, re.ASCII)


def split(lines: list[str], delimiter: str) -> list[Record]:
    """The records that are not blank."""
    if delimiter == BLANKS:
        lines = [" ".join(words_of(line)) for line in lines]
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


def _is_blank_separated(lines: list[str]) -> bool:
    """`csv.Sniffer` knows no runs of blanks, and would split `1,5 2,5` at its decimal commas."""
    rows = [record.cells for record in split(lines, BLANKS)]
    width = usual_width(rows)
    whole = [row for row in rows if len(row) == width and not any(map(_joins_numbers, row))]
    tabs = [line.count("\t") for line in lines if "\t" in line]  # Others may be comments.
    tabbed = len(set(tabs)) == 1 and 2 * len(tabs) > len(lines) and _numbers(lines, "\t")
    return not tabbed and 2 * len(whole) > len(lines) and _numbers(lines, BLANKS) > 0


def _has_comma_header(lines: list[str]) -> bool:
    """Below `age,weight`, the line `34,70 kg` holds two cells, and not a decimal comma."""
    commas = Counter(line.count(",") for line in lines).most_common(1)[0][0]
    return any(
        line.count(",") == commas and re.search(r"[^\W\d],\S", line)
        for line in lines[: len(lines) // 3 + 1]
    )


def _joins_numbers(cell: str) -> bool:
    """Whether another delimiter cuts a number off either end, as in `York,12` or `1.5,`."""
    first, *rest = re.split("[,;|]", cell)
    return bool(rest) and not is_number(cell) and (is_number(first) or is_number(rest[-1]))


def _numbers(lines: list[str], delimiter: str) -> int:
    """How many cells are numbers, in the lines that this delimiter splits."""
    rows = (record.cells for record in split(lines, delimiter))
    return sum(sum(map(is_number, row)) for row in rows if len(row) > 1)


def _width_under(lines: list[str], delimiter: str) -> int:
    return usual_width([record.cells for record in split(lines, delimiter)])


def find_delimiter(lines: list[str]) -> str:
    """The one that `csv.Sniffer` finds, among those that leave the cells numbers."""
    lines = _LIST.sub("list", "\n".join(lines)).split("\n")  # Its own separators say nothing.
    lines = [line for line in lines if line.strip(" \t,;|") and not re.match(r"#\s|#$", line)]
    # Quoted text is taken out: it may hold any mark, and the sniffer is slow to search it.
    lines = [re.sub(r'"[^"]*"', _placeholder, line).replace('"', "") for line in lines]
    body = lines[len(lines) // 3 :]
    if _is_blank_separated(body) and not _has_comma_header(lines):
        return BLANKS
    numbers = {mark: _numbers(body, mark) for mark in "\t;|,"}
    sniffer = csv.Sniffer()
    sniffer.preferred = sorted(filter(numbers.get, numbers), key=lambda mark: -numbers[mark])
    most_skipped = min(len(lines), _MOST_TITLE_LINES) if sniffer.preferred else 0
    for skipped in range(most_skipped):
        with suppress(csv.Error):  # It needs nine lines in ten to agree.
            sample = re.sub("['\"]", "", "\n".join(lines[skipped:]))
            return sniffer.sniff(sample, "".join(sniffer.preferred)).delimiter
    return max(",\t;|", key=partial(_width_under, lines))


def _placeholder(quoted: re.Match[str]) -> str:
    return "0" if is_number(quoted[0][1:-1]) else "text"
