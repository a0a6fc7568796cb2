"""Weighted sums of a matrix's rows, which are much of a training step on a CPU."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import loose_kernel
from solar_stream.kernels.memory import CACHE_LINE, prefetch

_BLOCK = 64
"""How many columns are summed at once. They stay in registers, where numba's own loop would load
and store them for every row."""

_VECTOR, _FAST = ir.VectorType(ir.FloatType(), _BLOCK), ("contract",)
_PREFETCHED = 512


@intrinsic  # type: ignore[untyped-decorator]
def _block(_: Any, out: Any, matrix: Any, stride: Any, rows: Any, factors: Any, count: Any) -> Any:
    """It takes addresses, and checks no bound."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        out, matrix, stride, rows, factors, count = arguments
        total = cgutils.alloca_once_value(builder, _VECTOR(None))
        everywhere = ir.VectorType(ir.IntType(32), _BLOCK)(None)
        with cgutils.for_range(builder, count) as loop:
            row, factor = (
                builder.load(builder.gep(builder.inttoptr(start, kind.as_pointer()), [loop.index]))
                for start, kind in ((rows, ir.IntType(64)), (factors, ir.FloatType()))
            )
            address = builder.add(matrix, builder.mul(row, stride))
            values = builder.load(builder.inttoptr(address, _VECTOR.as_pointer()), align=4)
            one = builder.insert_element(_VECTOR(None), factor, ir.IntType(32)(0))
            scaled = builder.fmul(builder.shuffle_vector(one, one, everywhere), values, flags=_FAST)
            builder.store(builder.fadd(builder.load(total), scaled, flags=_FAST), total)
        builder.store(builder.load(total), builder.inttoptr(out, _VECTOR.as_pointer()), align=4)
        return context.get_dummy_value()

    return types.void(*[types.int64] * 6), generate


@loose_kernel
def weighted_sum(
    out: Floats, matrix: Floats, rows: NDArray[np.int64], factors: Floats, start: int, end: int
) -> None:
    """Set `out` to the sum of `matrix[rows[i]] * factors[i]`, for i from `start` up to `end`."""
    width = matrix.shape[1]
    to, first = np.int64(out.ctypes.data), np.int64(matrix.ctypes.data)
    picked, scales = np.int64(rows.ctypes.data) + 8 * start, np.int64(factors.ctypes.data)
    for at in range(0, 4 * (width - _BLOCK) + 1, 4 * _BLOCK):
        _block(to + at, first + at, 4 * width, picked, scales + 4 * start, end - start)
    for column in range(width - width % _BLOCK, width):
        total = np.float32(0)
        for i in range(start, end):
            total += factors[i] * matrix[rows[i], column]
        out[column] = total


@loose_kernel
def prefetch_row(matrix: Floats, row: int) -> None:
    size = 4 * matrix.shape[1]
    for offset in range(0, min(size, _PREFETCHED) + 1, CACHE_LINE):
        prefetch(np.int64(matrix.ctypes.data) + size * row + offset)
