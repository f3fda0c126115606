"""Columns that say where a row stands, and measure nothing: row numbers, counters and clocks."""

import re
from collections.abc import Sequence

import numpy as np

from isodask.readers.base.names import in_words, is_identifier, listing
from isodask.readers.base.source import COUNTER, IDENTIFIER, Source
from isodask.settings.groups import LARGEST
from isodask_stages.arrays import Array
from isodask_stages.errors import opt, spell

#: In words. A name alone is not enough: `time` may be a reaction's, and `step` a height.
_COUNTING = re.compile(
    r"(.* )?(number|num|no|nr|index|idx)|image|object|frame|slice|step|trial|run|scan|cycle"
)
_CLOCK = re.compile(r"((elapsed|simulation) )?time( ?(stamp|step|point))?( \w{1,7})?|frame|step")
#: The columns are judged by about this many cells, from the first rows.
_JUDGED_CELLS, _FEWEST_JUDGED_ROWS, _MOST_JUDGED_ROWS = 2**20, 64, 4096
#: In fewer rows, an order may be chance.
_FEWEST_IN_ORDER = 12
#: The share of its steps in which a counter or a clock keeps its rule. Rows may have been removed.
_MOSTLY = 0.9


def _head(source: Source, positions: Sequence[int]) -> Array:
    """Columns × rows, with NaN for what is not finite."""
    rows = np.clip(_JUDGED_CELLS // len(positions), _FEWEST_JUDGED_ROWS, _MOST_JUDGED_ROWS)
    head = source.matrix(positions)[:rows].astype(float).T
    return np.where(np.abs(head) < LARGEST, head, np.nan)


def _could_number_the_rows(head: Array, rows: int) -> Array:
    return np.diff(np.sort(head)).all(axis=1) & (np.ptp(head, axis=1) < rows)


def _are_consecutive(values: Array) -> bool:
    return bool(np.all(np.diff(np.sort(values)) == 1))


def _count_rows(head: Array) -> Array:
    """Whether each column counts on from 0 or 1, and perhaps starts again."""
    first = head.min(axis=1, keepdims=True)
    counts_on = np.diff(head) == 1
    keeps_the_rule = (counts_on | (head[:, 1:] == first)).mean(axis=1) >= _MOSTLY
    return keeps_the_rule & (counts_on.mean(axis=1) > 0.55) & np.isin(first[:, 0], (0, 1))


def _count_groups(head: Array) -> Array:
    """Whether each column stays, or goes up by one."""
    steps = np.diff(head)
    moves = (steps != 0).sum(axis=1)
    return (steps >= 0).all(axis=1) & (moves > 0) & ((steps == 1).sum(axis=1) >= _MOSTLY * moves)


def _ticks(values: Array) -> bool:
    """Whether it moves on by equal steps, as far as its rounding shows."""
    steps = np.diff(values)
    usual = np.median(steps)
    return bool(usual > 0 and (np.abs(steps - usual) <= 0.1 * usual).mean() >= _MOSTLY)


def _counters(head: Array, names: list[str]) -> set[int]:
    """Those named so. Under any names, also a count of the rows in groups of uneven sizes, and the
    count of those groups. In groups of even sizes, the two could be a lattice's coordinates."""
    of_rows, of_groups = np.flatnonzero(_count_rows(head)), np.flatnonzero(_count_groups(head))
    found = {at for at in (*of_rows, *of_groups) if _COUNTING.fullmatch(in_words(names[at]))}
    for at in of_rows:
        restarts = np.diff(head[at]) < 0
        sizes = np.diff(np.flatnonzero(restarts), prepend=-1)
        if (np.diff(sizes) > 0).any() and (np.diff(sizes) < 0).any():
            found.add(at)
            found.update(of_groups[((np.diff(head[of_groups]) > 0) == restarts).all(axis=1)])
    return found


def non_measurements(source: Source, positions: Sequence[int]) -> dict[int, str]:
    """Those of a table's columns that identify or count its rows, each with the reason."""
    positions = [at for at in positions if at not in source.faults]
    if not (source.is_table and positions):
        return {}
    head = _head(source, positions)
    names = list(map(source.name, positions))
    reasons: dict[int, str] = {}
    if source.rows >= _FEWEST_IN_ORDER:
        reasons = dict.fromkeys(_counters(head, names), "a counter")
        for at, name in enumerate(names):
            if _CLOCK.fullmatch(in_words(name)) and _ticks(head[at]):
                reasons[at] = "a clock"
    are_whole = ~np.nan_to_num(head % 1).any(axis=1)
    for at in np.flatnonzero(are_whole).tolist():
        if is_identifier(names[at]):
            reasons[at] = IDENTIFIER
    # Along a line, distances are consecutive too.
    are_distances = len(positions) == source.rows and not head.diagonal().any()
    if source.rows >= 3 and not are_distances:
        # The head spares nearly every column of a streamed file a full read.
        suspects = are_whole & _could_number_the_rows(head, source.rows)
        for at in np.flatnonzero(suspects).tolist():
            if _are_consecutive(source.matrix([positions[at]])[:].ravel()):
                reasons[at] = COUNTER
    return {positions[at]: reason for at, reason in reasons.items()}


def order_notes(source: Source, features: Sequence[int]) -> list[str]:
    """For features that only follow the rows' order. A table may be sorted by a measurement."""
    if not source.is_table or source.rows < _FEWEST_IN_ORDER:
        return []
    head = _head(source, features)
    steps = np.diff(head)
    only_rises = (steps >= 0).all(axis=1) & ((steps > 0).mean(axis=1) > 0.5)
    ordered = np.flatnonzero(only_rises | _count_rows(head))
    if not 0 < len(ordered) < len(features):
        return []
    names = [source.name(features[at]) for at in ordered.tolist()]
    note = (
        f"These features follow the order of the rows: {listing(names, 5)}. If one is a time or a "
        f"counter, and no measurement, leave it out, as with {opt.drop(repr(names[0]))}."
    )
    if ordered[0] == 0 and source.file_columns is None:
        note += f" If it is an axis, and the other columns are the samples, give {opt.transpose}."
    return [spell(note)]
