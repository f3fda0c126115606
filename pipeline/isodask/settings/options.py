"""How an option is declared and checked. `settings` declares them.

A parser takes command-line text, a TOML value or a Python value, and returns the checked value.
It raises ValueError with what it expected.
"""

import json
import math
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

from isodask_stages.errors import InputError, opt, suggestion

T = TypeVar("T")
Parser = Callable[[Any], Any]


def option(default: T, parse: Parser, text: str, metavar: str = "", short: str = "") -> T:
    """A dataclass field that is also a command-line option and a config key."""
    about = {"parse": parse, "help": text, "metavar": metavar, "short": short}
    return field(default=default, metadata=about)


@dataclass(frozen=True)
class Options:
    """A group of options, checked on creation."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            value = getattr(self, declared.name)
            if value is None and declared.default is None:
                continue
            try:
                object.__setattr__(self, declared.name, declared.metadata["parse"](value))
            except ValueError as error:
                raise InputError(f"{getattr(opt, declared.name)} is {value!r}; {error}") from None

    def chosen(self) -> dict[str, Any]:
        """The options that differ from their defaults."""
        values = {declared: getattr(self, declared.name) for declared in fields(self)}
        return {
            declared.name: value for declared, value in values.items() if value != declared.default
        }

    @classmethod
    def pick(cls, given: Mapping[str, Any]) -> Self:
        """This group, from those of the given options that belong to it."""
        names = {declared.name for declared in fields(cls)}
        return cls(**{name: value for name, value in given.items() if name in names})


def whole(least: int, most: int = 2**31 - 1) -> Parser:
    def parse(value: Any) -> int:
        if not re.fullmatch(r"-?\d{1,18}", str(value).strip()) or not least <= int(value) <= most:
            raise ValueError(f"give a whole number from {least} to {most:,}.")
        return int(value)

    return parse


def whole_or_auto(least: int) -> Parser:
    def parse(value: Any) -> int | str:
        try:
            if str(value).strip().lower() == "auto":
                return "auto"
            return int(whole(least)(value))
        except ValueError as error:
            raise ValueError(f"{str(error)[:-1]}, or auto.") from None

    return parse


def _real(value: Any) -> float:
    try:
        return float(str(value))
    except ValueError:
        return math.nan


def positive(value: Any) -> float:
    if not 0 < _real(value) < math.inf:
        raise ValueError("give a number above 0.")
    return float(value)


def share(value: Any) -> float:
    if not 0 < _real(value) < 1:
        raise ValueError("give a number above 0 and below 1, such as 1e-4.")
    return float(value)


def between(least: float, most: float) -> Parser:
    def parse(value: Any) -> float:
        if not least <= _real(value) <= most:
            raise ValueError(f"give a number from {least:g} to {most:g}.")
        return float(value)

    return parse


def exponent(value: Any) -> float:
    if not _real(value) > 0:
        raise ValueError("give a number above 0, or inf.")
    return float(value)


def arrays_by_name(value: Any) -> str:
    """A mapping of names to numbers or arrays, as JSON text."""
    import numpy as np

    try:
        given = value
        if isinstance(value, str):
            given = json.loads(value)
        kept = ((name, each) for name, each in given.items() if each is not None)
        return json.dumps({name: np.asarray(each, float).tolist() for name, each in kept})
    except (ValueError, TypeError, AttributeError):
        raise ValueError('give names with numbers or arrays, such as {"w": [1, 2]}.') from None


def count_or_share(value: Any) -> int | float:
    if 0 < _real(value) < 1:
        return float(value)
    return whole(1)(value)


def choice(names: Iterable[str]) -> Parser:
    known = tuple(names)

    def parse(value: Any) -> str:
        name = str(value).strip().lower()
        if name not in known:
            raise ValueError(f"give one of {', '.join(known)}.{suggestion(name, known)}")
        return name

    return parse


def switch(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("give true or false.")
    return value


def text(value: Any) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | Path) or value == "":
        raise ValueError("give one name.")
    if "\0" in str(value):
        raise ValueError("give a name without a NUL character.")
    return str(value)


def path(value: Any) -> Path:
    return Path(os.path.expanduser(text(value)))


def argument_path(name: str, value: Any) -> Path:
    """A path that is no option, such as the input's."""
    try:
        return path(value)
    except ValueError as error:
        raise InputError(f"The {name} is {value!r}; {error}") from None


def location(value: Any) -> str:
    """A folder or an fsspec URL."""
    if "://" in text(value):
        return text(value)
    return str(path(value))


def repeated(value: Any) -> tuple[str, ...]:
    """Names from an option that may be given many times. A name may hold a comma."""
    return tuple(map(text, value if isinstance(value, list | tuple) else [value]))


def listed(parse_item: Parser) -> Parser:
    """Items from a list, or from text with commas between them."""

    def parse(value: Any) -> tuple[Any, ...]:
        are_items = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        items = value
        if not are_items:
            items = map(str.strip, str(value).split(","))
        parsed = tuple(dict.fromkeys(map(parse_item, items)))
        if not parsed:
            raise ValueError("give at least one.")
        return parsed

    return parse


def counts(value: Any) -> tuple[int, ...]:
    """Whole numbers from a list such as 2,5,10 or a range such as 1-10."""
    numbers: set[int] = set()
    for item in listed(str)(value):
        first, dash, last = item.partition("-")
        low = high = whole(1, 10_000)(first)
        if dash:
            high = whole(1, 10_000)(last)
        if low > high:
            raise ValueError("a range goes upwards, such as 1-10.")
        numbers.update(range(low, high + 1))
    return tuple(sorted(numbers))


def _with_unit(value: Any, parse: Parser, example: str) -> float:
    """Dask's parsers would also take a unit with no number, or a negative one."""
    if re.match(r"\s*[\d.]", str(value)):
        with suppress(ValueError, KeyError, OverflowError):
            return float(parse(str(value).strip()))
    raise ValueError(f"give {example}.")


def size(value: Any) -> int:
    from dask.utils import parse_bytes

    return int(_with_unit(value, parse_bytes, "a size such as 500MB or 2GB"))


def age(value: Any) -> float:
    from dask.utils import parse_timedelta

    with_no_default_unit = partial(parse_timedelta, default=False)
    return _with_unit(value, with_no_default_unit, "an age such as 90m, 12h or 30d")
