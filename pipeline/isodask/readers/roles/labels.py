"""Classes and colours from a column."""

import re
import unicodedata
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.inputs.table import Column
from isodask.readers.base.source import MISSING

#: Whole numbers with up to this many values colour a plot as classes.
_MOST_COLOR_CLASSES = 20
#: Digits that a float would not give back: with zeros in front, or too many.
_CODE = re.compile(r"0\d+|-?\d{16,}")


def _number_text(number: Any) -> str:
    return "" if number != number else str(number + 0).removesuffix(".0")  # + 0 clears −0


def _words(column: Column) -> list[str]:
    """An accent is the same whether or not it was written as a character of its own."""
    return [unicodedata.normalize("NFC", str(value).strip()) for value in column.values.tolist()]


def _spelling(word: str) -> str:
    """+1 and 1.0 are 1. But 1.10 is not 1.1, nor 007 7: those may be codes."""
    return re.sub(r"^\+|[.,]0*$", "", word)


def keeps_distinct(column: Column) -> bool:
    """Whether the column's numbers say all that its text does."""
    if column.numbers is None:
        return False
    if column.values.dtype.kind in "iuf":
        return True
    known = ~np.isnan(column.numbers)
    spellings = {_spelling(word) for word in set(compress(_words(column), known))}
    if any(map(_CODE.fullmatch, spellings)):
        return False
    return len(spellings) == len(np.unique(column.numbers[known]))


def classes(column: Column) -> NDArray[Any]:
    """Text that is equal for equal classes. Among words, NA may be North America, so it stays.

    The array holds objects. One of NumPy's strings would give every row the longest one's size.
    """
    if column.numbers is None:
        words = np.array(_words(column), object)
        words[words == "?"] = ""
        return words
    if keeps_distinct(column):
        distinct, inverse = np.unique(column.numbers, return_inverse=True)
        return np.array([_number_text(number) for number in distinct], object)[inverse]
    words = np.array([_spelling(word) for word in _words(column)], object)
    words[np.isnan(column.numbers)] = ""
    return words


def class_notes(name: str, labels: NDArray[Any]) -> list[str]:
    return [
        f"{word!r} in {name} is read as a class. Empty those cells if they are missing."
        for word in sorted(set(labels.tolist()))
        if word and word.lower() in MISSING and word.lower() != "none"
    ]


def colors(column: Column, is_label: bool) -> NDArray[Any]:
    if column.numbers is None:
        return classes(column)
    distinct = np.unique(column.numbers[np.isfinite(column.numbers)])
    if np.all(distinct % 1 == 0) and (is_label or len(distinct) <= _MOST_COLOR_CLASSES):
        return classes(column)
    return column.numbers.astype(np.float64)
