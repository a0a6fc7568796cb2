"""The forward pass of SOLAR's networks, from a query's features to the logits of buckets.

Each chunk has one network, or *net*: a hashed embedding, one hidden layer, and an output for each
bucket. ELIAS uses the same kernels for its encoder.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.typed import List
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import dot64, prefetch, u8, u16
from solar_stream.kernels.selection import distinct
from solar_stream.util import hashing

HIDDEN_FLOOR = -1.0
"""A hidden unit gives max(x, -1). That is the paper's ReLU with its biases shifted, so that units
start out centred on zero, which the output layer learns from much faster."""
INPUT = np.dtype([("signatures", "u8"), ("place", "u4"), ("scale", "f4")])
_AHEAD = 16  # How many rows ahead of their use the output weights are prefetched.


class Net(NamedTuple):
    """One chunk's int8 network, laid out as the kernels read it."""

    chunk: int
    seed: np.uint64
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


Activation: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int16], Floats]
"""A query's state in the nets that know it: the indices of those nets, their hidden layers as
int16, and the scale of each layer."""
ANSWERING = 0


@kernel
def fill_inputs(
    rows: NDArray[np.int32], signatures: NDArray[np.uint64], scales: Floats, table: NDArray[Any]
) -> None:
    """Write the `INPUT` record of each trained row into `table`."""
    for place in range(len(rows)):
        row = table[rows[place]]
        row.signatures, row.place, row.scale = signatures[place], place, scales[place]


def typed_list(nets: Sequence[Net]) -> Sequence[Net]:
    """Put the nets in a numba list, which can be passed to a kernel without conversion.

    Kernels build the list, because building it from Python would compile code on every run.
    """
    typed = _new_list(nets[0])
    for net in nets[1:]:
        _append(typed, net)
    return typed


@kernel
def _new_list(first: Net) -> Sequence[Net]:
    nets: list[Net] = List()
    nets.append(first)
    return nets


@kernel
def _append(nets: Any, net: Net) -> None:
    nets.append(net)


