"""Which rows share a fold, and the sentence that says so."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from isodask.inputs.classes import Classes, Response
from isodask.readers.base.names import is_identifier
from isodask.recipes.input.training import ForEachRow
from isodask.settings.groups import BLOCKS, INDEPENDENT
from isodask.store.results import StepResult
from isodask_stages.arrays import Array
from isodask_stages.errors import InputError, opt
from isodask_stages.evaluate.dependence import names_subjects
from isodask_stages.evaluate.outcome import Outcomes

NEAR_COPIES = "near-copies"
_OVERRULE = f"If the rows are independent, give {opt.groups(INDEPENDENT)}."
_NAME_THEM = f"If a column names their subjects, give that as {opt.groups}."


class Grouping(NamedTuple):
    #: A column's name, "none", "blocks" or "near-copies". None until the rows have been examined.
    by: str | None
    #: For the summary: which folds these are, why, and how to overrule that.
    reason: str = ""
    #: For a column or near-copies, each row's group as a number, or −1 where it has none.
    codes: Array | None = None
    #: Whether it was found from the data.
    found: bool = False

    @property
    def is_asked_for(self) -> bool:
        return self.by is not None and not self.found

    @property
    def is_blocks(self) -> bool:
        return self.by == BLOCKS and self.codes is None

    @property
    def new_rows(self) -> str:
        """The rows that its scores speak of."""
        if self.is_blocks:
            return "a new stretch of rows"
        if self.by == NEAR_COPIES:
            return "rows with no near-copy among these"
        return f"rows with a new {self.by!r}"

    def described(self, blocks_are_by_class: bool) -> str:
        if not self.is_blocks:
            return self.reason
        folds = "Each fold is a block of consecutive rows"
        if blocks_are_by_class:
            folds = "Each fold takes at most one block of consecutive rows of each class"
        if self.found:
            return f"{folds}: {self.reason}"
        return f"{folds}, as asked."


AS_INDEPENDENT = Grouping(
    INDEPENDENT,
    "The rows are taken to be independent, as neither a column, their order nor their neighbours "
    f"show otherwise. If several come from one subject, name its column with {opt.groups}; if they "
    f"are in time order, give {opt.groups(BLOCKS)}.",
)


def by_keyword(keyword: str) -> Grouping:
    if keyword == BLOCKS:
        return Grouping(BLOCKS)
    return Grouping(INDEPENDENT, "The rows are taken to be independent, as asked.")


def by_order(resemblance: float, has_classes: bool) -> Grouping:
    others = "others of their class" if has_classes else "others"
    reason = (
        f"{resemblance:.0%} of the rows resemble their neighbours in the file more than "
        f"{others}, as repeated measurements and time series do. {_OVERRULE} {_NAME_THEM}"
    )
    return Grouping(BLOCKS, reason, found=True)


def by_near_copies(codes: Array) -> Grouping:
    reason = (
        "Rows that are near-copies share a fold: many are far closer to a few others than to the "
        f"rest, and agree with those in their outcome, as replicates do. {_OVERRULE} {_NAME_THEM}"
    )
    return Grouping(NEAR_COPIES, reason, codes, found=True)


def by_column(name: str, words: Array) -> Grouping:
    """`words` are equal for rows of one group, and empty for a row that is in none."""
    codes = _numbered(words)
    if _each_alone(codes).max() + 1 == len(codes):
        raise InputError(
            f"No two rows have the same {name!r}, so it would keep none together. For "
            f"{opt.groups}, give the column that names their subjects. {_OVERRULE}"
        )
    return Grouping(name, f"Rows with the same {name!r} share a fold, as asked.", codes)


def _numbered(words: Array) -> Array:
    return np.where(words == "", -1, np.unique(words, return_inverse=True)[1]).astype(np.int32)


def _each_alone(codes: Array) -> Array:
    """Counting from 0, with a group of its own for each row that has none."""
    own = np.where(codes < 0, -1 - np.arange(len(codes)), codes)
    return np.unique(own, return_inverse=True)[1]


def outcome_of(response: Response) -> Outcomes:
    if isinstance(response, Classes):
        return Outcomes(response.codes, is_class=True)
    return Outcomes(response.values, is_class=False)


def stored_outcome(target: StepResult[ForEachRow] | None, rows: Array, labels: Array) -> Outcomes:
    """Of some rows, whose `labels` are their classes unless there is a target."""
    if target:
        return Outcomes(target.read.values[rows], is_class=False)
    return Outcomes(labels, is_class=True)


class _Subjects(NamedTuple):
    """A column that may name them."""

    name: str
    codes: Array
    #: The group of each row that is used, from 0, and how many there are.
    members: Array
    groups: int
    #: Whether the rows of each agree in their outcome, and how far they differ in it.
    agree: bool
    difference: float


def _outermost(columns: list[_Subjects], folds: int) -> _Subjects:
    """The coarsest that fills the folds and keeps each subject whole, as a family does. A treatment
    that changes over a subject's visits does not. The subjects are those of a column that is named
    as an identifier, or else of the finest."""
    subjects = max(
        columns,
        key=lambda column: (column.groups >= folds and is_identifier(column.name), column.groups),
    )
    around = []
    for column in columns:
        pairs = np.unique(np.c_[subjects.members, column.members], axis=0)
        if len(pairs) == subjects.groups:
            around.append(column)
    return min(around, key=lambda column: (column.groups < folds, column.groups))


def from_columns(columns: Iterable[tuple[str, Array]], response: Response, folds: int) -> Grouping:
    """By a column that repeats, and whose name or whose rows' outcomes show that it names their
    subjects."""
    used = response.codes >= 0
    outcome = outcome_of(response).of(used)
    likely = []
    for name, words in columns:
        codes = _numbered(words)
        groups = _each_alone(codes[used])
        count = int(groups.max()) + 1
        if count == len(groups) or outcome.is_binned_by(groups):
            continue
        agree = names_subjects(groups, outcome)
        if agree or (is_identifier(name) and count >= folds):
            likely.append(_Subjects(name, codes, groups, count, agree, outcome.within(groups)))
    agreeing = [column for column in likely if column.agree]
    if agreeing:
        chosen = _outermost(agreeing, folds)
        if outcome.is_class:
            kept_to = "one class"
        else:
            kept_to = "a narrow range of the target"
        sign = f"each keeps to {kept_to}, as a subject's rows do"
    elif likely:
        chosen = min(likely, key=lambda column: column.difference)
        sign = "it is named as an identifier"
    else:
        return Grouping(None)
    reason = (
        f"Rows with the same {chosen.name!r} share a fold: its {chosen.groups:,} values repeat, "
        f"and {sign}. {_OVERRULE}"
    )
    return Grouping(chosen.name, reason, chosen.codes, found=True)
