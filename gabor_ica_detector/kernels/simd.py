"""SIMD for kernels: eight float32 numbers as one value.

LLVM turns these vectors into the instructions that the machine has: AVX2, SSE or NEON. They add,
subtract, multiply and divide with each other and with scalars. Indices count elements from the
start of a C-contiguous array, whatever its shape, and are not checked.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from itertools import permutations
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

WIDTH = 8

INT = ir.IntType(32)
FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
INTS = ir.VectorType(INT, WIDTH)
_FAST = ("contract", "nnan", "nsz")


class _VectorType(types.Type):
    pass


VECTOR = _VectorType("SimdVector")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, FLOATS)


def broadcast(builder: Any, scalar: Any) -> Any:
    """A vector with one LLVM scalar in every lane."""
    blank = ir.Constant(ir.VectorType(scalar.type, WIDTH), ir.Undefined)
    first = builder.insert_element(blank, scalar, INT(0))
    return builder.shuffle_vector(first, blank, INTS([0] * WIDTH))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == VECTOR:
        return value
    return broadcast(builder, context.cast(builder, value, kind, types.float32))


def address_of(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of `array[index]`, for the first two of some arguments."""
    data = context.make_array(kinds[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], kinds[1], types.intp)])


def _call(builder: Any, name: str, value: Any) -> Any:
    kind = ir.FunctionType(FLOATS, [FLOATS])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [value])


def _unary(emit: Callable[..., Any]) -> Any:
    def define(typing: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, _as_vector(context, builder, values[0], value))

        return VECTOR(value), generate

    return intrinsic(define)


def _binary(emit: Callable[..., Any]) -> Any:
    def define(typing: Any, left: Any, right: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            first = _as_vector(context, builder, values[0], left)
            return emit(builder, first, _as_vector(context, builder, values[1], right))

        return VECTOR(left, right), generate

    return intrinsic(define)


def _arithmetic(symbols: tuple[Any, ...], instruction: str) -> None:
    """Lower an operator in place. numba's `overload` would compile a function for each use."""

    class Typing(AbstractTemplate):
        def generic(self, operands: Any, keywords: Any) -> Any:
            return VECTOR(*operands) if VECTOR in operands else None

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = map(partial(_as_vector, context, builder), values, signature.args)
        return getattr(builder, instruction)(*operands, flags=_FAST)

    for symbol in symbols:
        infer_global(symbol)(Typing)
        for kinds in (VECTOR, VECTOR), *permutations((VECTOR, types.Number)):
            lower_builtin(symbol, *kinds)(generate)
        lower_builtin(symbol, VECTOR, types.Boolean)(generate)


_arithmetic((operator.add, operator.iadd), "fadd")
_arithmetic((operator.sub, operator.isub), "fsub")
_arithmetic((operator.mul, operator.imul), "fmul")
_arithmetic((operator.truediv,), "fdiv")


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


splat = _unary(lambda builder, value: value)
sqrt = _unary(lambda builder, value: _call(builder, "sqrt", value))
maximum = _binary(_larger)
minimum = _binary(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))


@intrinsic
def where(typing: Any, test: Any, positive: Any, otherwise: Any) -> Any:
    """`positive` in the lanes where `test` is above zero, and `otherwise` in the rest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, *choices = map(partial(_as_vector, context, builder), values, signature.args)
        return builder.select(builder.fcmp_ordered(">", first, FLOATS([0.0] * WIDTH)), *choices)

    return VECTOR(test, positive, otherwise), generate


@intrinsic
def ramp(typing: Any) -> Any:
    """0, 1, ... 7."""
    return VECTOR(), lambda *_: FLOATS([float(lane) for lane in range(WIDTH)])


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Eight elements of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature.args, values)
        return builder.load(builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return (VECTOR(array, index), generate) if array.dtype == types.float32 else None


@intrinsic
def peek(typing: Any, array: Any, index: Any) -> Any:
    """One element of an array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, signature.args, values))

    return array.dtype(array, index), generate


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write eight elements of a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature.args, values)
        builder.store(values[2], builder.bitcast(address, FLOATS.as_pointer()), align=4)

    return (types.void(array, index, vector), generate) if array.dtype == types.float32 else None


def _reduction(combine: Callable[..., Any]) -> Any:
    def define(typing: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            value = values[0]
            for step in (4, 2, 1):
                order = INTS([lane ^ step for lane in range(WIDTH)])
                value = combine(builder, value, builder.shuffle_vector(value, value, order))
            return builder.extract_element(value, INT(0))

        return types.float32(vector), generate

    return intrinsic(define)


total = _reduction(lambda builder, a, b: builder.fadd(a, b))
highest = _reduction(_larger)
