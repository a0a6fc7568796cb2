"""Reading memory by its address, inside a kernel. Nothing here checks a bound."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

CACHE_LINE, PREFETCHED = 64, 1_024  # In bytes. Past PREFETCHED, the hardware takes over.


def _reader(stored: ir.Type, returned: Any) -> Any:
    def read(_: Any, address: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
            value = builder.load(builder.inttoptr(arguments[0], stored.as_pointer()), align=1)
            wide = context.get_value_type(returned)
            return value if wide == stored else builder.zext(value, wide)

        return returned(types.int64), generate

    return intrinsic(read)


u8 = _reader(ir.IntType(8), types.int64)
u16 = _reader(ir.IntType(16), types.int64)
u32 = _reader(ir.IntType(32), types.int64)
i64 = _reader(ir.IntType(64), types.int64)
f32 = _reader(ir.FloatType(), types.float32)
f64 = _reader(ir.DoubleType(), types.float64)


def _big_endian(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointer = builder.inttoptr(arguments[0], ir.IntType(64).as_pointer())
        return builder.bswap(builder.load(pointer, align=1))

    return types.uint64(types.int64), generate


def _bits_set(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), generate


def _prefetch(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        int32, pointer = ir.IntType(32), cgutils.voidptr_t
        kind = ir.FunctionType(ir.VoidType(), [pointer, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        # For reading, into every level of cache, as data.
        builder.call(function, [builder.inttoptr(arguments[0], pointer), *map(int32, (0, 3, 1))])
        return context.get_dummy_value()

    return types.void(types.int64), generate


def _copy(_: Any, to: Any, source: Any, size: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        pointers = [builder.inttoptr(each, cgutils.voidptr_t) for each in arguments[:2]]
        cgutils.raw_memcpy(builder, *pointers, arguments[2], 1)
        return context.get_dummy_value()

    return types.void(types.int64, types.int64, types.int64), generate


def _dot64(_: Any, int8s: Any, int16s: Any, blocks: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        int32 = ir.IntType(32)
        wide, sums = ir.VectorType(int32, 16), ir.VectorType(int32, 8)
        total = cgutils.alloca_once_value(builder, sums(None))

        def load(address: Any, bits: int, index: Any) -> Any:
            pointer = builder.inttoptr(address, ir.VectorType(ir.IntType(bits), 16).as_pointer())
            return builder.sext(builder.load(builder.gep(pointer, [index]), align=1), wide)

        with cgutils.for_range(builder, arguments[2]) as loop:
            first = builder.mul(loop.index, loop.index.type(4))
            for index in (builder.add(first, first.type(step)) for step in range(4)):
                terms = builder.mul(load(arguments[0], 8, index), load(arguments[1], 16, index))
                # Adding neighbours is the form that LLVM turns into one multiply-add.
                even, odd = (
                    builder.shuffle_vector(terms, terms, sums(list(range(start, 16, 2))))
                    for start in (0, 1)
                )
                builder.store(builder.add(builder.load(total), builder.add(even, odd)), total)
        kind = ir.FunctionType(int32, [sums])
        add = cgutils.get_or_insert_function(builder.module, kind, "llvm.vector.reduce.add.v8i32")
        return builder.call(add, [builder.load(total)])

    return types.int32(types.int64, types.int64, types.int64), generate


big_endian: Any = intrinsic(_big_endian)
bits_set: Any = intrinsic(_bits_set)
prefetch: Any = intrinsic(_prefetch)
"""Start to load a cache line. Any address is safe."""
copy: Any = intrinsic(_copy)
dot64: Any = intrinsic(_dot64)
"""The dot product of int8s and int16s, over blocks of 64. numba's own loop is a third as fast."""
