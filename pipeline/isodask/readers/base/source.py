"""What every format is read into, before the options give its columns their roles."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from isodask.inputs.table import Column, Matrix, Pixels

TEXT, EMPTY, INDEX, IDENTIFIER = "text", "empty", "an index", "an identifier"
COUNTER, LISTS, FILE_NAME, METADATA = "numbers the rows", "lists", "the image's file", "metadata"
#: How a missing value is written, in lower case.
MISSING = ("", "?", "na", "nan", "n/a", "#n/a", "<na>", "null", "none")


@dataclass(frozen=True)
class ListColumn:
    """A column with a list of numbers in each cell, as embeddings are often saved."""

    #: How many features it has. Infinite where the file's types say that it is the features.
    weight: float
    source: Callable[[], "Source"]


@dataclass(frozen=True)
class Source:
    rows: int
    width: int
    #: The columns at these positions, as features.
    matrix: Callable[[Sequence[int]], Matrix]
    #: The columns at these positions, to carry.
    columns: Callable[[Sequence[int]], list[Column]]
    names: tuple[str, ...] | None = None
    #: A table may have a column that numbers its rows. A plain array has only features.
    is_table: bool = False
    #: Whether it may be larger than memory, or too sparse to make dense.
    is_large: bool = False
    #: Why a column is no feature unless it is asked for.
    reasons: Mapping[int, str] = field(default_factory=dict)
    #: The error to give if a column is used as a feature.
    faults: Mapping[int, str] = field(default_factory=dict)
    lists: Mapping[int, ListColumn] = field(default_factory=dict)
    #: If a column of lists is the matrix: its name, and those of all the table's columns.
    list_name: str | None = None
    table_names: tuple[str, ...] = ()
    #: If the file had a sample in each column: the names of all its columns.
    file_columns: tuple[str, ...] | None = None
    #: Arrays beside the matrix, which --label and --color may name.
    extras: Mapping[str, Callable[[], Column]] = field(default_factory=dict)
    #: The extras that are always carried, with the reason.
    attached: Mapping[str, str] = field(default_factory=dict)
    #: The format's own label: a column's name or an extra's.
    label: str | None = None
    lines: NDArray[Any] | None = None
    notes: tuple[str, ...] = ()
    #: Whether its columns are genes, which stay features when they colour a plot.
    has_genes: bool = False
    #: height × width, and perhaps × channels, if each row is an image.
    image_shape: tuple[int, ...] | None = None
    #: The array's own shape, if it may be a cube of pixels and was not read as one.
    cube_shape: tuple[int, ...] | None = None
    pixels: Pixels | None = None
    #: The AnnData that it was read from, if that has the same rows.
    anndata: Any = None

    def name(self, position: int) -> str:
        if self.names:
            return self.names[position]
        return f"column{position + 1}"

    def all_names(self) -> tuple[str, ...]:
        return tuple(map(self.name, range(self.width)))

    def with_column(self, name: str, column: Column, reason: str) -> "Source":
        """One that stands beside the matrix, and is always carried."""
        extras = {**self.extras, name: lambda: column}
        return replace(self, extras=extras, attached={**self.attached, name: reason})

    def noting(self, *notes: str) -> "Source":
        return replace(self, notes=(*self.notes, *notes))
