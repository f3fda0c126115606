"""What Windows does in its own way: files that are open, their rights, and quoting."""

import ctypes
import re
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")

IS_WINDOWS = sys.platform == "win32"

#: Five seconds in all, which outlasts a thread's read of a block and a virus scanner's.
_TRIES = 500
_PAUSE_SECONDS = 0.01


def retry_while_in_use(action: Callable[..., T], *arguments: Any) -> T:
    """Windows refuses to replace or remove a file that is open, and to open one that is being
    replaced. It reports both as a lack of permission."""
    if IS_WINDOWS:
        for _ in range(_TRIES):
            with suppress(PermissionError):
                return action(*arguments)
            time.sleep(_PAUSE_SECONDS)
    return action(*arguments)


def replace_keeping_rights(new: Path, old: Path) -> None:
    """A file that is renamed brings its own access list. ReplaceFile keeps the old file's."""
    api: Any = ctypes  # Elsewhere it lacks these names.
    kernel = api.WinDLL("kernel32", use_last_error=True)
    if not kernel.ReplaceFileW(str(old), str(new), None, 0, None, None):
        raise api.WinError(api.get_last_error())


def join_command(words: Sequence[str]) -> str:
    """A command line for PowerShell, which suits cmd too unless a word needs quotes.

    cmd would run what stands between single quotes. So such a line begins with PowerShell's call
    operator, which makes cmd refuse all of it.
    """
    quoted = list(map(_quote, words))
    if quoted != list(words):
        quoted.insert(0, "&")
    return " ".join(quoted)


def _quote(word: str) -> str:
    if re.fullmatch(r"--?[a-z-]+|[\w./\\][\w./\\:,=-]*", word):
        return word
    # PowerShell takes typographic quotes for plain ones. Each is escaped by doubling it.
    escaped = re.sub("(['‘’‚‛])", r"\1\1", word)
    return f"'{escaped}'"
