"""Dot products of small integers, for use inside a kernel. They take addresses, and check no bound.

Their sums are exact, so every kind of processor gives the same result.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, UNITS, VECTOR = 8, 32, 32
"""`dots8` takes this many rows, a multiple of this many of their weights, and reads them in vectors
of this many bytes."""

_INT8, _INT16, _INT32 = ir.IntType(8), ir.IntType(16), ir.IntType(32)
_SUMS = ir.VectorType(_INT32, 8)


def _load(builder: Any, address: Any, kind: ir.VectorType, index: Any) -> Any:
    return builder.load(builder.gep(builder.inttoptr(address, kind.as_pointer()), [index]), align=1)


def _picked(builder: Any, first: Any, second: Any, lanes: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(_INT32, len(lanes))(lanes))


def _in_pairs(builder: Any, vector: Any) -> Any:
    """Add neighbours. After a product, that is the form which LLVM turns into one instruction."""
    lanes = list(range(vector.type.count))
    return builder.add(*(_picked(builder, vector, vector, lanes[start::2]) for start in (0, 1)))


def _dot64(_: Any, int8s: Any, int16s: Any, blocks: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        total, wide = cgutils.alloca_once_value(builder, _SUMS(None)), ir.VectorType(_INT32, 16)
        with cgutils.for_range(builder, arguments[2]) as loop:
            first = builder.mul(loop.index, loop.index.type(4))
            for index in (builder.add(first, first.type(step)) for step in range(4)):
                factors = (
                    builder.sext(_load(builder, address, ir.VectorType(kind, 16), index), wide)
                    for address, kind in zip(arguments, (_INT8, _INT16), strict=False)
                )
                pairs = _in_pairs(builder, builder.mul(*factors))
                builder.store(builder.add(builder.load(total), pairs), total)
        kind = ir.FunctionType(_INT32, [_SUMS])
        add = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.add.v8i32")
        return builder.call(add, [builder.load(total)])

    return types.int32(types.int64, types.int64, types.int64), generate


def _multiply_pairs(context: Any, builder: Any, small: Any, signed: Any) -> Any:
    """Multiply 32 bytes below 16 by 32 others, and add neighbours."""
    _, _, features = context.codegen().magic_tuple()
    if "+avx2" not in features.split(","):
        wide = ir.VectorType(_INT16, VECTOR)
        return _in_pairs(builder, builder.mul(*(builder.sext(v, wide) for v in (small, signed))))
    kind = ir.FunctionType(ir.VectorType(_INT16, VECTOR // 2), [small.type, signed.type])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx2.pmadd.ub.sw")
    return builder.call(function, [small, signed])


def _dots8(_: Any, rows: Any, vector: Any, width: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (rows, vector, width, out), block = arguments, ir.VectorType(_INT8, VECTOR)
        total = cgutils.alloca_once_value(builder, _SUMS(None))
        with cgutils.for_range(builder, builder.udiv(width, width.type(UNITS))) as loop:

            def load(address: Any, kind: Any, each: int, offset: int) -> Any:
                first = builder.mul(loop.index, width.type(each))
                return _load(builder, address, kind, builder.add(first, width.type(offset)))

            pairs = ir.VectorType(_INT16, VECTOR // 2)(None)  # Eight terms cannot overflow it.
            for step in range(4):
                both = load(rows, block, 4, step)
                low, high = (
                    builder.and_(both, block([15] * 32)),
                    builder.lshr(both, block([4] * 32)),
                )
                for half, weights in enumerate((low, high)):
                    four = load(vector, ir.VectorType(_INT32, 1), 8, 2 * step + half)
                    values = builder.bitcast(_picked(builder, four, four, [0] * ROWS), block)
                    pairs = builder.add(pairs, _multiply_pairs(context, builder, weights, values))
            fours = _in_pairs(builder, builder.sext(pairs, ir.VectorType(_INT32, VECTOR // 2)))
            builder.store(builder.add(builder.load(total), fours), total)
        floats = ir.VectorType(ir.FloatType(), ROWS)
        totals = builder.sitofp(builder.load(total), floats)
        builder.store(totals, builder.inttoptr(out, floats.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(*[types.int64] * 4), generate


dot64: Any = intrinsic(_dot64)
"""The dot product of int8s and int16s, over blocks of 64. numba's own loop is a third as fast."""
dots8: Any = intrinsic(_dots8)
"""Multiply eight rows of 4-bit weights by a vector of int8s, and store the results as eight floats.
`probing.coarse` lays the rows out. It uses AVX2's instruction for bytes, if there is one."""
