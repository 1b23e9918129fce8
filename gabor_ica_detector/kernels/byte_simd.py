"""SIMD on bytes: dot products and bilinear interpolation in exact integer arithmetic.

Each operation is plain LLVM IR, with the processor's own instruction where LLVM would not find it.
All the forms give the same numbers, so no result depends on the processor.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial, reduce
from itertools import product
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from gabor_ica_detector.kernels.simd import FLOATS, INT, INTS, VECTOR, WIDTH, address_of, broadcast

# Four products of these fit 16 bits, and an activation is the same byte signed or unsigned.
MOST_ACTIVATION, MOST_WEIGHT = 127, 63
GROUP = 8  # consecutive inputs that one step of `dot_products` reads
ROWS, OUTPUTS = 4, 2 * WIDTH  # of its tile
FRACTION_BITS = 6  # `bilinear` rounds a position to 1/64 of a pixel
MOST_SPOTS = 32  # slots of `new_spots`

_SDOT_CORES = re.compile(r"cortex-(a55|a7[5-8]|a[57]\d\d|x)|neoverse-|apple-m")
_ONE = 1 << FRACTION_BITS
_LONG = ir.IntType(64)
_BYTES, _SHORTS = ir.VectorType(ir.IntType(8), 4 * WIDTH), ir.VectorType(ir.IntType(16), 2 * WIDTH)


def _has_avx2(context: Any) -> bool:
    return "+avx2" in context.codegen().magic_tuple()[2].split(",")


def _has_sdot(context: Any) -> bool:
    """LLVM does not list this among an ARM core's features, but knows it from the core's name."""
    return bool(_SDOT_CORES.match(context.codegen().magic_tuple()[1]))


def _native(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _lanes(builder: Any, first: Any, lanes: Any, second: Any = None) -> Any:
    order = ir.VectorType(INT, len(lanes))(list(lanes))
    return builder.shuffle_vector(first, first if second is None else second, order)


def _pair_products(context: Any, builder: Any, left: Any, right: Any) -> Any:
    """Multiply lane by lane, and add each two neighbours into a lane twice as wide.

    `left` is never negative, and `right` is signed.
    """
    result, name = (_SHORTS, "pmadd.ub.sw") if left.type == _BYTES else (INTS, "pmadd.wd")
    if _has_avx2(context):
        return _native(builder, f"llvm.x86.avx2.{name}", result, left, right)
    wide = ir.VectorType(result.element, left.type.count)
    products = builder.mul(builder.zext(left, wide), builder.sext(right, wide))
    return builder.add(*(_lanes(builder, products, range(odd, wide.count, 2)) for odd in (0, 1)))


def _add_group(context: Any, builder: Any, sums: Any, inputs: Any, weights: Any) -> Any:
    """Add to each of eight sums the products of two words of inputs with its two of weights."""
    if _has_sdot(context):
        halves = [_lanes(builder, sums, range(at, at + 4)) for at in (0, 4)]
        for half, pair in product(range(2), zip(inputs, weights, strict=True)):
            parts = (_lanes(builder, part, range(16 * half, 16 * half + 16)) for part in pair)
            name = "llvm.aarch64.neon.sdot.v4i32.v16i8"
            halves[half] = _native(builder, name, halves[half].type, halves[half], *parts)
        return _lanes(builder, halves[0], range(WIDTH), halves[1])
    pairs = builder.add(*map(partial(_pair_products, context, builder), inputs, weights))
    return builder.add(sums, _pair_products(context, builder, _SHORTS([1] * 2 * WIDTH), pairs))


def _read(builder: Any, start: Any, offset: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(builder.gep(start, [offset]), kind.as_pointer()), align=1)


@intrinsic
def dot_products(
    typing: Any,
    source: Any,
    start: Any,
    rows: Any,
    offsets: Any,
    first: Any,
    groups: Any,
    weights: Any,
    at: Any,
) -> Any:
    """A tile of a matrix product: two vectors of outputs for each of four rows, row by row.

    A row's inputs are the GROUP bytes from each of `source[start + rows[row] + offsets[first:]]`,
    for so many `groups`. From `at`, `weights` is int8 (groups, 2 words, OUTPUTS, 4).
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def address(array: int) -> Any:
            return address_of(context, builder, signature.args[array:], values[array:])

        origin, indices, table = address(0), address(3), address(6)
        steps = context.make_array(rows)(context, builder, values[2]).data
        starts = [builder.gep(origin, [_read(builder, steps, INT(r), _LONG)]) for r in range(ROWS)]
        sums = [cgutils.alloca_once_value(builder, INTS(None)) for _ in range(2 * ROWS)]
        with cgutils.for_range(builder, values[5]) as loop:
            offset = _read(builder, indices, loop.index, _LONG)
            block = builder.gep(table, [builder.mul(loop.index, _LONG(GROUP * OUTPUTS))])
            own = [_read(builder, block, INT(32 * part), _BYTES) for part in range(4)]
            for row, begin in enumerate(starts):
                words = (_read(builder, builder.gep(begin, [offset]), INT(w), INT) for w in (0, 4))
                inputs = [builder.bitcast(broadcast(builder, word), _BYTES) for word in words]
                for half, slot in enumerate(sums[2 * row : 2 * row + 2]):
                    added = _add_group(context, builder, builder.load(slot), inputs, own[half::2])
                    builder.store(added, slot)
        results = [builder.sitofp(builder.load(slot), FLOATS) for slot in sums]
        return context.make_tuple(builder, signature.return_type, results)

    index, result = types.int64, types.UniTuple(VECTOR, 2 * ROWS)
    return result(source, index, rows, offsets, index, index, weights, index), generate


