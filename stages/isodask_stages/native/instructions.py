"""The operations of `lanes` as LLVM vector instructions. Importing this gives them to numba."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.typing.templates import signature
from numba.extending import lower_builtin, models, register_model, type_callable

from isodask_stages.native import lanes

_INT32, _INT64 = ir.IntType(32), ir.IntType(64)
#: The types of a row and a column.
_POSITION = types.int64, types.int64
_BYTES, _CACHE_LINE = {"i16": 2, "float": 4, "double": 8}, 64
#: Of a float64; and the last power of the logarithm's series that those bits can show.
_FRACTION_BITS, _LAST_POWER = 52, 19


class _Lanes(types.Type):
    def __init__(self, dtype: Any, count: int = lanes.LANES) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"isodask_lanes({dtype}, {count})")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Lanes) -> None:
        vector = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.count)
        super().__init__(manager, kind, vector)  # type: ignore[no-untyped-call]


def _half(array: Any) -> _Lanes:
    return _Lanes(array.dtype, lanes.HALF)


def _emits(operation: Any, typing: Callable[..., Any]) -> Callable[[Any], Any]:
    """Register `emit(builder, *values)` as the compiled form of a lane operation.

    `typing` takes the types of the arguments, and gives the signature that they are cast to.
    """

    def register(emit: Any) -> Any:
        def lower(context: Any, builder: Any, typed: Any, values: Any) -> Any:
            unpacked = [
                context.make_array(kind)(context, builder, value)
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(typed.args, values, strict=True)
            ]
            emitted = emit(builder, *unpacked)
            if typed.return_type is not types.none:
                return emitted
            return context.get_dummy_value()

        @functools.wraps(operation)  # numba reads the signature.
        def typer(*given: Any) -> Any:
            return typing(*given)

        type_callable(operation)(lambda context: typer)
        lower_builtin(operation, types.VarArg(types.Any))(lower)
        return emit

    return register


def _lane_by_lane(left: _Lanes, right: _Lanes) -> Any:
    return signature(left, left, left)


def _address(builder: Any, array: Any, row: Any, column: Any, count: int) -> tuple[Any, Any]:
    """Where array[row, column] is, and the type of the lanes that start there."""
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    vector = ir.VectorType(array.data.type.pointee, count)
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer()), vector


@_emits(lanes.load, lambda array, *_: signature(_Lanes(array.dtype), array, *_POSITION))
def _load(builder: Any, array: Any, row: Any, column: Any, count: int = lanes.LANES) -> Any:
    address, vector = _address(builder, array, row, column, count)
    return builder.load(address, align=4, typ=vector)


@_emits(lanes.load_half, lambda array, *_: signature(_half(array), array, *_POSITION))
def _load_half(builder: Any, array: Any, row: Any, column: Any) -> Any:
    return _load(builder, array, row, column, lanes.HALF)


@_emits(
    lanes.load_as, lambda array, _, __, like: signature(_Lanes(like.dtype), array, *_POSITION, like)
)
def _load_as(builder: Any, array: Any, row: Any, column: Any, like: Any) -> Any:
    loaded = _load(builder, array, row, column)
    widen = builder.uitofp if _is_whole(loaded) else builder.fpext
    return widen(loaded, ir.VectorType(like.data.type.pointee, lanes.LANES))


@_emits(
    lanes.store,
    lambda array, _, __, value: signature(
        types.none, array, *_POSITION, _Lanes(array.dtype, value.count)
    ),
)
def _store(builder: Any, array: Any, row: Any, column: Any, value: Any) -> Any:
    builder.store(value, _address(builder, array, row, column, value.type.count)[0], align=4)


@_emits(lanes.prefetch, lambda array, _: signature(types.none, array, types.int64))
def _prefetch(builder: Any, array: Any, row: Any) -> Any:
    address, vector = _address(builder, array, row, _INT64(0), lanes.LANES)
    start = builder.bitcast(address, ir.IntType(8).as_pointer())
    kind = ir.FunctionType(ir.VoidType(), [start.type, _INT32, _INT32, _INT32])
    fetch = builder.module.declare_intrinsic("llvm.prefetch", [start.type], kind)
    to_read, to_keep, as_data = _INT32(0), _INT32(3), _INT32(1)
    for offset in range(0, _BYTES[str(vector.element)] * lanes.LANES, _CACHE_LINE):
        builder.call(fetch, [builder.gep(start, [_INT64(offset)]), to_read, to_keep, as_data])


@_emits(lanes.splat, lambda _, like: signature(_Lanes(like.dtype), like.dtype, like))
def _splat(builder: Any, value: Any, like: Any, count: int = lanes.LANES) -> Any:
    unset = ir.VectorType(value.type, count)(ir.Undefined)
    first = builder.insert_element(unset, value, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, count)(None))


@_emits(lanes.splat_half, lambda _, like: signature(_half(like), like.dtype, like))
def _splat_half(builder: Any, value: Any, like: Any) -> Any:
    return _splat(builder, value, like, lanes.HALF)


@_emits(lanes.infinite, lambda like: signature(_Lanes(like.dtype), like))
def _infinite(builder: Any, like: Any) -> Any:
    element = like.data.type.pointee
    whole = isinstance(element, ir.IntType)
    return _splat(builder, element(lanes.UINT16_INFINITY if whole else np.inf), like)


def _is_whole(vector: Any) -> bool:
    return isinstance(vector.type.element, ir.IntType)


def _intrinsic(builder: Any, name: str, *vectors: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = vectors[0].type
    name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
    declared = builder.module.globals.get(name) or ir.Function(
        builder.module, ir.FunctionType(kind, [kind] * len(vectors)), name
    )
    return builder.call(declared, vectors, fastmath=flags)


@_emits(lanes.plus, _lane_by_lane)
def _plus(builder: Any, left: Any, right: Any) -> Any:
    if _is_whole(left):
        return _intrinsic(builder, "uadd.sat", left, right)
    return builder.fadd(left, right)


@_emits(lanes.times, _lane_by_lane)
def _times(builder: Any, left: Any, right: Any) -> Any:
    return builder.fmul(left, right)


@_emits(lanes.times_plus, lambda left, *_: signature(left, left, left, left))
def _times_plus(builder: Any, left: Any, right: Any, addend: Any) -> Any:
    fused = ("contract",)
    return builder.fadd(builder.fmul(left, right, flags=fused), addend, flags=fused)


@_emits(lanes.over, _lane_by_lane)
def _over(builder: Any, left: Any, right: Any) -> Any:
    return builder.fdiv(left, right)


@_emits(lanes.root, lambda values: signature(values, values))
def _root(builder: Any, values: Any) -> Any:
    return _intrinsic(builder, "sqrt", values)


@_emits(lanes.logarithm, lambda values: signature(values, values))
def _logarithm(builder: Any, values: Any) -> Any:
    """LLVM's own would call the C library for each lane. A value is f × 2ᵉ with f from √½ to √2,
    and log f is 2 (s + s³/3 + s⁵/5 + ...) for s = (f − 1) / (f + 1)."""
    reals = values.type
    integers = ir.VectorType(_INT64, reals.count)
    bits = builder.bitcast(values, integers)
    root_of_half = integers(int(np.sqrt(0.5).view(np.int64)))
    exponent = builder.ashr(builder.sub(bits, root_of_half), integers(_FRACTION_BITS))
    fraction = builder.sub(bits, builder.shl(exponent, integers(_FRACTION_BITS)))
    fraction = builder.bitcast(fraction, reals)

    s = builder.fdiv(builder.fsub(fraction, reals(1.0)), builder.fadd(fraction, reals(1.0)))
    square = builder.fmul(s, s)
    series = reals(2 / _LAST_POWER)
    for power in range(_LAST_POWER - 2, 0, -2):
        series = _times_plus(builder, series, square, reals(2 / power))
    exponent = builder.sitofp(builder.trunc(exponent, ir.VectorType(_INT32, reals.count)), reals)
    return _times_plus(builder, exponent, reals(float(np.log(2))), builder.fmul(series, s))


@_emits(lanes.total, lambda values: signature(values.dtype, values))
def _total(builder: Any, values: Any) -> Any:
    while values.type.count > 1:
        half = values.type.count // 2
        positions = ir.VectorType(_INT32, half)
        lower = builder.shuffle_vector(values, values, positions(list(range(half))))
        upper = builder.shuffle_vector(values, values, positions(list(range(half, 2 * half))))
        values = builder.fadd(lower, upper)
    return builder.extract_element(values, _INT32(0))


@_emits(lanes.minus, _lane_by_lane)
def _minus(builder: Any, left: Any, right: Any) -> Any:
    return builder.fsub(left, right)


@_emits(lanes.gap, _lane_by_lane)
def _gap(builder: Any, left: Any, right: Any) -> Any:
    down, up = builder.fsub(left, right), builder.fsub(right, left)
    return builder.select(builder.fcmp_ordered(">", down, up), down, up)


@_emits(lanes.least, _lane_by_lane)
def _least(builder: Any, left: Any, right: Any) -> Any:
    """LLVM would turn a comparison and a store into a masked store, ten times slower on AMD."""
    if _is_whole(left):
        return _intrinsic(builder, "umin", left, right)
    return _intrinsic(builder, "minnum", left, right, flags=("nnan", "nsz"))


@_emits(lanes.greatest, _lane_by_lane)
def _greatest(builder: Any, left: Any, right: Any) -> Any:
    return _intrinsic(builder, "maxnum", left, right, flags=("nnan", "nsz"))


@_emits(lanes.below, lambda left, _: signature(types.int64, left, left))
def _below(builder: Any, left: Any, right: Any) -> Any:
    if _is_whole(left):
        compare = builder.icmp_unsigned
    else:
        compare = builder.fcmp_ordered
    return builder.zext(builder.bitcast(compare("<", left, right), _INT32), _INT64)


@_emits(lanes.first_lane, lambda _: signature(types.int64, types.int64))
def _first_lane(builder: Any, bits: Any) -> Any:
    return builder.cttz(bits, ir.IntType(1)(0))
