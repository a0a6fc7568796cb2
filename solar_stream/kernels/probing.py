"""Computes every bucket of a net, roughly, for many queries at once.

That reads a whole output layer, so memory sets its speed. It therefore uses a copy whose weights
have four bits. The error is far below the differences between chunks, and it only chooses
candidates: their scores come from the int8 weights.
"""

from typing import Any

import numpy as np
from numba import carray
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.int8 import ROWS, UNITS, VECTOR, dots8
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import CACHE_LINE, pointer, prefetch

_MIDDLE, _STEP = 7.5, 17  # An int8 weight is about (its four bits - _MIDDLE) * _STEP.
_TILE = 256  # Buckets. Their weights stay in the fastest cache while each query uses them.
_AHEAD = 4_096  # Bytes. The hardware's own prefetching stops at each page.


def coarse(output: NDArray[np.int8]) -> NDArray[np.uint8]:
    """Round an output layer to four bits, and lay it out for `dots8`.

    Each vector has four bytes for each of eight buckets. Their low halves are the weights of four
    hidden units, and their high halves those of the next four.
    """
    buckets, width = output.shape
    size = (buckets + -buckets % ROWS) * (width + -width % UNITS) // 2
    room = np.zeros(size + CACHE_LINE, np.uint8)
    found = room[-room.ctypes.data % CACHE_LINE :][:size]
    _fill(output.ctypes.data, buckets, width, found)
    return found


@kernel
def _fill(address: int, buckets: int, width: int, found: NDArray[np.uint8]) -> None:
    output = carray(pointer(address), (buckets, width), np.int8)
    own = np.zeros(width + -width % UNITS, np.uint8)
    for bucket in range(buckets):
        for unit in range(width):
            own[unit] = (np.int32(output[bucket, unit]) + 8 * _STEP) * 241 >> 12  # Over _STEP.
        start = bucket // ROWS * ROWS * len(own) // 2 + 4 * (bucket % ROWS)
        for vector in range(len(own) // 8):
            for i in range(4):
                low, high = own[8 * vector + i], own[8 * vector + 4 + i]
                found[np.uint64(start + VECTOR * vector + i)] = low | high << 4


@kernel
def rough_logits(
    net: Any, hidden: NDArray[np.int16], scales: Floats, out: NDArray[np.int64]
) -> None:
    """Compute the logit of every bucket for each row of `hidden`, and write those as floats at that
    row's address in `out`. It is one matrix product, which reads the weights once."""
    width = net.width + -net.width % UNITS
    vectors, dots = np.zeros((len(out), width), np.int8), np.empty(_TILE, np.float32)
    steps, offsets = np.empty(len(out), np.float32), np.empty(len(out), np.float32)
    for q in range(len(out)):
        widest, total = np.int32(1), np.int32(0)
        for unit in range(net.width):
            widest = max(widest, np.int32(abs(np.int32(hidden[q, unit]))))
        stretch = np.float32(127) / np.float32(widest)
        for unit in range(net.width):
            vectors[q, unit] = np.int32(np.rint(np.float32(hidden[q, unit]) * stretch))
            total = np.int32(total + vectors[q, unit])
        steps[q], offsets[q] = _STEP * scales[q] / stretch, _MIDDLE * total
    for start in range(0, net.buckets, _TILE):
        size, to = min(_TILE, net.buckets - start), np.int64(dots.ctypes.data)
        row_scales = carray(pointer(net.output_scale + 4 * start), size, np.float32)
        biases = carray(pointer(net.output_bias + 4 * start), size, np.float32)
        for q in range(len(out)):
            vector = np.int64(vectors.ctypes.data) + q * width
            for at in range(0, size, ROWS):
                rows = net.coarse + (start + at) * width // 2
                for line in range(8 if q == 0 else 0):
                    prefetch(rows + _AHEAD + CACHE_LINE * line)
                dots8(rows, vector, width, to + 4 * at)
            logits = carray(pointer(out[q] + 4 * start), size, np.float32)
            step, offset = steps[q], offsets[q]
            for i in range(size):
                logits[i] = (dots[i] - offset) * (step * row_scales[i]) + biases[i]
