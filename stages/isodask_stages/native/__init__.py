"""Kernels: plain Python functions, compiled by numba once and then loaded as machine code.

Importing numba and reading its own cache takes about a second, half of a whole run. Loading the
object code with llvmlite takes a thirtieth of that, so numba is imported only to compile.

A kernel takes C-contiguous arrays, numbers and tuples of those, allocates nothing, and returns
an int. It runs without the GIL, so Dask's threads own the parallelism.
"""

import functools
import threading
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from isodask_stages.native.cache import object_code
from isodask_stages.native.calling import Linked
from isodask_stages.native.variants import Variant, signature_of

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

#: The functions that kernels may call, each with whether it may reorder its sums.
HELPERS: dict[Callable[..., Any], bool] = {}
#: The variants that this process has called.
LOADED: dict[Variant, Linked] = {}
_loading = threading.Lock()


def helper(function: F) -> F:
    """Let kernels call this function."""
    HELPERS[function] = False
    return function


def summing_helper(function: F) -> F:
    """Like `helper`, and its sums may be reordered to use vector instructions."""
    HELPERS[function] = True
    return function


def kernel(function: Callable[P, int]) -> Callable[P, int]:
    """Run this function as machine code. List its variants in variants.txt."""

    @functools.wraps(function)
    def call(*args: P.args, **_: P.kwargs) -> int:
        variant = Variant(function, signature_of(args))
        if variant not in LOADED:
            with _loading:
                if variant not in LOADED:
                    LOADED[variant] = Linked(object_code(variant), args)
        result = LOADED[variant].call(args)
        if result is None:
            raise RuntimeError(f"The kernel {function.__name__} failed.")
        return result

    return call