@intrinsic
def shifted_sums(typing: Any, source: Any, start: Any, offsets: Any) -> Any:
    """Three vectors: the sum, over the `offsets`, of the 24 bytes from `source[start + offset]`.

    The bytes are at most MOST_WEIGHT, and eight more are read. The offsets are a multiple of four.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        origin = address_of(context, builder, signature.args, values)
        table = context.make_array(offsets)(context, builder, values[2])
        wide = ir.VectorType(_SHORTS.element, _BYTES.count)
        sums = cgutils.alloca_once_value(builder, wide(None))
        with cgutils.for_range_slice(builder, _LONG(0), table.nitems, _LONG(4)) as (at, _):
            places = (
                _read(builder, table.data, builder.add(at, _LONG(n)), _LONG) for n in range(4)
            )
            four = reduce(builder.add, [_read(builder, origin, place, _BYTES) for place in places])
            builder.store(builder.add(builder.load(sums), builder.zext(four, wide)), sums)
        parts = (_lanes(builder, builder.load(sums), range(at, at + WIDTH)) for at in (0, 8, 16))
        results = [builder.uitofp(part, FLOATS) for part in parts]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(VECTOR, 3)(source, types.int64, offsets), generate


def _rounded(builder: Any, value: Any, scale: float = 1.0) -> Any:
    """The nearest integers to multiples of numbers that are not negative."""
    scaled = builder.fmul(value, FLOATS([float(scale)] * WIDTH))
    return builder.fptosi(builder.fadd(scaled, FLOATS([0.5] * WIDTH)), INTS)


@intrinsic
def store_bytes(typing: Any, array: Any, index: Any, vector: Any) -> Any:
    """Round eight numbers from 0 to 255, and write them to a uint8 array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        narrow = builder.trunc(_rounded(builder, values[2]), ir.VectorType(_BYTES.element, WIDTH))
        address = address_of(context, builder, signature.args, values)
        builder.store(narrow, builder.bitcast(address, narrow.type.as_pointer()), align=1)

    return types.void(array, index, vector), generate


@intrinsic
def store_words(typing: Any, array: Any, index: Any, vectors: Any) -> Any:
    """As `store_bytes` for four vectors, interleaved: each lane gives one uint32 of the array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        words = INTS(None)
        for byte, vector in enumerate(cgutils.unpack_tuple(builder, values[2])):
            shifted = builder.shl(_rounded(builder, vector), INTS([8 * byte] * WIDTH))
            words = builder.or_(words, shifted)
        address = address_of(context, builder, signature.args, values)
        builder.store(words, builder.bitcast(address, INTS.as_pointer()), align=4)

    return types.void(array, index, vectors), generate


@intrinsic
def new_spots(typing: Any) -> Any:
    """Room on the stack for MOST_SPOTS vectors of places in a picture."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(cgutils.alloca_once(builder, INTS, 3 * MOST_SPOTS), INT.as_pointer())

    return types.CPointer(types.int32)(), generate


