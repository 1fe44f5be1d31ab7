"""SIMD intrinsics for loops that numba doesn't vectorise by itself.

None of them checks its bounds, and all take float32 matrices whose rows are contiguous.
"""

from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.registry import cpu_target

# They are correct on any processor. With AVX2 alone, they gain nothing over BLAS.
ARE_FAST = "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2]
STRIP = 128  # floats in a strip, which fills eight AVX-512 registers
SPAN = 64  # floats covered by one bit mask of non-zeros
SQUARE = 16  # the side of a tile that is transposed in registers


class StripType(types.Type):
    pass


@extending.register_model(StripType)
class StripModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _floats(STRIP))


strip = StripType("strip")
intrinsic: Any = extending.intrinsic  # its first parameter is numba's, and no caller passes it


@intrinsic
def zeros(_: Any) -> Any:
    return strip(), lambda *_: _floats(STRIP)(None)


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, matrix, args, STRIP), align=4)

    return strip(matrix, types.intp, types.intp), emit


@intrinsic
def store(_: Any, matrix: Any, row: Any, column: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[3], _address(context, builder, matrix, args[:3], STRIP), align=4)

    return types.none(matrix, types.intp, types.intp, strip), emit


@intrinsic
def add_scaled(_: Any, total: Any, scale: Any, values: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_floats(STRIP)(None), args[1], ir.IntType(32)(0))
        scales = builder.shuffle_vector(first, first, _lanes([0] * STRIP))
        terms = builder.fmul(scales, args[2], flags=["contract"])
        return builder.fadd(args[0], terms, flags=["contract"])

    return strip(strip, types.float32, strip), emit


@intrinsic
def nonzero_bits(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """A bit mask of which of the next SPAN values are non-zero. NaN counts as non-zero."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = builder.load(_address(context, builder, matrix, args, SPAN), align=4)
        differs = builder.fcmp_unordered("!=", values, _floats(SPAN)(None))
        return builder.bitcast(differs, ir.IntType(SPAN))

    return types.int64(matrix, types.intp, types.intp), emit


@intrinsic
def trailing_zeros(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], cgutils.false_bit)

    return types.int64(types.int64), emit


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


def _floats(count: int) -> Any:
    return ir.VectorType(ir.FloatType(), count)


def _lanes(numbers: list[int]) -> Any:
    return ir.VectorType(ir.IntType(32), len(numbers))(numbers)


def _address(context: Any, builder: Any, kind: Any, place: Any, count: int) -> Any:
    matrix, row, column = place
    array = context.make_array(kind)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, kind, array, [row, column])
    return builder.bitcast(first, _floats(count).as_pointer())
