"""Classes and colours from a column."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.inputs.table import Column
from isodask.readers.source import MISSING

#: Whole numbers with up to this many values colour a plot as classes.
_MOST_COLOR_CLASSES = 20


def _number_text(number: Any) -> str:
    return "" if number != number else str(number + 0).removesuffix(".0")  # + 0 clears −0


def classes(column: Column) -> NDArray[Any]:
    """Text that is equal for equal classes. Among words, NA may be North America, so it stays."""
    if column.numbers is not None:
        distinct, inverse = np.unique(column.numbers, return_inverse=True)
        return np.array([_number_text(number) for number in distinct], str)[inverse]
    words = (str(value).strip() for value in column.values.tolist())
    return np.array(["" if word == "?" else word for word in words], str)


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
