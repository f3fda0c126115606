"""Where a table starts, and which of its first rows name the columns."""

import itertools
import re
from itertools import pairwise

from isodask.inputs.table import Columns
from isodask.readers.base.cells import is_list, is_number, is_value, is_word
from isodask.readers.base.source import MISSING
from isodask.readers.text.grid import Row
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt


def _numeric_columns(rows: list[Row]) -> list[int]:
    return [
        at
        for at, cells in enumerate(zip(*rows, strict=True))
        if sum(map(is_number, cells)) >= max(1, sum(map(is_word, cells)))
    ]


def wordy_columns(rows: list[Row]) -> list[int]:
    """Those with no more numbers than words below the first row. Rows without a number, such as
    one of classes, tell nothing."""
    body = [row for row in rows[1:] if any(map(is_number, row))] or rows[1:]
    return [
        at
        for at, cells in enumerate(zip(*body, strict=True))
        if sum(map(is_number, cells)) <= sum(map(is_word, cells))
    ]


def first_row(rows: list[Row]) -> Row:
    """Without the mark that numpy.savetxt puts before a header."""
    return [rows[0][0].removeprefix("# "), *rows[0][1:]]


def header_depth(rows: list[Row], least: int) -> int:
    """Below the first `least`, a row with words above the numbers and no number of its own is a
    part of the header: one of units, of types, or of more names."""
    depths = range(least, len(rows))
    first_values = next((at for at in depths if any(map(is_value, rows[at]))), None)
    if first_values == least:
        return least
    numeric = _numeric_columns(rows[least:])
    for depth in depths:
        if depth == first_values or not any(is_word(rows[depth][at]) for at in numeric):
            return depth
    return least


def _filled_to_the_right(row: Row) -> Row:
    """A name above several columns may be written only above the first, as in merged cells."""
    filled = row[:1]
    for cell in row[1:]:
        filled.append(cell or filled[-1])
    return filled


def joined_names(header: list[Row]) -> Row:
    """From as many of the header's rows as it takes to tell the columns apart."""
    names = first_row(header)
    above: list[Row] = []
    for row in [names, *header[1:]]:
        if len(row) > 2 and len(set(row[1:])) == 1:
            continue  # It says the same of all.
        names = [" ".join(cells).strip() for cells in zip(*above, row, strict=True)]
        if len(set(names)) == len(names) and all(names[1:]):
            break
        above.append(_filled_to_the_right(row))
    return names


def title_rows(rows: list[Row]) -> int:
    """How many rows stand above the table: they start with a word and are mostly empty."""
    width = max(sum(map(bool, row)) for row in rows)
    count = 0
    for row in rows[:-1]:
        filled = [cell for cell in row if cell]
        if len(filled) > max(1, width // 2) or all(row[1:]) or not is_word(filled[0]):
            break
        count += 1
    if any(map(is_number, rows[count])) and sum(map(is_word, rows[count])) * 2 <= width:
        # No header follows, so a row with numbers is data with gaps.
        return next((at for at in range(count) if any(map(is_number, rows[at]))), count)
    return count


def names_its_rows(rows: list[Row]) -> bool:
    """Whether the first column repeats the first row, as in a matrix of distances."""
    column = [row[0] for row in rows[1:]]
    return len(set(column)) == len(column) > 2 and column == rows[0][1 : len(column) + 1]


def _is_axis(cells: Row) -> bool:
    """Whether numbers run like years or wavelengths: evenly, or rising for a long way."""
    try:
        numbers = [float(cell.replace(",", ".")) for cell in cells]
    except ValueError:
        return False
    steps = [after - before for before, after in pairwise(numbers)]
    even = len(steps) >= 3 and len(set(steps)) == 1 and all(map(str.isdecimal, cells))
    years = bool(steps) and all(re.fullmatch(r"(19|20)\d\d", cell) for cell in cells)
    return (even or years or len(steps) >= 11) and (min(steps) > 0 or max(steps) < 0)


def _is_whole(cell: str) -> bool:
    return cell.lstrip("-").isdecimal()


def _counts_from(start: int, cells: Row) -> bool:
    return cells == list(map(str, range(start, start + len(cells))))


def _stands_out(first: Row, body: list[Row]) -> bool:
    """Whether the first row is an axis, or counts upwards, and the rows below do no such thing."""
    if _is_axis(first):
        return not any(map(_is_axis, body))
    counts = first == ["0"] or (len(first) > 1 and _counts_from(1, first))
    whole = list(map(_is_whole, itertools.chain(*body)))
    return counts and len(body) > 2 and sum(whole) < len(whole) / 10


def _numbers_are_names(rows: list[Row], numeric: list[int]) -> bool | None:
    """For a first row with numbers above numeric columns. None if it could be either."""
    numbered = [at for at in numeric if is_number(rows[0][at])]
    first, *body = ([row[at] for at in numbered] for row in rows)
    words = sum(is_word(rows[0][at]) for at in numeric)
    if words > len(first):
        return True
    if len(first) > 1 and _counts_from(0, first):  # pandas' default
        fractions = any(is_number(cell) and not _is_whole(cell) for cell in itertools.chain(*body))
        long = len(first) >= 10 and not any(map(_is_axis, body))
        if words or long or not rows[0][0] or (fractions and len(first) > 2):
            return True
        return None
    if not rows[0][0] and all(rows[0][1:]) and _is_index([row[0] for row in rows[1:]]):
        return True if _is_axis(first) else None
    return None if words or _stands_out(first, body) else False


def counts_rows(cells: Row) -> bool:
    """As the index of pandas or R does."""
    return _counts_from(0, cells) or _counts_from(1, cells)


def _is_index(cells: Row) -> bool:
    return counts_rows(cells) or (all(map(is_word, cells)) and len(set(cells)) == len(cells))


def has_header(rows: list[Row], reading: Reading, expected: Columns | None) -> bool:
    """Judged from the first rows, with their cells trimmed."""
    first = rows[0]
    wanted = {name.casefold() for name in (expected and expected.names) or ()}
    if len(rows) == 1:
        return not any(is_number(cell) or is_list(cell) for cell in first)
    if wanted and wanted <= {cell.casefold() for cell in first}:
        return True
    named = {name.strip().casefold() for name in (*reading.named_columns(), *reading.drop)}
    if any(map(is_word, named.intersection(map(str.casefold, first)))):
        return True
    above_lists = [name for name, cell in zip(first, rows[-1], strict=True) if is_list(cell)]
    if above_lists:
        return not all(is_list(cell) or cell.lower() in MISSING for cell in above_lists)
    numeric = _numeric_columns(rows[1:])
    if numeric == [0] and not first[0] and _is_index([row[0] for row in rows[1:]]):
        return True
    if names_its_rows(rows) and not is_number(first[0]):
        return True
    if not any(is_number(first[at]) for at in numeric):
        return any(is_word(first[at]) for at in numeric or range(len(first)))
    verdict = _numbers_are_names(rows, numeric)
    if verdict is None:
        odd = next(
            (f", with {first[at]!r} above numbers" for at in numeric if is_word(first[at])), ""
        )
        shown = ", ".join(first[:6])
        if len(first) > 6:
            shown += ", …"
        raise InputError(
            f"The first row ({shown}){odd} could be names or data. Give {opt.header('yes')} if it "
            f"names the columns, or else {opt.header('no')}."
        )
    return verdict
