"""SIMD for kernels: eight float32 numbers as one value.

LLVM turns these vectors into the instructions that the machine has: AVX2, SSE or NEON. They add,
subtract, multiply and divide with each other and with scalars. Indices count elements from the
start of a C-contiguous array, whatever its shape, and are not checked.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 8

_INT = ir.IntType(32)
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTS = ir.VectorType(_INT, WIDTH)
_FAST = ("contract", "nnan", "nsz")


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("SimdVector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


def _spread(builder: Any, scalar: Any) -> Any:
    blank = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    first = builder.insert_element(blank, scalar, _INT(0))
    return builder.shuffle_vector(first, blank, _INTS([0] * WIDTH))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _VECTOR:
        return value
    return _spread(builder, context.cast(builder, value, kind, types.float32))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The address of `array[index]`, for the first two arguments."""
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(_FLOATS, [_FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [value])


def _unary(emit: Callable[..., Any]) -> Any:
    def define(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, _as_vector(context, builder, values[0], value))

        return _VECTOR(value), generate

    return intrinsic(define)


def _binary(emit: Callable[..., Any]) -> Any:
    def define(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = _as_vector(context, builder, values[0], left)
            return emit(builder, first, _as_vector(context, builder, values[1], right))

        return _VECTOR(left, right), generate

    return intrinsic(define)


def _arithmetic(symbols: tuple[Any, ...], instruction: str) -> None:
    apply = _binary(lambda builder, a, b: getattr(builder, instruction)(a, b, flags=_FAST))

    def choose(left, right):  # type: ignore[no-untyped-def]  # noqa: ANN001, ANN202
        return (lambda left, right: apply(left, right)) if _VECTOR in (left, right) else None

    for symbol in symbols:
        overload(symbol)(choose)


_arithmetic((operator.add, operator.iadd), "fadd")
_arithmetic((operator.sub, operator.isub), "fsub")
_arithmetic((operator.mul, operator.imul), "fmul")
_arithmetic((operator.truediv,), "fdiv")

splat = _unary(lambda builder, value: value)
sqrt = _unary(lambda builder, value: _call(builder, "sqrt", value))
floor = _unary(lambda builder, value: _call(builder, "floor", value))
maximum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def where(typing: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    """`positive` in the lanes where `test` is above zero, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, *choices = map(partial(_as_vector, context, builder), values, signature.args)
        return builder.select(builder.fcmp_ordered(">", first, _FLOATS([0.0] * WIDTH)), *choices)

    return _VECTOR(test, positive, otherwise), generate


@intrinsic
def ramp(typing: Any) -> Any:
    """0, 1, ... 7."""
    return _VECTOR(), lambda *_: _FLOATS([float(lane) for lane in range(WIDTH)])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Eight elements of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        return builder.load(builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (_VECTOR(array, index), generate) if array.dtype == types.float32 else None


@intrinsic
def peek(typing: Any, array: Any, index: Any) -> Any:
    """One element of an array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, signature, values))

    return array.dtype(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write eight elements of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        builder.store(values[2], builder.bitcast(address, _FLOATS.as_pointer()), align=4)

    return (types.void(array, index, vector), generate) if array.dtype == types.float32 else None


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the eight numbers."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value = values[0]
        for step in (4, 2, 1):
            order = _INTS([lane ^ step for lane in range(WIDTH)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, order))
        return builder.extract_element(value, _INT(0))

    return types.float32(vector), generate


@intrinsic
def gather_pairs(typing: Any, pixels: Any, start: Any, stride: Any, x: Any, y: Any) -> Any:
    """Blue, green and red at whole (x, y), then at (x + 1, y), of a picture in a uint8 array.

    Two bytes past the second pixel are read too.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        origin = _address(context, builder, signature, values)
        row = _spread(builder, context.cast(builder, values[2], stride, types.int32))
        across = builder.mul(builder.fptosi(values[3], _INTS), _INTS([3] * WIDTH))
        offsets = builder.add(builder.mul(builder.fptosi(values[4], _INTS), row), across)
        long = ir.IntType(64)
        words = ir.Constant(ir.VectorType(long, WIDTH), ir.Undefined)
        slots = 0, 1, 4, 5, 2, 3, 6, 7  # so that no shuffle below crosses a register's halves
        for lane, slot in enumerate(slots):
            offset = builder.zext(builder.extract_element(offsets, _INT(lane)), long)
            address = builder.bitcast(builder.gep(origin, [offset]), long.as_pointer())
            words = builder.insert_element(words, builder.load(address, align=1), _INT(slot))
        halves = builder.bitcast(words, ir.VectorType(_INT, 2 * WIDTH))
        channels = []
        for byte in range(6):
            order = _INTS([2 * slot + byte // 4 for slot in slots])
            word = builder.shuffle_vector(halves, halves, order)
            value = builder.lshr(word, _INTS([8 * (byte % 4)] * WIDTH))
            channels.append(builder.sitofp(builder.and_(value, _INTS([255] * WIDTH)), _FLOATS))
        return context.make_tuple(builder, signature.return_type, channels)

    return types.UniTuple(_VECTOR, 6)(pixels, start, stride, x, y), generate
