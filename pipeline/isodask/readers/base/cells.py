"""What the text of a cell means. Columns stay Arrow arrays, with no Python string per cell."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from isodask.readers.base.source import MISSING
from isodask_stages.errors import InputError, opt

#: For each decimal mark, what may stand between thousands.
_GAP = {".": "[,'’ \u00a0\u202f]", ",": "[.'’ \u00a0\u202f]"}


def _pattern(decimal: str) -> str:
    """A number with this decimal mark, and perhaps the other mark between its thousands."""
    whole = f"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{_GAP[decimal]}[0-9]{{3}})+)"
    digits = f"(?:{whole}(?:[{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    return f"[-+−]?(?:{digits}(?:[eE][-+−]?[0-9]+)?|(?i:inf|infinity))"


_EITHER = f"(?:{_pattern('.')}|{_pattern(',')})"
#: A number that is not plain, such as 12%, $5, (3.5), <0.1 or 1D+00. Its column is not mere text.
_DRESSED = f"^[-−(<>~'$€£¥\\s]*{_EITHER}(?:[dD][-+][0-9]+)?[-)%$€£¥*\\s\u00a0]*$"
_NUMBER = re.compile(_EITHER)
#: A number and its unit, such as 39.1 mm, 12kg or 3 m/s.
_WITH_UNIT = f"^{_EITHER}[\\s\u00a0]*(?P<unit>[\\pL°‰][\\pL°/²³·]{{0,7}}[23]?)$"
_TRUTHS = "false", "true"
#: In a list: brackets and separators, and a name such as `np.float64(`.
BETWEEN_VALUES = r"[a-z][\w.]{0,20}\(|dtype=[\w.]+|[][(){},;]"
#: Fewer numbers with no brackets round them may be a date or a telephone number.
_FEWEST_BARE = 8
#: With every digit of the largest float64.
_LONGEST_NUMBER = 400


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell.strip()) is not None


def is_word(cell: str) -> bool:
    return cell.strip().lower() not in (*MISSING, *_TRUTHS) and not is_number(cell)


def is_list(cell: str) -> bool:
    """Of numbers, as Python, NumPy, JSON and SQL write one. NumPy may leave out its middle."""
    if is_number(cell):
        return False
    values = re.sub(BETWEEN_VALUES, " ", cell).split()
    fewest = 2 if re.match(r"\s*[\w.]*[\[({]", cell) else _FEWEST_BARE
    words = set(filter(is_word, values[:_FEWEST_BARE])) - {"..."}
    return len(values) >= fewest and not words and any(map(is_number, values))


def is_value(cell: str) -> bool:
    """Whether it measures something in any form, such as <0.1, 12% or true."""
    return bool(cell.lower() in _TRUTHS or re.match(_DRESSED, cell) or is_list(cell))


def _mask(array: Any) -> NDArray[np.bool_]:
    return array.to_numpy(zero_copy_only=False)


def are_missing(trimmed: Any) -> NDArray[np.bool_]:
    return _mask(pc.is_in(pc.ascii_lower(trimmed), pa.array(MISSING)))


def _starts(cells: Any) -> Any:
    """Enough of each to tell a number. A long text or a list need not be copied whole."""
    if cells.nbytes <= _LONGEST_NUMBER * len(cells):
        return cells
    return pc.utf8_slice_codeunits(cells, 0, _LONGEST_NUMBER)


def _matches(cells: Any, decimal: str) -> NDArray[np.bool_]:
    return _mask(pc.match_substring_regex(cells, f"^{_pattern(decimal)}$"))


def _with_mark(cells: Any, mark: str) -> Any:
    """An even sample of the cells that hold the mark."""
    marked = _starts(cells).filter(pc.match_substring(cells, mark))
    return marked.take(np.arange(0, len(marked), len(marked) // 2000 + 1))


def _ambiguous(number: str) -> InputError:
    return InputError(
        f"The mark in the number {number!r} may separate decimals or thousands. "
        f"Give the file's decimal mark, as {opt.decimal} . or {opt.decimal} ,"
    )


def _check_points(points: Any, columns: Iterable[Any]) -> None:
    """1.234 is a fraction, unless no number proves it and its column also has the likes of 567."""
    if not len(points) or (_matches(points, ".") & ~_matches(points, ",")).any():
        return
    for column in columns:
        head = pc.utf8_trim_whitespace(column[:200])
        grouped = head.filter(pc.match_substring_regex(head, r"^-?[0-9]+\.[0-9]{3}$"))
        if len(grouped) and _mask(pc.match_substring_regex(head, "^-?[0-9]{3}$")).any():
            raise _ambiguous(grouped[0].as_py())


def decimal_mark(blocks: Iterable[Any], columns: Iterable[Any]) -> str:
    """The mark that the file's numbers agree on. 1,234 alone is evidence for neither.

    `blocks` has all the cells in any grouping, and `columns` has them by column.
    """
    with_commas, with_points = [], []
    for block in blocks:
        with_commas.append(_with_mark(block, ","))
        with_points.append(_with_mark(block, "."))
    commas = pc.utf8_trim_whitespace(pa.concat_arrays(with_commas))
    points = pc.utf8_trim_whitespace(pa.concat_arrays(with_points))
    if not len(commas):
        _check_points(points, columns)
        return "."
    cells = pa.concat_arrays([commas, points])
    by_point, by_comma = _matches(cells, "."), _matches(cells, ",")
    if (by_point != by_comma).any():
        return "," if by_comma.sum() > by_point.sum() else "."
    if by_comma[: len(commas)].any():
        raise _ambiguous(cells[int(by_comma.argmax())].as_py())
    return "."


@dataclass(frozen=True)
class Parsed:
    #: NaN where a cell is missing or a word.
    numbers: NDArray[np.float64]
    #: The row of the first cell that is neither a number nor missing.
    word: int | None = None
    #: Whether words are the column's nature, not strays among numbers.
    is_text: bool = False
    #: Whether it holds true and false, which are then 1 and 0.
    is_truth: bool = False


def _floats(cells: Any, decimal: str) -> NDArray[np.float64]:
    """Arrow's cast gives the nearest float64. A point must not pass for a decimal comma."""
    if decimal == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "'"), ",", ".")
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _has_units(cells: Any) -> bool:
    """Whether all are measurements with a unit. Codes such as 1A and 2B differ in their letters,
    and have neither a blank nor a fraction."""
    found = pc.extract_regex(cells, _WITH_UNIT)
    if found.null_count:
        return False
    apart = _mask(pc.match_substring_regex(cells, r"[.,\s]")).mean() > 0.5
    return bool(apart or len(found.field("unit").unique()) == 1)


