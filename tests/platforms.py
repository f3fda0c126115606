"""What the tests must know of the system that they run on."""

import os
import re
import shlex
import sys

import psutil
import pytest

from isodask.windows import IS_WINDOWS

#: The exit status of a process after `kill()`.
KILLED = 1 if IS_WINDOWS else -9


def interpreter_of(process):
    """On Windows, the python.exe of a virtual environment only starts the real one."""
    started = psutil.Process(process.pid)
    if IS_WINDOWS and sys.prefix != sys.base_prefix:
        return started.children()[-1]
    return started


def arguments_of(command):
    """What this system's shell would hand to isodask."""
    if not IS_WINDOWS:
        return shlex.split(command)[1:]
    words = re.findall(r"'((?:[^']|'')*)'|(\S+)", command.removeprefix("& "))
    return [plain or quoted.replace("''", "'") for quoted, plain in words[1:]]


def skip_under_wine(reason):
    if IS_WINDOWS and "WINEPREFIX" in os.environ:
        pytest.skip(reason)


def not_on_windows(lacking):
    return pytest.mark.skipif(IS_WINDOWS, reason=f"Windows has no {lacking}")


def only_on_linux(feature):
    return pytest.mark.skipif(sys.platform != "linux", reason=f"only Linux has {feature}")


def only_on_windows(feature):
    return pytest.mark.skipif(not IS_WINDOWS, reason=f"only Windows has {feature}")


needs_modes = not_on_windows("permission bits")
needs_links = not_on_windows("symbolic links for plain users")
reads_peak_memory = only_on_linux("the peak memory in /proc")
