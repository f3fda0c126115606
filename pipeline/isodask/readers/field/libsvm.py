"""LIBSVM text: on each line a label, then index:value for the features that are not zero."""

import io
import re
from dataclasses import replace
from typing import Any

import numpy as np

from isodask.inputs.table import Column, Columns
from isodask.readers.base.arrays import array_source
from isodask.readers.base.files import File
from isodask.readers.base.limits import MAX_FEATURES
from isodask.readers.base.source import Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_START = re.compile(
    r"(?:[ \t]*(?:#.*|[-+\d.]+[ \t]*)?\n)*+"  # comments, and rows of zeros
    r"[ \t]*[^\s:;]+(?:[ \t]+(?:qid|\d+):[^\s:,;]+)++[ \t]*(?:#.*)?$",
    re.MULTILINE,
)


def is_libsvm(text: str) -> bool:
    return _START.match(text) is not None


def _parse(text: str) -> Any:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)


def _first_bad_line(lines: list[str]) -> int:
    """By bisection, since the parser's errors name no line."""
    lo, hi = 0, len(lines)
    while hi - lo > 1:
        middle = (lo + hi) // 2
        try:
            _parse("\n".join(lines[lo:middle]))
            lo = middle
        except (ValueError, OverflowError):
            hi = middle
    return lo


def _load(file: File, text: str) -> Any:
    for found in re.finditer(r"\s(\d{9,30}):", text):
        if int(found[1]) > MAX_FEATURES:
            raise InputError(
                f"{file.path} has the feature index {found[1]}; the limit is {MAX_FEATURES:,}. "
                "Number the features from 1."
            )
    try:
        return _parse(text)
    except (ValueError, OverflowError) as error:
        raise InputError(
            f"Line {_first_bad_line(text.split(chr(10))) + 1:,} of {file.path} is not LIBSVM: "
            f"{str(error)[:100].rstrip('.')}. Write a number, then index:value in rising order."
        ) from error


def read_libsvm(file: File, text: str, reading: Reading, expected: Columns | None) -> Source:
    if reading.transpose:
        raise InputError(f"A LIBSVM file has a sample on each line. Leave out {opt.transpose}.")
    matrix, labels = _load(file, text)
    # A file that counts from 0 gets its indices as names. That is how a model knows it for
    # later files, in which index 0 may not occur.
    from_zero = 0 in matrix.indices or bool(expected and (expected.names or "")[:1] == ("0",))
    if not from_zero:
        matrix = matrix[:, 1:]
    if expected and (not from_zero or expected.names):
        matrix.resize(len(labels), max(matrix.shape[1], expected.width or expected.count))
    filled = [bool(line.partition("#")[0].strip()) for line in text.split("\n")]
    source = array_source(file.path, matrix)
    if from_zero:
        source = replace(source, names=tuple(map(str, range(matrix.shape[1]))))
    source = source.with_column("label", Column.of(_whole_if_possible(labels)), "the file's label")
    return replace(source, label="label", lines=np.flatnonzero(filled) + 1)


def _whole_if_possible(labels: Any) -> Any:
    whole = np.all(np.abs(labels) < 2**53) and np.all(labels == np.round(labels))
    if not whole:
        return labels
    return labels.astype(np.int64)
