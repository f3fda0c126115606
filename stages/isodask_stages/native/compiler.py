"""Turns a kernel into object code that needs nothing from numba at run time."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from numba import types
from numba.extending import register_jitable

from isodask_stages.errors import RunError
from isodask_stages.native import HELPERS, instructions  # noqa: F401 (it registers them)
from isodask_stages.native.calling import ENTRY, Linked, target_machine

# Without numba's runtime there are no reference counts to keep, and nothing of it to link.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_registered: set[Callable[..., Any]] = set()


def compile_kernel(function: Callable[..., int], args: tuple[Any, ...]) -> bytes:
    """NUMBA_DISABLE_JIT is for debugging a program's own functions. A kernel would run for hours
    in the interpreter, so it is compiled regardless."""
    config: Any = numba.config
    disabled = config.DISABLE_JIT
    config.DISABLE_JIT = False
    try:
        _check_convention()
        return _compile(function, args)
    finally:
        config.DISABLE_JIT = disabled


def _probe(nested: tuple[Any, float], matrix: Any, number: int) -> int:
    """A checksum of every field of every argument. It follows no pointer, so it is safe to run
    even if the arguments arrive in the wrong places."""
    vector, real = nested
    total = np.int64(matrix.ctypes.data % 2**40) + np.int64(vector.ctypes.data % 2**20)
    for field in (matrix.size, vector.size, vector.strides[0], np.int64(real), number):
        total = 3 * total + field
    for axis in range(2):
        total = 3 * (3 * total + matrix.shape[axis]) + matrix.strides[axis]
    return int(total)


@functools.cache
def _check_convention() -> None:
    """`Linked.call` lays out arguments as numba does, which numba does not promise to keep. Were
    it to change, a kernel would write to the wrong memory."""
    args = (np.zeros(11, np.int32), 13.0), np.zeros((5, 7)), 17
    if Linked(_compile(_probe, args), args).call(args) != _probe(*args):
        raise RunError(
            f"numba {numba.__version__} passes arrays in a way that isodask does not know. "
            "Install the numba that isodask requires, or upgrade isodask."
        )


def _compile(function: Callable[..., int], args: tuple[Any, ...]) -> bytes:
    for helper in HELPERS.keys() - _registered:
        reorder = {"reassoc", "nsz"} if HELPERS[helper] else False
        register_jitable(fastmath=reorder, forceinline=True, **_OPTIONS)(helper)
        _registered.add(helper)
    typed = types.int64(*map(numba.typeof, args))
    options: Any = _OPTIONS | {"no_cpython_wrapper": True}
    compiled: Any = numba.njit(typed, **options)(function)
    result = compiled.overloads[typed.args]
    module = llvm.parse_assembly(result.library.get_llvm_str())
    module.get_function(result.fndesc.mangled_name).name = ENTRY
    for used in module.functions:
        if used.is_declaration and used.name.startswith(("numba", "NRT", "Py", "_Py")):
            raise TypeError(f"The kernel {function.__name__} needs the runtime's {used.name}.")
    return bytes(target_machine().emit_object(module))