def _spot(builder: Any, spots: Any, slot: Any) -> list[Any]:
    """The addresses of a slot's offsets, of its weights across, and of its weights down."""
    first = builder.gep(builder.bitcast(spots, INTS.as_pointer()), [builder.mul(slot, _LONG(3))])
    return [builder.gep(first, [INT(part)]) for part in range(3)]


@intrinsic
def set_spot(typing: Any, spots: Any, slot: Any, stride: Any, x: Any, y: Any) -> Any:
    """Note eight places in a BGR picture whose rows lie `stride` bytes apart.

    Whole x and y are the centres of pixels.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def each(number: int) -> Any:
            return INTS([number] * WIDTH)

        across, down = (_rounded(builder, value, _ONE) for value in values[3:])
        column, row = (builder.lshr(value, each(FRACTION_BITS)) for value in (across, down))
        row = builder.mul(row, broadcast(builder, builder.trunc(values[2], INT)))
        right, below = (builder.and_(value, each(_ONE - 1)) for value in (across, down))
        parts = (
            builder.add(row, builder.mul(column, each(3))),
            # The weights (_ONE - fraction, fraction): as bytes twice over, and as 16-bit numbers.
            builder.add(builder.mul(right, each(0x00FF00FF)), each(_ONE * 0x00010001)),
            builder.add(builder.mul(below, each(0xFFFF)), each(_ONE)),
        )
        for part, address in zip(parts, _spot(builder, *values[:2]), strict=True):
            builder.store(part, address)

    return types.void(spots, types.int64, types.int64, x, y), generate


@intrinsic
def bilinear(typing: Any, pixels: Any, start: Any, stride: Any, spots: Any, slot: Any) -> Any:
    """Blue, green and red at a slot's places, in a picture that lies in uint8 from `start`.

    The row below them and five bytes more are read too.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        upper = address_of(context, builder, signature.args, values)
        lower, (offsets, *weights) = builder.gep(upper, [values[2]]), _spot(builder, *values[3:])
        offsets, (right, below) = (
            builder.bitcast(offsets, INT.as_pointer()),
            map(builder.load, weights),
        )
        channels, scale = [], FLOATS([_ONE**-2.0] * WIDTH)
        for corners in _corners(builder, upper, lower, offsets):
            rows = _pair_products(context, builder, corners, builder.bitcast(right, _BYTES))
            sums = _pair_products(context, builder, rows, builder.bitcast(below, _SHORTS))
            channels.append(builder.fmul(builder.sitofp(sums, FLOATS), scale, flags=("contract",)))
        return context.make_tuple(builder, signature.return_type, channels)

    return types.UniTuple(VECTOR, 3)(pixels, types.int64, types.int64, spots, types.int64), generate


def _corners(builder: Any, upper: Any, lower: Any, offsets: Any) -> Iterator[Any]:
    """For blue, green and red in turn, the bytes of the four pixels round each of eight places."""
    # One load gives two neighbouring pixels. Places i and i + 4 share a register, so that no
    # shuffle crosses its halves. Each half is sorted into a word for each channel.
    by_channel = [
        half + at + corner for half in (0, 16) for at in range(4) for corner in (0, 3, 8, 11)
    ]
    quads = []
    for place in range(4):
        longs = ir.VectorType(_LONG, 4)(ir.Undefined)
        for slot, (lane, line) in enumerate(product((place, place + 4), (upper, lower))):
            offset = builder.zext(_read(builder, offsets, INT(lane), INT), _LONG)
            longs = builder.insert_element(longs, _read(builder, line, offset, _LONG), INT(slot))
        quads.append(
            builder.bitcast(_lanes(builder, builder.bitcast(longs, _BYTES), by_channel), INTS)
        )

    def interleaved(first: Any, second: Any, start: int, lanes: tuple[int, ...]) -> Any:
        return _lanes(
            builder, first, [2 * start + half + at for half in (0, 4) for at in lanes], second
        )

    for channel in range(3):  # a 4x4 transposition of the words
        pairs = [interleaved(quads[at], quads[at + 1], channel // 2, (0, 8, 1, 9)) for at in (0, 2)]
        yield builder.bitcast(interleaved(pairs[0], pairs[1], channel % 2, (0, 1, 8, 9)), _BYTES)
