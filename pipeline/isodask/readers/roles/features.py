"""Which columns are the features: by default, or as a saved model expects them."""

import re
from collections.abc import Container, Sequence

import numpy as np

from isodask.inputs.table import Columns
from isodask.readers.base.source import INDEX, Source, distinct_names, listing
from isodask_stages.errors import InputError, opt, suggestion

#: In words: id, sample id, sampleid, subject, patient no; but not lipid, or the gene ID2.
_IDENTIFIER = re.compile(
    r"(.* )?(u?id|identifier)|id (no|nr|num|number|code)|id of .*"
    r"|(sample|subject|patient|participant|case|row|record|cell|site|user) ?id"
    r"|(subject|patient|participant)( no| nr| num| number)?|sample (no|nr|num|number)"
)


def remaining(source: Source, excluded: Container[int]) -> Sequence[int]:
    everything = range(source.width)
    if not excluded:
        return everything
    return [at for at in everything if at not in excluded]


def _are_consecutive(values: np.ndarray) -> bool:
    ordered = np.sort(values)
    return bool(ordered[0] % 1 == 0 and np.all(np.diff(ordered) == 1))


def row_counters(source: Source, positions: Sequence[int]) -> list[int]:
    """The columns that merely number the rows: consecutive integers, in any order."""
    positions = [at for at in positions if at not in source.faults]
    if not source.is_table or source.rows < 3 or not positions:
        return []
    head = np.nan_to_num(
        source.matrix(positions)[:64].astype(float), nan=0.5, posinf=0.5, neginf=0.5
    )
    if len(positions) == source.rows and not head.diagonal().any():
        return []  # Distances, which along a line are consecutive too.
    # The first rows rule out nearly every column, which spares a streamed file a full read.
    head.sort(axis=0)
    likely = (head % 1 == 0).all(0) & np.diff(head, axis=0).all(0) & (np.ptp(head, 0) < source.rows)
    suspects = [at for at, suspect in zip(positions, likely, strict=True) if suspect]
    return [at for at in suspects if _are_consecutive(source.matrix([at])[:].ravel())]


def identifiers(source: Source, positions: Sequence[int]) -> list[int]:
    """The columns of whole numbers whose names say that they identify a row or its subject."""
    if not (source.is_table and source.names):
        return []
    named = [at for at in positions if at not in source.faults and is_identifier(source.name(at))]
    heads = ((at, source.matrix([at])[:4096]) for at in named)
    return [at for at, head in heads if not (head[np.isfinite(head)] % 1).any()]


def is_identifier(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().strip()
    return _IDENTIFIER.fullmatch(words) is not None


def _by_name(names: Sequence[str], wanted: Sequence[str]) -> list[int]:
    places = {name.casefold(): at for at, name in enumerate(names)}
    exact = {name: at for at, name in enumerate(names)}
    found: dict[int, None] = {}
    absent = []
    for name in wanted:
        at = exact.get(name, places.get(name.casefold()))
        if at is None or at in found:
            absent.append(name)
        else:
            found[at] = None
    if absent:
        near = suggestion(absent[0], (name for name, at in exact.items() if at not in found))
        raise InputError(
            f"The model needs columns that the file lacks: {listing(absent)}.{near} "
            "Add or rename them."
        )
    return list(found)


def expected_features(source: Source, expected: Columns, named: set[int]) -> Sequence[int]:
    """`named` are the columns that the options gave another role."""
    if expected.names and source.names:
        if source.names == distinct_names(expected.names):  # From Python, they may repeat.
            return range(source.width)
        return _by_name(source.names, expected.names)
    unfit = named | {at for at, reason in source.reasons.items() if reason == INDEX}
    if (
        expected.positions
        and source.width == expected.width
        and unfit.isdisjoint(expected.positions)
    ):
        return expected.positions
    for excluded in (unfit, named | set(source.reasons)):
        if source.width - len(excluded) == expected.count:
            return remaining(source, excluded)
    layout = ""
    if expected.positions:
        layout = f", or all {expected.width:,} columns of its own file"
    raise InputError(
        f"The file has {source.width:,} columns, but the model needs {expected.count:,} features"
        f"{layout}. Give the same columns, or leave others out with {opt.drop}."
    )
