"""Kernels: plain Python functions, compiled by numba once and then loaded as machine code.

Importing numba and reading its own cache takes about a second, half of a whole run. Loading the
object code with llvmlite takes a thirtieth of that, so numba is imported only to compile.

A kernel takes C-contiguous arrays, numbers and tuples of those, allocates nothing, and returns
an int. It runs without the GIL, so Dask's threads own the parallelism.
"""

import ctypes
import functools
import hashlib
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import numpy as np

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])

ENTRY = "isodask_kernel"
#: The functions that kernels may call, each with whether it may reorder its sums.
HELPERS: dict[Callable[..., Any], bool] = {}
_PACKAGE = Path(__file__).parent.parent
_COMPILERS = "numba", "llvmlite"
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
    """Run this function as machine code."""
    loaded: dict[str, Any] = {}

    @functools.wraps(function)
    def call(*args: P.args, **_: P.kwargs) -> int:
        signature = _signature(args)
        if signature not in loaded:
            with _loading:
                if signature not in loaded:
                    loaded[signature] = link(_object_code(function, args, signature))
        result = call_entry(loaded[signature][0], args)
        if result is None:
            raise RuntimeError(f"The kernel {function.__name__} failed.")
        return result

    return call


def call_entry(entry: Any, args: tuple[Any, ...]) -> int | None:
    """Call compiled code. None means that it raised an exception."""
    result, error = ctypes.c_int64(), ctypes.c_void_p()
    failed = entry(ctypes.byref(result), ctypes.byref(error), *_flatten(args))
    return None if failed else result.value


def _signature(value: Any) -> str:
    if isinstance(value, tuple):
        return f"({','.join(map(_signature, value))})"
    if isinstance(value, np.ndarray) and value.flags.c_contiguous:
        return f"{value.dtype.str}[{value.ndim}]"
    if isinstance(value, float) or type(value) is int:
        return "float" if isinstance(value, float) else "int"
    raise TypeError(f"A kernel takes contiguous arrays, ints and floats, not {value!r}.")


def _flatten(value: Any) -> Iterator[Any]:
    """numba's calling convention: tuples and array records are passed field by field."""
    if isinstance(value, tuple):
        for item in value:
            yield from _flatten(item)
    elif isinstance(value, np.ndarray):
        record = (0, 0, value.size, value.itemsize, value.ctypes.data, *value.shape, *value.strides)
        yield from map(ctypes.c_int64, record)
    else:
        yield ctypes.c_double(value) if isinstance(value, float) else ctypes.c_int64(value)


@functools.cache
def processor() -> tuple[str, str]:
    """The CPU's name and features, which numba's own environment variables overrule."""
    import llvmlite.binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    name = os.environ.get("NUMBA_CPU_NAME") or llvm.get_host_cpu_name()
    features = ""
    if name != "generic":
        features = llvm.get_host_cpu_features().flatten()
    return name, os.environ.get("NUMBA_CPU_FEATURES", features)


def target_machine() -> Any:
    import llvmlite.binding as llvm

    name, features = processor()
    target = llvm.Target.from_triple(llvm.get_process_triple())
    return target.create_target_machine(name, features, opt=3, jit=True)


@functools.cache
def _build_key() -> str:
    """All that object code depends on: the target, the compilers, and every file that holds
    compiled code, since a kernel inlines helpers from others."""
    from importlib.metadata import version

    import llvmlite.binding as llvm

    sources = (file.read_bytes() for file in sorted(_PACKAGE.rglob("*.py")))
    compiled = b"".join(text for text in sources if b"isodask_stages.native" in text)
    target = (llvm.get_process_triple(), *processor())
    compilers = map(version, _COMPILERS)
    return " ".join([hashlib.sha256(compiled).hexdigest(), *target, *compilers])


def _cache_folders() -> list[Path]:
    chosen = os.environ.get("NUMBA_CACHE_DIR")
    if chosen:
        return [Path(chosen, "isodask")]
    user = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return [_PACKAGE / "__pycache__", Path(user, "isodask")]


def _object_code(function: Callable[..., int], args: tuple[Any, ...], signature: str) -> bytes:
    key = hashlib.sha256(f"{_build_key()} {function.__module__} {signature}".encode()).hexdigest()
    files = [folder / f"{function.__name__}-{key[:20]}.o" for folder in _cache_folders()]
    for file in files:
        with suppress(OSError):
            stored = file.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]

    from isodask_stages.native.compiler import compile_kernel

    code = compile_kernel(function, args)
    for file in files:
        with suppress(OSError):  # Where nothing is writable, each process compiles for itself.
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(hashlib.sha256(code).digest() + code)
            break
    return code


def link(code: bytes) -> tuple[Any, Any]:
    """The entry point, and the engine that keeps its memory alive."""
    import llvmlite.binding as llvm

    engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return ctypes.CFUNCTYPE(ctypes.c_int)(engine.get_function_address(ENTRY)), engine
