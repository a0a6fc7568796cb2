"""The forward pass of SOLAR's networks, from a query's features to the logits of buckets.

Each chunk has one network, or *net*: a hashed embedding, one hidden layer, and an output for each
bucket. ELIAS uses the same kernels for its encoder.
"""

import itertools
from collections.abc import Sequence
from typing import Any, Final, NamedTuple, TypeAlias

import numpy as np
from numba import carray
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.int8 import dot64
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import f32, i64, pointer, prefetch, u8, u16, u32
from solar_stream.kernels.selection import distinct, peak
from solar_stream.util import hashing

HIDDEN_FLOOR = -1.0
"""A hidden unit gives max(x, -1). That is the paper's ReLU with its biases shifted, so that units
start out centred on zero, which the output layer learns from much faster."""
INPUT = np.dtype([("signatures", "u8"), ("place", "u4"), ("scale", "f4")])
_INPUT_SIZE, _PLACE, _SCALE = 16, 8, 12
_AHEAD = 16  # How many rows ahead of their use the output weights are prefetched.


class Net(NamedTuple):
    """One chunk's int8 network."""

    chunk: int
    seed: int
    inputs: NDArray[Any]
    """An `INPUT` record for each hashed input row: its Bloom filter, its place in `embedding` and
    its scale. They lie together so that one memory load fetches all three."""
    embedding: NDArray[np.int8]
    relearnt: NDArray[np.int8]
    """The rows that deltas have changed or added. Their places follow those of `embedding`."""
    hidden_bias: Floats
    output: NDArray[np.int8]
    output_scale: Floats
    output_bias: Floats
    coarse: NDArray[np.uint8]
    """The output layer as `probing.coarse` gives it."""


_COLUMNS = (*Net._fields, "input_count", "shared", "width", "buckets")
Table: TypeAlias = NDArray[Any]
"""A record for each net, with the addresses and the sizes of its arrays. Threads that passed the
arrays themselves around would contend for their reference counts."""


_serials = itertools.count()


class Nets:
    """Holds nets' arrays, for as long as kernels may use their `table`."""

    def __init__(self, nets: Sequence[Net]) -> None:
        self.serial = next(_serials)
        self.nets = nets
        self.table: Table = np.zeros(len(nets), [(name, "i8") for name in _COLUMNS])
        for index, net in enumerate(nets):
            addresses = (array.ctypes.data for array in net[2:])
            sizes = len(net.inputs), len(net.embedding), len(net.hidden_bias), len(net.output)
            self.table[index] = net.chunk, net.seed, *addresses, *sizes

    def __len__(self) -> int:
        return len(self.nets)


Activation: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int16], Floats]
"""A query's state in the nets that know it: the indices of those nets, their hidden layers as
int16, and the scale of each layer."""
ANSWERING: Final = 0


