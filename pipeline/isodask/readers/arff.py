"""Weka's ARFF: a list of attributes, then comma-separated rows."""

import re
from dataclasses import replace

from isodask.readers.delimited import parse_cells
from isodask.readers.grid import typed_source, without_empty_rows
from isodask.readers.source import TEXT, Source
from isodask.settings.groups import Reading
from isodask_stages.errors import InputError, opt

_ATTRIBUTE = re.compile(
    r"""(?im)^[ \t]*@attribute\s+('(?:\\.|[^'])*'|"[^"]*"|[^\s{]+)\s*(\{|\w+)"""
)
_NUMERIC = ("numeric", "real", "integer")


def read_arff(text: str, reading: Reading) -> Source:
    if reading.transpose:
        raise InputError(f"An ARFF file has a sample on each line. Leave out {opt.transpose}.")
    header, *rest = re.split(r"(?im)^[ \t]*@data\b.*", text, maxsplit=1)
    attributes = _ATTRIBUTE.findall(header)
    if not rest or not attributes:
        raise InputError("The file lacks ARFF's @attribute or @data lines. Check its suffix.")
    rows = re.sub(r"(?m)^[ \t]*%.*", "", rest[0])
    if rows.lstrip().startswith("{"):
        raise InputError("Sparse ARFF is not read. Save the data as LIBSVM or as dense ARFF.")
    quote = "'" if re.search(r"(?m)(?:^|,)\s*'", rows) else '"'
    grid = parse_cells(
        rows, header.count("\n") + 1, len(attributes), ",", quote_char=quote, escape_char="\\"
    )
    names = [name.strip("'\"") for name, _ in attributes]
    source = typed_source(without_empty_rows(grid), names, ".")
    kinds = [kind.lower() for _, kind in attributes]
    # The declared types decide: nominal codes are no quantities, and words are no numbers.
    reasons = {at: why for at, why in source.reasons.items() if why != TEXT}
    reasons |= {at: TEXT for at, kind in enumerate(kinds) if kind not in _NUMERIC}
    label = source.name(len(kinds) - 1) if kinds[-1] == "{" else None
    return replace(source, reasons=reasons, label=label)
