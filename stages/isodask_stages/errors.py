"""The failures that users see as a message, without a traceback."""

from collections.abc import Iterable


class InputError(ValueError):
    """The data or the options are wrong. The message gives the value and the remedy."""


class RunError(RuntimeError):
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
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""