@kernel
def activate(nets: Table, given: NDArray[np.uint32], weights: Floats) -> Activation:
    """Compute the query's hidden layer in each net that was trained on any of its features.

    If fewer than half of the nets were, none answers. With empty `weights`, each distinct feature
    gets the same value, as in `analysis.vectors.Vector`.
    """
    width = nets[0].width if len(nets) else 1
    answering = np.empty(len(nets), np.int64)
    hidden, scales = np.empty((len(nets), width), np.int16), np.empty(len(nets), np.float32)
    sums = np.empty(width, np.float32)
    # As fine as int16 allows without letting a dot product overflow int32.
    steps = np.float32(min(32_767, 2**31 // (128 * width)))
    rows, factors = _locate(nets, distinct(given), weights)
    count = 0
    for index in range(len(nets)):
        bias, known = carray(pointer(nets[index].hidden_bias), width, np.float32), False
        for unit in range(width):
            sums[unit] = bias[unit]
        for i in range(rows.shape[1]):
            factor = factors[index, i]
            if factor:
                row, known = carray(pointer(rows[index, i]), width, np.int8), True
                for unit in range(width):
                    sums[unit] += factor * np.float32(row[unit])
        if known:
            widest = max(peak(sums), np.float32(-HIDDEN_FLOOR))
            stretch = steps / widest
            for unit in range(width):
                value = sums[unit] if sums[unit] > HIDDEN_FLOOR else np.float32(HIDDEN_FLOOR)
                hidden[count, unit] = np.int32(np.rint(value * stretch))
            answering[count], scales[count] = index, widest / steps
            count += 1
    return answering[: count if 2 * count >= len(nets) else 0], hidden, scales


@kernel
def _locate(
    nets: Table, features: NDArray[np.uint32], weights: Floats
) -> tuple[NDArray[np.int64], Floats]:
    """Return two [nets, features] arrays: the address of each feature's row in the embedding, and
    the factor to multiply that row by, which is 0 if the net was not trained on the feature.

    No memory load waits for another, so their cache misses overlap.
    """
    rows = np.empty((len(nets), len(features)), np.int64)
    factors, mixed = np.empty(rows.shape, np.float32), np.empty(rows.shape, np.uint64)
    for index in range(len(nets)):
        net = nets[index]
        for i in range(len(features)):
            mixed[index, i] = hashing.mix(np.uint64(features[i]), np.uint64(net.seed))
            row = np.int64(hashing.row(mixed[index, i], np.uint64(net.input_count)))
            rows[index, i] = net.inputs + _INPUT_SIZE * row
            prefetch(rows[index, i])
    equal = np.float32(1 / np.sqrt(len(features)))
    for index in range(len(nets)):
        net = nets[index]
        for i in range(len(features)):
            at, value = rows[index, i], weights[i] if len(weights) else equal
            known = not hashing.signature(mixed[index, i]) & ~np.uint64(i64(at))
            place = u32(at + _PLACE)
            start = net.embedding if place < net.shared else net.relearnt - net.shared * net.width
            rows[index, i] = start + place * net.width
            factors[index, i] = value * f32(at + _SCALE) * known
            _fetch_row(rows[index, i])
    return rows, factors


@kernel
def _fetch_row(address: int) -> None:
    for offset in (0, 64):
        prefetch(address + offset)


@kernel
def all_logits(net: Any, hidden: NDArray[np.int16], scale: np.float32, logits: Floats) -> None:
    """Write the logit of every bucket to `logits`."""
    width, vector = net.width, np.int64(hidden.ctypes.data)
    for bucket in range(len(logits)):
        logits[bucket] = _logit(
            net, bucket, _dot(net.output + bucket * width, vector, width), scale
        )


@kernel
def some_logits(
    net: Any,
    hidden: NDArray[np.int16],
    scale: np.float32,
    buckets: NDArray[np.uint32],
    logits: Floats,
) -> None:
    """Write the logits of only these buckets to `logits`. They equal those of `all_logits`."""
    matrix, width, vector = net.output, net.width, np.int64(hidden.ctypes.data)
    for i in range(min(_AHEAD, len(buckets))):
        _fetch_row(matrix + buckets[i] * width)
    for i in range(len(buckets)):
        if i + _AHEAD < len(buckets):
            _fetch_row(matrix + buckets[i + _AHEAD] * width)
        prefetch(net.output_scale + 4 * buckets[i])
        prefetch(net.output_bias + 4 * buckets[i])
        row = matrix + buckets[i] * width
        logits[i] = dot64(row, vector, 2) if width == 128 else _dot(row, vector, width)
    for i in range(len(buckets)):
        logits[i] = _logit(net, np.int64(buckets[i]), logits[i], scale)


@kernel
def _logit(net: Any, bucket: Any, dot: Any, scale: np.float32) -> Any:
    row_scale, bias = f32(net.output_scale + 4 * bucket), f32(net.output_bias + 4 * bucket)
    return np.float32(dot) * (scale * row_scale) + bias


@kernel
def _dot(int8s: np.int64, int16s: np.int64, width: int) -> np.int32:
    total = dot64(int8s, int16s, width >> 6)
    for unit in range(width & ~63, width):
        total += np.int8(u8(int8s + unit)) * np.int16(u16(int16s + 2 * unit))
    return np.int32(total)
