"""A sparse row against sixteen weight vectors at once, inside a kernel.

The weights are [columns, LANES] float32, so a column is one cache line and one vector instruction.
Both functions take the weights, the row's columns and values, and LANES floats.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


def _walker(adds: bool) -> Any:
    def walk(_: Any, weights: Any, columns: Any, values: Any, lanes: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            matrix, indices, factors, small = (
                context.make_array(kind)(context, builder, argument)
                for kind, argument in zip(signature.args, arguments, strict=True)
            )
            lines = builder.bitcast(matrix.data, _VECTOR.as_pointer())
            outside = builder.bitcast(small.data, _VECTOR.as_pointer())
            held = cgutils.alloca_once_value(builder, builder.load(outside, align=4))
            everywhere = ir.VectorType(ir.IntType(32), LANES)(None)
            with cgutils.for_range(builder, indices.nitems) as loop:
                line = builder.gep(lines, [builder.load(builder.gep(indices.data, [loop.index]))])
                value = builder.load(builder.gep(factors.data, [loop.index]))
                one = builder.insert_element(_VECTOR(None), value, ir.IntType(32)(0))
                source, target = (held, line) if adds else (line, held)
                scaled = builder.fmul(
                    builder.shuffle_vector(one, one, everywhere), builder.load(source, align=4)
                )
                builder.store(builder.fadd(builder.load(target, align=4), scaled), target, align=4)
            builder.store(builder.load(held), outside, align=4)
            return context.get_dummy_value()

        return types.void(weights, columns, values, lanes), generate

    return intrinsic(walk)


add_dots: Any = _walker(adds=False)
"""lanes += row . weights"""
add_row: Any = _walker(adds=True)
"""weights += row, times each lane"""
