"""Loading object code, and calling it as numba would."""

import ctypes
import functools
import os
from typing import Any

import numpy as np

ENTRY = "isodask_kernel"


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


class Linked:
    """Object code in memory."""

    def __init__(self, code: bytes, example: tuple[Any, ...]) -> None:
        """`example` has the types of the arguments."""
        import llvmlite.binding as llvm

        self._engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
        self._engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        fields = _flatten(example)
        kinds = [ctypes.c_double if isinstance(each, float) else ctypes.c_int64 for each in fields]
        prototype = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, *kinds)
        self._entry = prototype(self._engine.get_function_address(ENTRY))

    def call(self, args: tuple[Any, ...]) -> int | None:
        """None means that the code raised an exception."""
        result, error = ctypes.c_int64(), ctypes.c_void_p()
        failed = self._entry(ctypes.byref(result), ctypes.byref(error), *_flatten(args))
        return None if failed else result.value


def _flatten(values: tuple[Any, ...]) -> list[int | float]:
    """numba's calling convention: tuples and array records are passed field by field."""
    fields: list[int | float] = []
    for value in values:
        if isinstance(value, np.ndarray):
            fields += (0, 0, value.size, value.itemsize, value.ctypes.data)
            fields += value.shape + value.strides
        elif isinstance(value, tuple):
            fields += _flatten(value)
        else:
            fields.append(value)
    return fields
