"""The failures that users see as a message, without a traceback."""

import re
from collections.abc import Callable, Iterable
from typing import Any

#: From an option's name, and a value or None, to how an interface writes them.
Spelling = Callable[[str, str | None], str]
# Unicode reserves these two characters for a program's own use.
_MARKED = re.compile("\ufdd0([a-z_]+)(?:=([^\ufdd1]*))?\ufdd1")


class _Option(str):
    def __call__(self, value: object) -> str:
        return f"{self[:-1]}={value}\ufdd1"


class _Options:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return _Option(f"\ufdd0{name}\ufdd1")


#: Names an option in a message: f"Lower {opt.dims}, or use {opt.missing('drop')}". A command
#: shows `--dims` and `--missing drop`; an estimator, `n_components` and `missing="drop"`.
opt = _Options()


def as_flag(name: str, value: str | None = None) -> str:
    return "--" + name.replace("_", "-") + ("" if value is None else f" {value}")


def spell(message: str, spelling: Spelling = as_flag) -> str:
    return _MARKED.sub(lambda match: spelling(match[1], match[2]), message)


class IsodaskError(Exception):
    def __str__(self) -> str:
        return spell(self.marked)

    @property
    def marked(self) -> str:
        """The message, for `spell` to finish."""
        return super().__str__()

    def respell(self, spelling: Spelling) -> None:
        self.args = (spell(self.marked, spelling),)


class InputError(IsodaskError, ValueError):
    """The data or the options are wrong. The message gives the value and the remedy."""


class DisconnectedGraph(InputError):
    """A graph that was given has several components, and nothing to join them by."""


class RunError(IsodaskError, RuntimeError):
    """A valid job could not finish, such as on a full disk or a lost scheduler."""


class RowError(ValueError):
    """A problem with one row, found where only its position in a tile is known."""

    def __init__(self, position: int, problem: str) -> None:
        """`problem` is a message with {row} where the row's name belongs."""
        self.position, self.problem = position, problem

    def naming(self, row: str) -> InputError:
        return InputError(self.problem.format(row=row))


def suggestion(name: str, known: Iterable[str]) -> str:
    """' Did you mean ...?' for the known name nearest to `name`, or '' if none is near."""
    import difflib

    by_folded = {option.casefold(): option for option in known}
    nearest = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    if not nearest:
        return ""
    return f" Did you mean {by_folded[nearest[0]]!r}?"
