"""The parts of a model, and what their fields must hold.

Kernels trust their indices, so a model from a file must be shown to agree with itself. Each check
raises ValueError with what is wrong.
"""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, fields
from typing import Annotated, Any, Protocol, Self, get_args, get_origin

import numpy as np

#: The length of each named axis. The first array to have an axis sets it for the others.
Lengths = dict[str, int]


def require(sound: Any, what: str) -> None:
    if not sound:
        raise ValueError(f"its arrays do not agree with each other: {what}")


def require_names(state: Mapping[str, Any], names: Iterable[str]) -> None:
    absent = set(names) - state.keys()
    if absent:
        raise ValueError(f"it lacks {', '.join(sorted(absent))}")


class Kind(Protocol):
    def holds(self, value: Any, lengths: Lengths) -> bool: ...


class Numbers:
    """An array of finite numbers, with named axes."""

    def __init__(self, dtype: str, *axes: str) -> None:
        self.dtype = dtype
        self.axes = axes

    def holds(self, value: Any, lengths: Lengths) -> bool:
        if not isinstance(value, np.ndarray):
            return False
        if value.dtype != self.dtype or value.ndim != len(self.axes):
            return False
        for axis, length in zip(self.axes, value.shape, strict=True):
            if lengths.setdefault(axis, length) != length:
                return False
        return bool(np.isfinite(value).all())


@dataclass(frozen=True)
class Indices:
    """An array of positions along the axis `into`, whose length an earlier array has set."""

    dtype: str
    axis: str
    into: str
    distinct: bool = False
    least: int = 0

    def holds(self, value: Any, lengths: Lengths) -> bool:
        if not Numbers(self.dtype, self.axis).holds(value, lengths):
            return False
        if self.distinct and not np.diff(np.sort(value)).all():
            return False
        return bool(self.least <= value.min() and value.max() < lengths[self.into])


class NotNegative:
    """One finite number."""

    def holds(self, value: Any, lengths: Lengths) -> bool:
        return isinstance(value, float) and 0 <= value < np.inf


class OneOf:
    def __init__(self, *choices: str) -> None:
        self.choices = choices

    def holds(self, value: Any, lengths: Lengths) -> bool:
        return value in self.choices


def check_values(values: Mapping[str, Any], kinds: Mapping[str, Kind], lengths: Lengths) -> None:
    for name, kind in kinds.items():
        require(kind.holds(values[name], lengths), name)


@dataclass
class Part:
    """A record whose fields that are `Annotated` with a `Kind` are saved, under their own names.
    A model's *state* is the saved fields of all its parts. A field that is None is left out."""

    @classmethod
    def _kinds(cls) -> dict[str, Kind]:
        kinds = {}
        for each in fields(cls):
            if get_origin(each.type) is Annotated:
                kinds[each.name] = get_args(each.type)[1]
        return kinds

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        require_names(state, [each.name for each in fields(cls) if each.default is MISSING])
        return cls(**{name: state[name] for name in cls._kinds() if name in state})

    def state(self) -> dict[str, Any]:
        state = {}
        for name in self._kinds():
            if getattr(self, name) is not None:
                state[name] = getattr(self, name)
        return state

    def check(self, lengths: Lengths) -> None:
        kinds = self._kinds()
        for each in fields(self):
            is_left_out = each.default is None and getattr(self, each.name) is None
            if is_left_out:
                kinds.pop(each.name, None)
        check_values(vars(self), kinds, lengths)
