"""SIMD operations between one sparse row and sixteen weight vectors, for use inside a kernel.

The weights are [columns, SIMD_WIDTH] float32, so a column is one cache line and one SIMD
instruction. Both functions take the weights, the row's columns and values, and a vector of
SIMD_WIDTH floats.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

SIMD_WIDTH = 16

_VECTOR = ir.VectorType(ir.FloatType(), SIMD_WIDTH)


def _walker(adds: bool) -> Any:
    def walk(_: Any, weights: Any, columns: Any, values: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            matrix, indices, factors, small = (
                context.make_array(kind)(context, builder, argument)
                for kind, argument in zip(signature.args, arguments, strict=True)
            )
            lines = builder.bitcast(matrix.data, _VECTOR.as_pointer())
            outside = builder.bitcast(small.data, _VECTOR.as_pointer())
            register = cgutils.alloca_once_value(builder, builder.load(outside, align=4))
            everywhere = ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None)
            with cgutils.for_range(builder, indices.nitems) as loop:
                line = builder.gep(lines, [builder.load(builder.gep(indices.data, [loop.index]))])
                value = builder.load(builder.gep(factors.data, [loop.index]))
                one = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
                source, target = (register, line) if adds else (line, register)
                scaled = builder.fmul(
                    builder.shuffle_vector(one, one, everywhere), builder.load(source, align=4)
                )
                builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)
            builder.store(builder.load(register), outside, align=4)
            return context.get_dummy_value()

        return types.void(weights, columns, values, vector), generate

    return intrinsic(walk)


add_dots: Any = _walker(adds=False)
"""Add the row's dot product with each weight vector to the matching element of the vector."""
add_row: Any = _walker(adds=True)
"""Add the row to each weight vector, scaled by the matching element of the vector."""
