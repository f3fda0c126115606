"""Finds each of the input's rows in a table of facts about them, by its name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from isodask.readers.base.cells import is_number
from isodask.readers.base.names import UNNAMED, in_words, is_identifier, listing
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, suggestion

#: By their titles. Only one at a time need be in memory.
LazyColumns = Mapping[str, Callable[[], Array]]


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
    key = unicodedata.normalize("NFC", str(name).strip()).casefold()
    if key.endswith((".0", ",0")) and key[:-2].isdecimal():
        return key[:-2]
    return key


def is_titled(title: str) -> bool:
    """Not by us, and not by pandas."""
    return title not in UNNAMED and not re.fullmatch(r"column\d+", title)


def are_one_title(title: str, other: str) -> bool:
    letters, others = (in_words(each).replace(" ", "") for each in (title, other))
    return is_titled(title) and letters == others


@dataclass(frozen=True)
class _Names:
    """A column that may have them."""

    title: str
    values: Array

    @property
    def written(self) -> list[str]:
        return [str(value).strip() for value in self.values.tolist()]

    @cached_property
    def keys(self) -> set[str]:
        return set(map(key_of, self.values.tolist())) - {""}

    @cached_property
    def are_words(self) -> bool:
        return not all(map(is_number, self.keys))

    @property
    def is_bare_index(self) -> bool:
        """As pandas or R gives to any table."""
        if is_titled(self.title) or not all(map(str.isdecimal, self.keys)):
            return False
        return max(map(int, self.keys), default=0) <= len(self.values)


def _likeliest(columns: list[_Names]) -> list[_Names]:
    """Classes agree by chance, and so do bare indexes. Each is tried only for want of names."""
    columns = [each for each in columns if 2 * len(each.keys) > len(each.values)] or columns
    return [each for each in columns if not each.is_bare_index] or columns


class _Fit(NamedTuple):
    """How well two columns go together. The better compares as the greater."""

    #: Whether they share words that name most of the rows, which is never by chance.
    is_sure: bool
    have_one_title: bool
    shared: int

    @classmethod
    def of(cls, own: _Names, other: _Names) -> "_Fit":
        shared = len(own.keys & other.keys)
        name_the_rows = own.are_words and len(own.keys) == len(own.values)
        is_sure = name_the_rows and 2 * shared > len(own.keys)
        return cls(is_sure, are_one_title(own.title, other.title), shared)


def _best_pair(own: list[_Names], facts: LazyColumns) -> tuple[_Names, _Names] | None:
    """Numbers are names only where a table would have its names: under the input's title for them
    or one such as `id`, or in its first column."""
    best, best_fit = None, _Fit(False, False, 0)
    columns = (_Names(title, cells()) for title, cells in facts.items())
    for position, other in enumerate(each for each in columns if not each.is_bare_index):
        for mine in own:
            fit = _Fit.of(mine, other)
            is_likely = fit.have_one_title or is_identifier(other.title) or position == 0
            if fit.shared and (mine.are_words or is_likely) and fit > best_fit:
                best, best_fit = (mine, other), fit
    return best


def _check_distinct(names: list[str], where: str) -> None:
    repeated = [repr(name) for name, count in Counter(names).items() if name and count > 1]
    if repeated:
        raise InputError(
            f"Names are repeated in {where}: {listing(repeated, 5)}. Give each sample one row, "
            "with a name of its own."
        )


def _spelled_alike(own: _Names, other: _Names) -> tuple[list[str], list[str]]:
    """As the input spells them, unless the spelling tells two rows of a table apart."""
    names, others = own.written, other.written
    if len(set(names) - {""}) > len(own.keys) or len(set(others) - {""}) > len(other.keys):
        return names, others
    spellings = {key_of(name): name for name in names}
    return names, [spellings.get(key_of(name), name) for name in others]


def join(own: Mapping[str, Array], facts: LazyColumns, what: str) -> Join:
    """`own` has the input's columns that may name its rows. `what` names the facts, in messages."""
    candidates = _likeliest([_Names(title, values) for title, values in own.items()])
    pair = _best_pair(candidates, facts)
    if pair is None:
        shown = listing(map(repr, candidates[0].written[:3]))
        raise InputError(
            f"No column of {what} has the names of the input's rows, such as {shown}. Its columns "
            f"are {listing(filter(is_titled, facts))}. Write the names alike in both."
        )
    names, others = _spelled_alike(*pair)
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
