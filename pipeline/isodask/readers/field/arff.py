"""Weka's ARFF, read by liac-arff."""

import itertools
import re
from dataclasses import replace

import arff
import numpy as np
import pyarrow as pa

from isodask.readers.base.source import TEXT, Source
from isodask.readers.text.grid import Grid
from isodask.readers.text.typed import typed_source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

#: A quoted value, a comment, a brace, or a plain value.
_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*+'|"(?:\\.|[^"\\])*+"|%.*|[{}]|[^\s,{}%]+|,(?=\s*,)""")
#: liac-arff cuts the fractions off the first of these, and knows no dates.
_SAME_TYPE = {"integer": "numeric", "date": "string"}


def _plain_line(line: str) -> str:
    """Weka also allows tabs between values, a comment after them, and a weight. liac-arff does
    not."""
    tokens = [token.strip(",") for token in _TOKEN.findall(line) if not token.startswith("%")]
    keyword = tokens[0].lower() if tokens else ""
    if keyword == "@attribute" and len(tokens) > 2:
        kind = _SAME_TYPE.get(tokens[2].lower(), tokens[2])
        if kind == "{":
            kind = "{" + ",".join(tokens[3:-1]) + "}"
        return f"@attribute {tokens[1]} {kind}"
    if keyword.startswith("@"):
        return "@relation r" if keyword == "@relation" else keyword
    if keyword == "{":
        raise InputError("Sparse ARFF is not read. Save the data as LIBSVM or as dense ARFF.")
    return ",".join(tokens[:-3] if tokens[-3::2] == ["{", "}"] else tokens)


def _text(value: str | float | None) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def read_arff(text: str, reading: Reading) -> Source:
    if reading.transpose:
        raise InputError(f"An ARFF file has a sample on each line. Leave out {opt.transpose}.")
    written = text.split("\n")
    lines = list(map(_plain_line, written))
    if "@data" not in lines or not any(line.startswith("@attribute") for line in lines):
        raise InputError("The file lacks ARFF's @attribute or @data lines. Check its suffix.")
    # liac-arff wants exactly one @relation, first. An empty line keeps the others' numbers.
    others = ["" if line == "@relation r" else line for line in lines]
    try:
        found = arff.load(["@relation r", *others])
    except arff.ArffException as error:
        raise InputError(
            f"Line {error.line - 1:,} is not valid ARFF: {written[error.line - 2][:60]!r}. Check "
            "its values, and their number, against the @attribute lines."
        ) from None
    names, kinds = zip(*found["attributes"], strict=True)
    start = lines.index("@data") + 1
    numbers = start + 1 + np.flatnonzero(list(map(bool, lines[start:])))
    cells = map(_text, itertools.chain.from_iterable(zip(*found["data"], strict=True)))
    source = typed_source(
        Grid.of(pa.array(cells, pa.large_string()), len(names), numbers), names, "."
    )
    # The declared types decide: nominal codes are no quantities, and words are no numbers.
    reasons = {at: why for at, why in source.reasons.items() if why != TEXT}
    reasons |= {at: TEXT for at, kind in enumerate(kinds) if kind not in ("NUMERIC", "REAL")}
    label = None
    if isinstance(kinds[-1], list):
        label = source.name(len(kinds) - 1)
    return replace(source, reasons=reasons, label=label)
