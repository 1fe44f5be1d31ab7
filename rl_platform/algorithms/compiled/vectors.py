"""A run of floats that numba keeps in the processor's vector registers.

Left to itself, the compiler vectorises one loop at a time and keeps no tile of sums in registers.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic, models, register_model

_FEATURES = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
WIDTH = 64 if "+avx512f" in _FEATURES else 16  # so that four sums take half of the registers
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)


class _Vector(types.Type):
    pass


VECTOR = _Vector("vector")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _FLOATS)


@intrinsic
def splat(_: Any, number: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.insert_element(_FLOATS(None), arguments[0], ir.IntType(32)(0))
        return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))

    return VECTOR(types.float32), build


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_FLOATS, [_FLOATS] * 3)
        fused = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f32")
        return builder.call(fused, arguments)

    return VECTOR(VECTOR, VECTOR, VECTOR), build


@intrinsic
def at_least(_: Any, vector: Any, floor: Any) -> Any:
    """NaN stays NaN."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *arguments), *reversed(arguments))

    return VECTOR(VECTOR, VECTOR), build


@intrinsic
def load(_: Any, matrix: Any, row: Any, column: Any) -> Any:
    """From a matrix with contiguous rows. Nothing checks the bounds."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, matrix, *arguments), typ=_FLOATS, align=4)

    return VECTOR(matrix, types.intp, types.intp), build


@intrinsic
def store(_: Any, vector: Any, matrix: Any, row: Any, column: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[0], _address(context, builder, matrix, *arguments[1:]), align=4)

    return types.void(VECTOR, matrix, types.intp, types.intp), build


def _address(context: Any, builder: Any, kind: Any, matrix: Any, *indices: Any) -> Any:
    array = context.make_array(kind)(context, builder, matrix)
    first = cgutils.get_item_pointer(context, builder, kind, array, indices)
    return builder.bitcast(first, _FLOATS.as_pointer())
