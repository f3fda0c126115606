"""Whether a table has its samples in rows or in columns."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from isodask.inputs.table import Columns
from isodask.readers.base.cells import is_number
from isodask.readers.base.names import UNNAMED, in_words, is_one_of, matching
from isodask.settings.groups import Reading
from isodask_stages.arrays import Array
from isodask_stages.errors import opt, spell

#: The numbers are judged by so many of the first.
JUDGED_ROWS, JUDGED_COLUMNS = 2000, 12
#: What BIOM, QIIME, featureCounts, GEO, MetaPhlAn, HUMAnN, MaxQuant and MZmine call the features.
_WRITTEN_BY_TOOLS = re.compile(
    r"#? ?((z?otu|asv)([ _.]?id)?|feature[- ]?id|geneid|id_ref|clade_name|gene family|protein ids"
    r"|row m/z)",
    re.IGNORECASE,
)
#: In words: what is usually measured, though a table of such things may be one to embed.
_MEASURED = re.compile(r"(gene|transcript|probe|probe ?set|protein|feature)s?( ?(id|name|symbol))?")
_EXPRESSED = re.compile(r"(gene|transcript|probe|probe ?set) ?id")
_SPECTRAL = re.compile(r"(wave ?(length|number)s?|raman shift)( \w{1,2})*")
_COUNT_START = r"[01]([.,]0*)?([eE][-+]?0+)?"


@dataclass(frozen=True)
class FileColumns:
    """A table's columns as the file has them."""

    #: The cells of its first row, which may turn out to be data.
    names: Sequence[str]
    #: Those that hold no numbers.
    text: Collection[int]
    #: For some of the others, their first values: rows × columns.
    numbers: Callable[[Sequence[int]], Array]
    #: The one that would name its rows, and its first cells.
    naming: int
    row_names: Sequence[Any]

    @property
    def numeric(self) -> list[int]:
        return [at for at in range(len(self.names)) if at not in self.text]

    @property
    def heading(self) -> str:
        """The name that may say what the rows are."""
        return self.names[self.naming]


def naming_column(names: Sequence[str]) -> int:
    """The first, unless another's name says what the rows are: the second beside a bare index, or
    one anywhere that a tool wrote."""
    if names_features(names[0]):
        return 0
    if len(names) > 1 and names[0] in UNNAMED and names_features(names[1]):
        return 1
    for at, name in enumerate(names):
        if _WRITTEN_BY_TOOLS.fullmatch(name):
            return at
    return 0


def names_features(heading: str) -> bool:
    """Whether a column's name says that the table's rows are genes or the like."""
    words = in_words(heading)
    is_measured = _MEASURED.fullmatch(words) or _SPECTRAL.fullmatch(words)
    return bool(is_measured or _WRITTEN_BY_TOOLS.fullmatch(heading))


def _runs_down_the_column(columns: FileColumns) -> bool:
    """`Wavelength` may also stand before a header's wavelengths, and above the samples' numbers."""
    if columns.naming in columns.text:
        return False
    values = columns.numbers([columns.naming])[:, 0]
    steps = np.diff(values)
    across = columns.names[columns.naming + 1 :]
    has_axis_across = all(map(is_number, across)) and not re.fullmatch(_COUNT_START, across[0])
    is_monotone = (steps > 0).all() or (steps < 0).all()
    return bool(is_monotone and values[0] not in (0, 1) and not has_axis_across)


def header_says_so(columns: FileColumns) -> bool:
    """Under `gene_id` or `wavelength`, it takes numbered columns too: properties have plain names.
    Amounts of genes are not negative, as their embeddings are."""
    if 2 * len(set(columns.row_names)) <= len(columns.row_names):
        return False  # A long table has a row for each feature of each sample.
    if _WRITTEN_BY_TOOLS.fullmatch(columns.heading):
        return True
    others = [at for at in columns.numeric if at > columns.naming]
    numbered = [at for at in others if re.search(r"\d", columns.names[at])]
    if 2 * len(numbered) <= len(others):
        return False
    words = in_words(columns.heading)
    if _EXPRESSED.fullmatch(words):
        return not (columns.numbers(numbered[:JUDGED_COLUMNS]) < 0).any()
    return bool(_SPECTRAL.fullmatch(words)) and _runs_down_the_column(columns)


def _are_given_roles(columns: FileColumns, reading: Reading) -> bool:
    """To name a column as a feature or a label is to say that it is no sample. A pattern for
    the features may fit one of the columns by chance."""
    numeric = [columns.names[at] for at in columns.numeric]
    for name in reading.named_columns():
        if is_one_of(name, columns.names) or len(matching(name, numeric)) > 1:
            return True
    return False


def has_samples_in_columns(
    columns: FileColumns, reading: Reading, expected: Columns | None
) -> bool:
    if reading.transpose:
        return True
    if reading.header == "no" or not header_says_so(columns):
        return False
    if expected and expected.names and set(expected.names) <= set(columns.names):
        return False
    return not _are_given_roles(columns, reading)


def orientation_notes(heading: str, reading: Reading) -> list[str]:
    """For a table that is read with a sample in each row."""
    if not _MEASURED.fullmatch(in_words(heading)) or reading.features:
        return []
    note = f"Each {heading!r} is taken as a sample. If the samples are the columns, give "
    return [spell(f"{note}{opt.transpose}.")]
