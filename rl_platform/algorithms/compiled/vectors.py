"""SIMD intrinsics for loops that numba doesn't vectorise by itself.

None of them checks its bounds, and all take matrices of 32-bit values whose rows are contiguous.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target

from rlp_common.jit import inlined

_, PROCESSOR, FEATURES = cpu_target.target_context.codegen().magic_tuple()
HAS_AVX2, HAS_AVX_512, HAS_VNNI = (f"+avx{name}" in FEATURES for name in ("2", "512f", "512vnni"))
CACHE_LINE = 64
SQUARE = 16  # the side of a tile that is transposed in registers
# The tile of an integer product, whose sums fill three quarters of the vector registers.
TILE_ROWS, TILE_COLUMNS = 6, 64 if HAS_AVX_512 else 16

intrinsic: Any = extending.intrinsic  # its first parameter is numba's, and no caller passes it


@intrinsic
def transpose_square(
    _: Any, source: Any, row: Any, column: Any, target: Any, to_row: Any, to_column: Any
) -> Any:
    """Interleaving the two halves of 16 rows, four times over, transposes them."""
    half = SQUARE // 2
    zips = [_lanes([at + i // 2 + i % 2 * SQUARE for i in range(SQUARE)]) for at in (0, half)]

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def square(kind: Any, matrix: Any, top: Any, left: Any) -> list[Any]:
            places = ((matrix, builder.add(top, top.type(i)), left) for i in range(SQUARE))
            return [_address(context, builder, kind, each, SQUARE) for each in places]

        rows = [builder.load(each, align=4) for each in square(source, *args[:3])]
        for _ in range(4):
            pairs = zip(rows[:half], rows[half:], strict=True)
            rows = [builder.shuffle_vector(*pair, lanes) for pair in pairs for lanes in zips]
        for values, address in zip(rows, square(target, *args[3:]), strict=True):
            builder.store(values, address, align=4)

    return types.none(source, types.intp, types.intp, target, types.intp, types.intp), emit


@intrinsic
def integer_tile(
    _: Any, left: Any, right: Any, units: Any, out: Any, corner: Any, adds: Any
) -> Any:
    """Write or add a tile of `left @ right` to `out`, times the `units` of its rows and columns.

    Each entry of `left` and `right` holds two 16-bit terms. `left` may have any strides.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        def vector(kind: Any, *place: Any) -> Any:
            return builder.load(_address(context, builder, kind, place, TILE_COLUMNS), align=4)

        def repeated(kind: Any, *place: Any) -> Any:
            value = builder.load(_item(context, builder, kind, place))
            return _repeated(builder, value, TILE_COLUMNS)

        row_units, column_units = cgutils.unpack_tuple(builder, args[2])
        top, column = cgutils.unpack_tuple(builder, args[4])
        shape = context.make_array(left)(context, builder, args[0]).shape
        count, depth = cgutils.unpack_tuple(builder, shape)
        last = builder.sub(count, count.type(1))  # it stands in for the rows past the end
        wanted = [builder.add(top, top.type(i)) for i in range(TILE_ROWS)]
        exists = [builder.icmp_signed("<=", row, last) for row in wanted]
        rows = [builder.select(*each, last) for each in zip(exists, wanted, strict=True)]
        zero = ir.VectorType(ir.IntType(32), TILE_COLUMNS)(None)
        sums = [cgutils.alloca_once_value(builder, zero) for _ in rows]
        with cgutils.for_range(builder, depth) as loop:
            b = vector(right, args[1], loop.index, column)
            for row, total in zip(rows, sums, strict=True):
                terms = _pair_products(builder, repeated(left, args[0], row, loop.index), b)
                builder.store(builder.add(builder.load(total), terms), total)
        for row, is_there, total in zip(rows, exists, sums, strict=True):
            with builder.if_then(is_there, likely=True):
                unit = repeated(units[0], row_units, row)
                unit = builder.fmul(unit, vector(units[1], column_units, column))
                values = builder.fmul(builder.sitofp(builder.load(total), unit.type), unit)
                place = _address(context, builder, out, (args[3], row, column), TILE_COLUMNS)
                with builder.if_else(args[5]) as (adding, writing):
                    with adding:
                        before = builder.load(place, align=4)
                        builder.store(builder.fadd(before, values), place, align=4)
                    with writing:
                        builder.store(values, place, align=4)

    return types.none(left, right, units, out, corner, adds), emit


@inlined
def aligned(rows: int, columns: int) -> np.ndarray:
    """An uninitialised matrix aligned to a cache line, so that no vector load spans two."""
    room = np.empty(rows * columns + CACHE_LINE, np.float32)
    start = (CACHE_LINE - np.int64(room.ctypes.data) % CACHE_LINE) // room.itemsize
    return room[start : start + rows * columns].reshape(rows, columns)


@inlined
def transpose(source: np.ndarray, target: np.ndarray) -> None:
    """Fills `target` from the top left of `source`."""
    rows, columns = target.shape
    for i in range(0, rows - SQUARE + 1, SQUARE):
        for k in range(0, columns - SQUARE + 1, SQUARE):
            transpose_square(source, k, i, target, i, k)
    for i in range(rows):
        done = columns - columns % SQUARE if i < rows - rows % SQUARE else 0
        for k in range(done, columns):
            target[i, k] = source[k, i]


def as_stored(matrix: np.ndarray) -> tuple[np.ndarray, bool]:
    """The matrix as a row-major array, and whether that is its transpose."""
    return (matrix, False) if matrix.flags.c_contiguous else (matrix.T, True)


def _pair_products(builder: Any, a: Any, b: Any) -> Any:
    """Multiply the 16-bit halves of two vectors, and add neighbours: x86's `pmaddwd`."""
    count = 2 * a.type.count
    halves, whole = (ir.VectorType(ir.IntType(bits), count) for bits in (16, 32))
    terms = builder.mul(*(builder.sext(builder.bitcast(each, halves), whole) for each in (a, b)))
    even, odd = (_lanes(list(range(first, count, 2))) for first in (0, 1))
    return builder.add(*(builder.shuffle_vector(terms, terms, each) for each in (even, odd)))


def _lanes(numbers: list[int]) -> Any:
    return ir.VectorType(ir.IntType(32), len(numbers))(numbers)


def _repeated(builder: Any, value: Any, count: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, count)(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _lanes([0] * count))


def _item(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    matrix, *index = place
    array = context.make_array(kind)(context, builder, matrix)
    return cgutils.get_item_pointer(context, builder, kind, array, index)


def _address(context: Any, builder: Any, kind: Any, place: Any, count: int) -> Any:
    floats = ir.VectorType(ir.FloatType(), count)
    return builder.bitcast(_item(context, builder, kind, place), floats.as_pointer())
