"""Turns a kernel into object code that needs nothing from numba at run time."""

import functools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
import numba
from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

from isodask_stages.native import ENTRY, HELPERS, lanes, target_machine

# Without numba's runtime there are no reference counts to keep, and nothing of it to link.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_VECTOR = ir.VectorType(ir.FloatType(), lanes.LANES)
_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
_registered: set[Callable[..., Any]] = set()


def compile_kernel(function: Callable[..., int], args: tuple[Any, ...]) -> bytes:
    for helper in HELPERS.keys() - _registered:
        reorder = {"reassoc", "nsz"} if HELPERS[helper] else False
        register_jitable(fastmath=reorder, forceinline=True, **_OPTIONS)(helper)
        _registered.add(helper)
    signature = types.int64(*map(numba.typeof, args))
    options: Any = _OPTIONS | {"no_cpython_wrapper": True}
    compiled: Any = numba.njit(signature, **options)(function)
    result = compiled.overloads[signature.args]
    module = llvm.parse_assembly(result.library.get_llvm_str())
    module.get_function(result.fndesc.mangled_name).name = ENTRY
    for used in module.functions:
        if used.is_declaration and used.name.startswith(("numba", "NRT", "Py", "_Py")):
            raise TypeError(f"The kernel {function.__name__} needs the runtime's {used.name}.")
    return bytes(target_machine().emit_object(module))


class _LanesType(types.Type):
    pass


_LANES = _LanesType("isodask_lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, front_type: Any) -> None:
        super().__init__(manager, front_type, _VECTOR)  # type: ignore[no-untyped-call]


def _emits(operation: Any, result: Any, *arguments: Any) -> Callable[[Any], None]:
    """Register `emit(builder, *values)` as the compiled form of a lane operation."""

    def register(emit: Any) -> None:
        @functools.wraps(operation)  # numba reads the signature.
        def typer(*given: Any) -> Any:
            kept = (have if want is types.Array else want for have, want in zip(given, arguments))  # noqa: B905
            return result(*kept)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            unpacked = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(signature.args, values, strict=True)
            ]
            emitted = emit(builder, *unpacked)
            return context.get_dummy_value() if result is types.none else emitted

        type_callable(operation)(lambda context: typer)
        lower_builtin(operation, *arguments)(lower)

    return register


def _address(builder: Any, array: Any, row: Any, column: Any) -> Any:
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    return builder.bitcast(builder.gep(array.data, [offset]), _VECTOR.as_pointer())


@_emits(lanes.load, _LANES, types.Array, types.int64, types.int64)
def _load(builder: Any, array: Any, row: Any, column: Any) -> Any:
    return builder.load(_address(builder, array, row, column), align=4, typ=_VECTOR)


@_emits(lanes.store, types.none, types.Array, types.int64, types.int64, _LANES)
def _store(builder: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    builder.store(value, _address(builder, array, row, column), align=4)


@_emits(lanes.splat, _LANES, types.float32)
def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, lanes.LANES)(None))


@_emits(lanes.plus, _LANES, _LANES, _LANES)
def _plus(builder: Any, left: Any, right: Any) -> Any:
    return builder.fadd(left, right)


@_emits(lanes.times, _LANES, _LANES, _LANES)
def _times(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right)


@_emits(lanes.least, _LANES, _LANES, _LANES)
def _least(builder: Any, left: Any, right: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), left, right)


@_emits(lanes.below, types.int64, _LANES, _LANES)
def _below(builder: Any, left: Any, right: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered("<", left, right), _INT32), _INT64)


@_emits(lanes.first_lane, types.int64, types.int64)
def _first_lane(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))