@kernel
def activate(nets: Sequence[Net], given: NDArray[np.uint32], weights: Floats) -> Activation:
    """Compute the query's hidden layer in each net that was trained on any of its features.

    If fewer than half of the nets were, none answers. With empty `weights`, each distinct feature
    gets the same value, as in `analysis.vectors.Vector`.
    """
    features = distinct(given)
    width = len(nets[0].hidden_bias)
    answering = np.empty(len(nets), np.int64)
    hidden, scales = np.empty((len(nets), width), np.int16), np.empty(len(nets), np.float32)
    sums = np.empty(width, np.float32)
    # As fine as int16 allows without letting a dot product overflow int32.
    steps = np.float32(min(32_767, 2**31 // (128 * width)))
    places, factors = _locate(nets, features, weights)
    count = 0
    for index in range(len(nets)):
        if _embed(nets[index], places[index], factors[index], sums):
            peak = np.float32(-HIDDEN_FLOOR)
            for unit in range(width):
                peak = sums[unit] if sums[unit] > peak else peak
            stretch = steps / peak
            for unit in range(width):
                hidden[count, unit] = np.rint(max(sums[unit], np.float32(HIDDEN_FLOOR)) * stretch)
            answering[count], scales[count] = index, peak / steps
            count += 1
    return answering[: count if 2 * count >= len(nets) else 0], hidden, scales


@kernel
def _locate(
    nets: Sequence[Net], features: NDArray[np.uint32], weights: Floats
) -> tuple[NDArray[np.uint32], Floats]:
    """Return two [nets, features] arrays: each feature's row in the embedding, and the factor to
    multiply that row by, which is 0 if the net was not trained on the feature.

    No memory load waits for another, so their cache misses overlap.
    """
    places = np.empty((len(nets), len(features)), np.uint32)
    factors, mixed = np.empty(places.shape, np.float32), np.empty(places.shape, np.uint64)
    for index in range(len(nets)):
        seed, table = nets[index].seed, nets[index].inputs
        for i in range(len(features)):
            mixed[index, i] = hashing.mix(np.uint64(features[i]), seed)
            places[index, i] = hashing.row(mixed[index, i], np.uint64(len(table)))
            prefetch(np.int64(table.ctypes.data) + table.itemsize * places[index, i])
    equal = np.float32(1 / np.sqrt(len(features)))
    for index in range(len(nets)):
        net = nets[index]
        table = net.inputs
        for i in range(len(features)):
            row, value = table[places[index, i]], weights[i] if len(weights) else equal
            known = not hashing.signature(mixed[index, i]) & ~row.signatures
            places[index, i], factors[index, i] = row.place, value * row.scale * known
            _fetch_row(np.int64(net.embedding.ctypes.data), row.place, len(net.hidden_bias))
    return places, factors


@kernel
def _embed(net: Net, places: NDArray[np.uint32], factors: Floats, sums: Floats) -> bool:
    """Write to `sums` the bias plus the weighted rows of the features that the net was trained on.
    Return False if there are none."""
    embedding, known = net.embedding, False
    for unit in range(len(sums)):
        sums[unit] = net.hidden_bias[unit]
    for i in range(len(places)):
        place, factor = places[i], factors[i]
        if factor:
            known = True
            shared = len(embedding)
            row = embedding[place] if place < shared else net.relearnt[place - shared]
            for unit in range(len(sums)):
                sums[unit] += factor * np.float32(row[unit])
    return known


@kernel
def _fetch_row(matrix: np.int64, row: int, width: int) -> None:
    for offset in (0, 64, 127):
        prefetch(matrix + row * width + offset)


@kernel
def all_logits(net: Net, hidden: NDArray[np.int16], scale: np.float32, logits: Floats) -> None:
    """Write the logit of every bucket to `logits`."""
    weights, width = net.output, len(hidden)
    matrix, vector = np.int64(weights.ctypes.data), np.int64(hidden.ctypes.data)
    if width == 128:  # The default, unrolled.
        for bucket in range(len(logits)):
            prefetch(matrix + bucket * 128 + 2_048)  # Hardware prefetch stops at each page.
            prefetch(matrix + bucket * 128 + 2_112)
            logits[bucket] = dot64(matrix + bucket * 128, vector, 2)
    else:
        for bucket in range(len(logits)):
            logits[bucket] = _dot(matrix + bucket * width, vector, width)
    scales, biases = net.output_scale, net.output_bias
    for bucket in range(len(logits)):
        logits[bucket] = logits[bucket] * (scale * scales[bucket]) + biases[bucket]


@kernel
def some_logits(
    net: Net,
    hidden: NDArray[np.int16],
    scale: np.float32,
    buckets: NDArray[np.uint32],
    logits: Floats,
) -> None:
    """Write the logits of only these buckets to `logits`. They equal those of `all_logits`."""
    scales, biases, width = net.output_scale, net.output_bias, len(hidden)
    matrix, vector = np.int64(net.output.ctypes.data), np.int64(hidden.ctypes.data)
    for bucket in buckets[:_AHEAD]:
        _fetch_row(matrix, bucket, width)
    for i in range(len(buckets)):
        if i + _AHEAD < len(buckets):
            _fetch_row(matrix, buckets[i + _AHEAD], width)
        prefetch(np.int64(scales.ctypes.data) + 4 * buckets[i])
        prefetch(np.int64(biases.ctypes.data) + 4 * buckets[i])
        logits[i] = _dot(matrix + buckets[i] * width, vector, width)
    for i in range(len(buckets)):
        logits[i] = logits[i] * (scale * scales[buckets[i]]) + biases[buckets[i]]


@kernel
def _dot(int8s: np.int64, int16s: np.int64, width: int) -> np.int32:
    total = dot64(int8s, int16s, width >> 6)
    for unit in range(width & ~63, width):
        total += np.int8(u8(int8s + unit)) * np.int16(u16(int16s + 2 * unit))
    return np.int32(total)
