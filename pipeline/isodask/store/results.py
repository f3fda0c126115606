"""A step's result: a record for each block, and where those are.

A *record* is a named tuple. A field may hold an array, a list of arrays, another record, or a small
value that JSON can hold. In a block, the parts of the field `graph` are named `graph__heads` and so
on, and the arrays of a list `bands__0` and so on.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar, cast, get_args

import numpy as np

from isodask.store.blocks import StoredBlock
from isodask.store.files import Files
from isodask_stages.arrays import Array

R = TypeVar("R", covariant=True)
Wanted = TypeVar("Wanted")


def _is_record(value: object) -> bool:
    """True of a record's class too."""
    return hasattr(value, "_fields")


def flatten(record: Any, prefix: str = "") -> dict[str, Any]:
    """The arrays and values of the block that holds this record."""
    flat: dict[str, Any] = {}
    for name, value in record._asdict().items():
        if _is_record(value):
            flat |= flatten(value, f"{prefix}{name}__")
        elif isinstance(value, list) and value and isinstance(value[0], np.ndarray):
            for number, array in enumerate(value):
                flat[f"{prefix}{name}__{number}"] = array
        else:
            flat[prefix + name] = value
    return flat


def arrays_of(record: Any) -> dict[str, Array]:
    flat = flatten(record)
    return {name: value for name, value in flat.items() if isinstance(value, np.ndarray)}


@dataclass(frozen=True)
class _StoredList(Sequence[Array]):
    """A list of arrays, each of which is read when it is asked for."""

    block: StoredBlock
    name: str

    def __len__(self) -> int:
        count = 0
        while f"{self.name}__{count}" in self.block:
            count += 1
        return count

    def __getitem__(self, number: Any) -> Any:
        name = f"{self.name}__{number}"
        if name not in self.block:
            raise IndexError(name)
        return self.block[name]


def _read_field(block: StoredBlock, kind: Any, name: str, prefix: str = "") -> Any:
    declared = kind.__annotations__[name]
    if prefix + name in block:
        return block[prefix + name]
    if f"{prefix}{name}__0" in block:
        return _StoredList(block, prefix + name)
    for inner in (declared, *get_args(declared)):  # It may be declared as `Graph | None`.
        if _is_record(inner):
            return _read_record(block, inner, f"{prefix}{name}__")
    raise KeyError(f"A block lacks {prefix}{name}. Raise the version of its stage.")


def _read_record(block: StoredBlock, kind: Any, prefix: str = "") -> Any:
    values = []
    for name in kind._fields:
        value = _read_field(block, kind, name, prefix)
        if isinstance(value, _StoredList):
            value = list(value)
        values.append(value)
    return kind(*values)


class _Fields:
    """Stands for a record. Asking for a field reads it, and joins it across the blocks."""

    def __init__(self, kind: type, blocks: list[StoredBlock]) -> None:
        self._kind = kind
        self._blocks = blocks

    def __getattr__(self, name: str) -> Any:
        parts = [_read_field(block, self._kind, name) for block in self._blocks]
        if len(parts) == 1:
            return parts[0]
        return np.concatenate(parts)


@dataclass(frozen=True)
class StepResult(Generic[R]):
    """Where a finished step's blocks are. Tasks are handed these, never the arrays."""

    files: Files
    name: str
    blocks: int
    #: A digest of what the blocks hold.
    content: str
    #: The class of their records.
    kind: type[R]
    #: The blocks whose marks have been read. Their arrays are still read and checked each time.
    _marks: dict[int, StoredBlock] = field(default_factory=dict, compare=False, repr=False)

    @property
    def read(self) -> R:
        """As in `lists.read.vertices`: one field and no other, joined across the blocks."""
        return self._fields_of(range(self.blocks))

    def block(self, number: int) -> R:
        """As in `parts.block(3).product`: one field of one block."""
        return self._fields_of([number])

    def load(self, number: int = 0) -> R:
        """One block's whole record, in memory."""
        return _read_record(self._opened(number), self.kind)

    def load_each(self) -> Iterator[R]:
        return map(self.load, range(self.blocks))

    def expect(self, kind: type[Wanted]) -> "StepResult[Wanted]":
        """This result, where its kind is known only from the method that made it."""
        assert issubclass(self.kind, kind)
        return cast(StepResult[Wanted], self)

    def _fields_of(self, numbers: Iterable[int]) -> R:
        return cast(R, _Fields(self.kind, list(map(self._opened, numbers))))

    def _opened(self, number: int) -> StoredBlock:
        if number not in self._marks:
            self._marks[number] = StoredBlock(self.files, self.name, number)
        return self._marks[number]
