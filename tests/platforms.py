"""What the tests must know of the system that they run on."""

import re
import shlex
import sys

import pytest

from isodask.windows import IS_WINDOWS

#: The exit status of a process after `kill()`.
KILLED = 1 if IS_WINDOWS else -9


def arguments_of(command):
    """What this system's shell would hand to isodask."""
    if not IS_WINDOWS:
        return shlex.split(command)[1:]
    words = re.findall(r"'((?:[^']|'')*)'|(\S+)", command.removeprefix("& "))
    return [plain or quoted.replace("''", "'") for quoted, plain in words[1:]]


def not_on_windows(lacking):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {lacking}")


def only_on_linux(feature):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {feature}")


def only_on_windows(feature):
    return pytest.mark.skipif(not IS_WINDOWS, reason=f"only Windows has {feature}")


needs_modes = not_on_windows("permission bits")
needs_links = not_on_windows("symbolic links for plain users")
reads_peak_memory = only_on_linux("the peak memory in /proc")
