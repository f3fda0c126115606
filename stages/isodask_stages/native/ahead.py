"""Compiling kernels before they are called. As a program, it compiles the given variants.

numba compiles on one core. So a second process works through a list from its end, while this one
starts at the front, and each skips what the other has put in the cache.
"""

import functools
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress

from isodask_stages.native import cache
from isodask_stages.native.variants import Variant, listed_lines


def _compile_missing(variants: Iterable[Variant]) -> None:
    for variant in variants:
        if cache.cached_code(variant) is None:
            cache.compile_and_keep(variant)


def _start_helper(lines: Iterable[str], until_closed: ExitStack) -> None:
    """It only saves time, so it may fail."""
    command = [sys.executable, "-P", "-m", __name__, *lines]
    with suppress(OSError):
        helper = subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        until_closed.enter_context(helper)
        until_closed.callback(helper.kill)


def missing_variants() -> list[Variant]:
    usual, others = listed_lines()
    variants = map(Variant.from_line, usual + others)
    return [variant for variant in variants if cache.cached_code(variant) is None]


def compile_all(variants: list[Variant], with_helper: bool) -> None:
    with ExitStack() as stack:
        if with_helper:
            _start_helper(map(Variant.line, reversed(variants)), stack)
        _compile_missing(variants)


@contextmanager
def helping_with_isomap() -> Iterator[None]:
    """If anything is compiled meanwhile, a helper compiles what an Isomap will need later."""
    usual, _ = listed_lines()
    with ExitStack() as stack:
        start_once = functools.cache(lambda: _start_helper(usual, stack))
        cache.BEFORE_COMPILING.append(start_once)
        stack.callback(cache.BEFORE_COMPILING.remove, start_once)
        yield


if __name__ == "__main__":
    _compile_missing(map(Variant.from_line, sys.argv[1:]))
