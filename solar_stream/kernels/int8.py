"""Dot products with int8 weights, for use inside a kernel. They take addresses, and check no bound.

Their sums are exact, so every kind of processor gives the same result.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, BLOCK, HIGHEST = 8, 32, 127
"""`dots8` takes this many rows, in blocks of this many bytes. No value of its vector may be higher,
so that a pair of products fits in an int16."""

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


def _in_fours(context: Any, builder: Any, vector: Any, weights: Any) -> Any:
    """Multiply 32 bytes by 32, and add the products in fours."""
    _, _, features = context.codegen().magic_tuple()
    if "+avx2" not in features.split(","):
        wide = ir.VectorType(_INT16, BLOCK)
        pairs = _in_pairs(builder, builder.mul(*(builder.sext(v, wide) for v in (vector, weights))))
        return _in_pairs(builder, builder.sext(pairs, ir.VectorType(_INT32, BLOCK // 2)))

    def call(name: str, result: ir.VectorType, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [each.type for each in arguments])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.avx2.{name}")
        return builder.call(function, arguments)

    pairs = call("pmadd.ub.sw", ir.VectorType(_INT16, 16), vector, weights)
    return call("pmadd.wd", _SUMS, pairs, pairs.type([1] * 16))


def _totals(builder: Any, sums: list[Any]) -> Any:
    """Return one vector with the total of each of eight."""
    for lanes, other in (
        ([0, 8, 1, 9, 4, 12, 5, 13], 2),
        ([0, 1, 8, 9, 4, 5, 12, 13], 2),
        ([0, 1, 2, 3, 8, 9, 10, 11], 4),
    ):
        halves = lanes, [lane + other for lane in lanes]
        pairs = zip(sums[::2], sums[1::2], strict=True)
        sums = [builder.add(*(_picked(builder, a, b, h) for h in halves)) for a, b in pairs]
    return sums[0]


def _dots8(_: Any, rows: Any, vector: Any, width: Any, out: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        (rows, vector, width, out), block = arguments, ir.VectorType(_INT8, BLOCK)
        sums = [cgutils.alloca_once_value(builder, _SUMS(None)) for _ in range(ROWS)]
        with cgutils.for_range(builder, builder.udiv(width, width.type(BLOCK))) as loop:
            values = _load(builder, vector, block, loop.index)
            for row, total in enumerate(sums):
                start = builder.add(rows, builder.mul(width, width.type(row)))
                fours = _in_fours(
                    context, builder, values, _load(builder, start, block, loop.index)
                )
                builder.store(builder.add(builder.load(total), fours), total)
        floats = ir.VectorType(ir.FloatType(), ROWS)
        totals = builder.sitofp(_totals(builder, [*map(builder.load, sums)]), floats)
        builder.store(totals, builder.inttoptr(out, floats.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(*[types.int64] * 4), generate


dot64: Any = intrinsic(_dot64)
"""The dot product of int8s and int16s, over blocks of 64. numba's own loop is a third as fast."""
dots8: Any = intrinsic(_dots8)
"""Multiply eight rows of int8s by a vector of bytes, and store the results as eight floats. It uses
AVX2's instruction for that if there is one."""
