"""Vector steps for kernels, as portable LLVM IR that each processor lowers in its own way."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    signature = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, name), arguments)


def _load(context: Any, builder: Any, kind: Any, array: Any, offset: Any, count: int) -> Any:
    start = builder.gep(context.make_array(kind)(context, builder, array).data, [offset])
    vector = ir.VectorType(ir.IntType(kind.dtype.bitwidth), count)
    return builder.load(builder.bitcast(start, vector.as_pointer()), align=1)


@intrinsic(prefer_literal=True)
def l1_at(typing: Any, a: Any, a_start: Any, b: Any, b_start: Any, count: Any) -> Any:
    """`l1_at(a, i, b, j, N)`: the L1 distance between a.flat[i:i+N] and b.flat[j:j+N].

    The arrays are contiguous and of one type: bytes, or signed integers wide enough for the
    result. N is a constant, and bounds are not checked. On bytes this is the processor's
    sum-of-absolute-differences instruction.
    """
    if not isinstance(count, types.IntegerLiteral) or a.dtype != b.dtype:
        return None
    size = count.literal_value

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        left = _load(context, builder, a, values[0], values[1], size)
        right = _load(context, builder, b, values[2], values[3], size)
        if not a.dtype.signed:
            wide = ir.VectorType(ir.IntType(32), size)
            left, right = builder.zext(left, wide), builder.zext(right, wide)
        lane = left.type.element
        kind = f"v{size}i{lane.width}"
        gaps = builder.sub(left, right)
        gaps = _call(builder, f"llvm.abs.{kind}", gaps.type, gaps, ir.IntType(1)(0))
        total = _call(builder, f"llvm.vector.reduce.add.{kind}", lane, gaps)
        return builder.zext(total, ir.IntType(64))

    return types.int64(a, types.intp, b, types.intp, count), generate


@intrinsic
def count_bits(typing: Any, word: Any) -> Any:
    """The number of ones in a 64-bit word."""
    return types.int64(types.uint64), lambda context, builder, _, values: builder.ctpop(values[0])


@intrinsic
def lowest_bit(typing: Any, word: Any) -> Any:
    """The position of the lowest one in a 64-bit word that is not 0."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(1))

    return types.int64(types.int64), generate


@intrinsic
def at_most(typing: Any, a: Any, a_start: Any, b: Any, b_start: Any) -> Any:
    """`at_most(a, i, b, j)`: a word whose bit k says a[i + k] <= b[j + k], for unsigned arrays."""

    def generate(context: Any, builder: Any, _: Any, values: Any) -> Any:
        left = _load(context, builder, a, values[0], values[1], 64)
        right = _load(context, builder, b, values[2], values[3], 64)
        return builder.bitcast(builder.icmp_unsigned("<=", left, right), ir.IntType(64))

    return types.int64(a, types.intp, b, types.intp), generate
