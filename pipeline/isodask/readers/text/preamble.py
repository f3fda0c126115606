"""The lines above a text table whose width differs from its own: titles, and some headers."""

import re
from collections.abc import Container

from isodask.readers.base.cells import is_number, is_word
from isodask.readers.text.dialect import BLANKS, Record, is_comment, ragged
from isodask.readers.text.grid import Row
from isodask_stages.errors import InputError, opt


def table_start(records: list[Record], width: int) -> int:
    """The index of the first record that has the table's width and is no comment."""
    fits = [at for at, record in enumerate(records) if len(record.cells) == width]
    return next((at for at in fits if not re.match(r"#\s|#$", records[at].cells[0])), fits[0])


def fitted_header(above: Row, rows: list[Row], row_names: Container[str]) -> Row | None:
    """The line above the table as its header, if it differs in width for a known reason."""
    width, names = len(rows[0]), list(above)
    if names[0] == "#" and len(names) > width:
        del names[0]
    while len(names) > width and not names[-1].strip():
        names.pop()
    is_data = any(map(is_number, rows[0])) or rows[0][0] in row_names
    if not is_data or not any(map(is_word, names)):
        return None
    if len(names) == width - 1 and not any(row[-1].strip() for row in rows):
        return [*names, ""]
    first = [row[0] for row in rows]
    unique = len(set(first)) == len(first) and all(c.isdecimal() or is_word(c) for c in first)
    if len(names) == width - 1 > 1 and unique and not names[0].startswith("#"):
        return ["", *names]  # R leaves out the name of its row names.
    return names if len(names) == width else None


def _check_lone_name(above: Record, rows: list[Row]) -> None:
    pairs = all(re.fullmatch(r"-?\d+,\d+", ",".join(row)) for row in rows)
    if pairs and len(above.cells) == 1 and not above.cells[0].startswith("#"):
        raise InputError(
            f"Line {above.index + 1:,} has one name, above rows such as {','.join(rows[0])}. "
            f"For one column with decimal commas, give {opt.delimiter} ';'. For two, name both."
        )


def check_titles(above: list[Record], rows: list[Row], delimiter: str) -> None:
    """Refuse to skip what looks like a row of the table, or its header."""
    first = rows[0]
    if above and delimiter == ",":
        _check_lone_name(above[-1], rows)
    if sum(map(is_word, first)) > sum(map(is_number, first)):
        return  # The table has its own header, so nothing above belongs to it.
    for record in above:
        is_data = sum(map(is_number, record.cells)) > sum(map(is_word, record.cells))
        is_header = delimiter != BLANKS and len(record.cells) > 2 and record is above[-1]
        if not is_comment(record.cells) and (is_data or is_header):
            raise ragged(record.index + 1, len(record.cells), len(first), delimiter)