def _is_text(cells: Any, words: NDArray[np.bool_], filled: NDArray[np.bool_]) -> bool:
    """Identifiers have more different words than numbers; a marker such as n.d. repeats."""
    if _has_units(cells.filter(filled)):
        return False
    numeric = ~words & filled | _mask(pc.match_substring_regex(cells, _DRESSED))
    numbers = cells.filter(numeric)
    text = cells.filter(filled & ~numeric)
    return len(text) > len(numbers) and len(text.unique()) >= len(numbers.unique())


def plain_numbers(cells: Any, decimal: str) -> NDArray[np.float64] | None:
    """The cells as numbers, if every one is a number and nothing else."""
    try:
        _floats(cells[:16], decimal)  # A cast of text fails slowly.
        return _floats(cells, decimal)
    except pa.ArrowInvalid:
        return None


def parse(column: Any, decimal: str) -> Parsed:
    numbers = plain_numbers(column, decimal)
    if numbers is not None:
        return Parsed(numbers)
    cells = pc.utf8_trim_whitespace(_starts(column))
    filled = ~are_missing(cells)
    truths = pc.index_in(pc.ascii_lower(cells), pa.array(_TRUTHS))
    if filled.any() and truths.null_count == (~filled).sum():
        return Parsed(truths.to_numpy(zero_copy_only=False).astype(float), is_truth=True)
    numeric = _matches(cells, decimal)
    plain = pc.replace_substring(
        pc.replace_substring_regex(cells.filter(numeric), _GAP[decimal], ""), "−", "-"
    )
    numbers = np.full(len(cells), np.nan)
    numbers[numeric] = _floats(plain, decimal)
    words = filled & ~numeric
    if not words.any():
        return Parsed(numbers)
    return Parsed(numbers, int(words.argmax()), _is_text(cells, words, filled))
