"""Finds each of the input's rows in a table of facts about them, by its name."""

import re
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from isodask.readers.base.cells import is_number
from isodask.readers.base.names import in_words, is_identifier, listing
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, suggestion


class Join(NamedTuple):
    #: The columns that have the names: the input's, and that of the facts.
    own_column: str
    column: str
    #: For each of the input's rows, its row among the facts.
    rows: Array
    #: How many other samples the facts have.
    extra: int

    def note(self, facts: str) -> str:
        note = f"Joined {facts} by its column {self.column!r}."
        if self.extra:
            note += f" Ignored its {self.extra:,} other sample(s)."
        return note


def key_of(name: object) -> str:
    """Equal for two spellings of one name. A spreadsheet may have turned 7 into 7.0."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", str(name).strip()).casefold()


class _Names(NamedTuple):
    """A column that may have them."""

    title: str
    written: list[str]
    keys: list[str]

    @classmethod
    def of(cls, title: str, values: Array) -> "_Names":
        written = [str(value).strip() for value in values.tolist()]
        return cls(title, written, list(map(key_of, written)))

    @property
    def is_titled(self) -> bool:
        return not re.fullmatch(r"column\d+|Unnamed: 0", self.title)

    @property
    def are_numbers(self) -> bool:
        return all(map(is_number, filter(None, self.keys)))

    @property
    def only_counts(self) -> bool:
        """As the index that pandas or R gives to any table does."""
        if self.is_titled or not all(map(str.isdecimal, self.keys)):
            return False
        return max(map(int, self.keys)) <= len(self.keys)

    @property
    def mostly_differ(self) -> bool:
        return 2 * len(set(self.keys)) > len(self.keys)


def _best_kind(columns: list[_Names]) -> list[_Names]:
    """Numbers agree by chance, and so do classes. Each is tried only for want of better names."""
    columns = [column for column in columns if column.mostly_differ] or columns
    return [column for column in columns if not column.only_counts] or columns


def _have_one_title(own: _Names, other: _Names) -> bool:
    return own.is_titled and in_words(own.title).replace(" ", "") == in_words(other.title).replace(
        " ", ""
    )


def _best_pair(own: list[_Names], facts: list[_Names]) -> tuple[_Names, _Names] | None:
    """Two columns of one title, or else those with most names in common. Numbers are names only
    where a table would have its names: under such a title, or in its first column."""
    facts = [column for column in facts if not column.only_counts]
    best, best_rank = None, (False, False, 0)
    for mine in own:
        are_words, keys = not mine.are_numbers, set(mine.keys) - {""}
        for other in facts:
            alike = _have_one_title(mine, other)
            if not (are_words or alike or is_identifier(other.title) or other is facts[0]):
                continue
            shared = len(keys.intersection(other.keys))
            if shared and (alike, are_words, shared) > best_rank:
                best, best_rank = (mine, other), (alike, are_words, shared)
    return best


def _check_distinct(names: list[str], where: str) -> None:
    repeated = [repr(name) for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(
            f"Names are repeated in {where}: {listing(repeated, 5)}. Give each sample one row, "
            "with a name of its own."
        )


def _spelled(own: _Names, other: _Names) -> tuple[list[str], list[str]]:
    """Letter case counts only where it tells two of the input's rows apart."""
    if len(set(own.keys)) < len(set(own.written)):
        return own.written, other.written
    as_written = dict(zip(other.keys, other.written, strict=True))
    as_written |= zip(own.keys, own.written, strict=True)
    return own.written, [as_written[key] for key in other.keys]


def join(own: Mapping[str, Array], facts: Mapping[str, Array], what: str) -> Join:
    """`own` has the input's columns that may name its rows. `what` names the facts, in messages."""
    candidates = _best_kind([_Names.of(*column) for column in own.items()])
    pair = _best_pair(candidates, [_Names.of(*column) for column in facts.items()])
    if pair is None:
        shown = listing(map(repr, candidates[0].written[:3]))
        raise InputError(
            f"No column of {what} has the names of the input's rows, such as {shown}. Its columns "
            f"are {listing(facts)}. Write the names alike in both."
        )
    names, others = _spelled(*pair)
    own_column, column = (each.title for each in pair)
    _check_distinct(names, f"the input's column {own_column!r}")
    _check_distinct(others, f"the column {column!r} of {what}")
    places = {name: row for row, name in enumerate(others) if name}
    absent = [name for name in names if name not in places]
    if absent:
        near = suggestion(absent[0], places.keys() - set(names))
        raise InputError(
            f"The column {column!r} of {what} lacks {len(absent):,} of the input's {len(names):,} "
            f"names: {listing(map(repr, absent), 5)}.{near} Correct them, or add a row for each."
        )
    rows = np.array([places[name] for name in names])
    return Join(own_column, column, rows, len(places) - len(names))
