"""What every format is read into, before the options give its columns their roles."""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from numpy.typing import NDArray

from isodask.inputs.table import Column, Matrix
from isodask_stages.errors import InputError, opt, suggestion

TEXT, EMPTY, INDEX, IDENTIFIER = "text", "empty", "an index", "an identifier"
#: How a missing value is written, in lower case.
MISSING = ("", "?", "na", "nan", "n/a", "#n/a", "<na>", "null", "none")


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
    #: The AnnData that it was read from, if that has the same rows.
    anndata: Any = None

    def name(self, position: int) -> str:
        if self.names:
            return self.names[position]
        return f"column{position + 1}"

    def with_column(self, name: str, column: Column, reason: str) -> "Source":
        """One that stands beside the matrix, and is always carried."""
        extras = {**self.extras, name: lambda: column}
        return replace(self, extras=extras, attached={**self.attached, name: reason})

    def noting(self, note: str) -> "Source":
        return replace(self, notes=(*self.notes, note))


def unused_name(name: str, taken: Container[str]) -> str:
    candidate, copy = name, 1
    while candidate in taken:
        copy += 1
        candidate = f"{name}_{copy}"
    return candidate


def distinct_names(written: Iterable[str]) -> tuple[str, ...]:
    """A name of its own for each column: x and x_2 for duplicates, column3 for a blank."""
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for position, text in enumerate(written):
        name = " ".join(text.split()) or f"column{position + 1}"
        copies[name] += 1
        if copies[name] > 1:
            name = f"{name}_{copies[name]}"
        names[unused_name(name, names)] = None
    return tuple(names)


def match(name: str, known: Iterable[str]) -> str | None:
    """The known name that is `name`, exactly or else in another letter case."""
    found = [other for other in known if other.casefold() == name.strip().casefold()]
    if len(found) > 1 and name not in found:
        raise InputError(f"{name!r} could be any of {listing(found)}. Give its exact letter case.")
    if name in found:
        return name
    return next(iter(found), None)


def listing(names: Iterable[str], most: int = 12) -> str:
    names = list(names)
    listed = ", ".join(names[:most])
    if len(names) > most:
        listed += f" and {len(names) - most:,} more"
    return listed


def choose(key: str | None, shapes: Mapping[str, Sequence[int]], likely: Sequence[str]) -> str:
    """The array or sheet that --key names, or else the only likely one."""
    if not shapes:
        raise InputError("The file holds no array or sheet with data. Give one that does.")
    if key is None and len(likely) == 1:
        return likely[0]
    if key is not None:
        name = match(key, shapes)
        if name is not None:
            return name
    held = listing(f"{name} ({' × '.join(map(str, shape))})" for name, shape in shapes.items())
    if key is None:
        raise InputError(f"The file holds {held}. Choose one with {opt.key}.")
    raise InputError(f"{opt.key} is {key!r}, but the file holds {held}.{suggestion(key, shapes)}")
