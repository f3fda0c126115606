"""Classes and colours from a column, and labels from a file of their own."""

import csv
import io
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from isodask.inputs.table import Column
from isodask.readers.arrays import vector
from isodask.readers.files import File, readable
from isodask.readers.idx import is_idx, load_idx
from isodask.readers.npy import open_npy
from isodask.readers.source import MISSING
from isodask_stages.errors import InputError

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


def _parsed(words: list[str]) -> Column:
    values = np.array(words, object)
    try:
        return Column(
            values, np.array(["nan" if w.lower() in MISSING else w for w in words], float)
        )
    except ValueError:
        return Column(values)


def _text_labels(file: File, rows: int, encoding: str | None) -> Column:
    records = [record for record in csv.reader(io.StringIO(file.text(encoding))) if record]
    indexed = bool(records) and len(records[0]) == 2 and not records[0][0]  # As pandas and R write.
    if wide := next((record for record in records if len(record) != 1 + indexed), None):
        raise InputError(
            f"{file.path} has the line {','.join(wide)[:60]!r}. Give one label on each line."
        )
    words = [record[-1].strip() for record in records]
    rest = _parsed(words[1:])
    is_word = _parsed(words[:1]).numbers is None
    names_numbers = is_word and rest.numbers is not None
    names_words = (
        len(words) == rows + 1 and words[0] not in words[1:] and (is_word or rest.numbers is None)
    )
    column = rest if indexed or names_numbers or names_words else _parsed(words)
    vector(str(file.path), column.values, rows)
    return column


def read_labels(path: Path, rows: int, encoding: str | None) -> Column:
    with readable(path):
        file = File(path)
        if file.suffix == ".npy":
            return vector(str(path), open_npy(file), rows)
        if is_idx(file.data):
            return vector(str(path), load_idx(file), rows)
        return _text_labels(file, rows, encoding)
