"""Reading memory by its address, inside a kernel. Nothing here checks a bound."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from solar_stream.kernels.jit import kernel

CACHE_LINE, PREFETCHED = 64, 1_024  # In bytes. Past PREFETCHED, the hardware takes over.
COMPARED = 64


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


def _pointer(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], cgutils.voidptr_t)

    return types.voidptr(types.int64), generate


def _at_least(_: Any, address: Any, floor: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        floats, first = ir.VectorType(ir.FloatType(), COMPARED), ir.IntType(32)(0)
        values = builder.load(builder.inttoptr(arguments[0], floats.as_pointer()), align=4)
        one = builder.insert_element(floats(None), arguments[1], first)
        floors = builder.shuffle_vector(one, one, ir.VectorType(first.type, COMPARED)(None))
        return builder.bitcast(builder.fcmp_ordered(">=", values, floors), ir.IntType(COMPARED))

    return types.int64(types.int64, types.float32), generate


def _lowest_bit(_: Any, word: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.int64(types.int64), generate


big_endian: Any = intrinsic(_big_endian)
bits_set: Any = intrinsic(_bits_set)
lowest_bit: Any = intrinsic(_lowest_bit)
prefetch: Any = intrinsic(_prefetch)
"""Start to load a cache line. Any address is safe."""
copy: Any = intrinsic(_copy)
pointer: Any = intrinsic(_pointer)
"""An address in the form that `numba.carray` takes."""
at_least: Any = intrinsic(_at_least)
"""Return a bit for each of the `COMPARED` floats at an address: whether it reaches a floor."""


@kernel
def compare(first: int, first_length: int, second: int, second_length: int) -> int:
    """Compare two runs of bytes, as `memcmp` does."""
    for at in range(min(first_length, second_length)):
        difference = u8(first + at) - u8(second + at)
        if difference:
            return int(difference)
    return int(first_length - second_length)
