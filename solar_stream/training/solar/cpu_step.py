"""A training step on a CPU, as the kernels before and after its one matrix product.

Nearly all of a batch's errors are tiny, as nearly every bucket is rightly unlikely. So a tiny error
is either raised to a threshold or dropped, by chance, in a way that keeps its mean (Wangni and
others, 2018). What is left is sparse, and takes a fraction of the time of two matrix products.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import loose_kernel
from solar_stream.kernels.memory import COMPARED, at_least, lowest_bit
from solar_stream.kernels.nets import HIDDEN_FLOOR
from solar_stream.training.layer import OnCpu, descend, update_in_one_pass
from solar_stream.training.solar.batch import Batch
from solar_stream.training.sums import prefetch_row, weighted_sum

THRESHOLD = 0.01
_LOTS = np.random.default_rng(0).permutation(2**14).astype(np.float32) / 2**14 + 2**-15
_STARTS = 2**14 - 4_096  # Where in the lots a bucket's may begin. No batch is longer than the rest.

Sparse: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int64], Floats]
"""A matrix in compressed rows: each entry's column, where each row starts, and each entry."""


@loose_kernel
def forward(batch: Batch, embedding: Floats, bias: Floats) -> Floats:
    """Return the hidden layer, as [examples, units]."""
    places, starts, floor = batch.places, batch.example_starts, np.float32(HIDDEN_FLOOR)
    hidden = np.empty((len(starts), len(bias)), np.float32)
    for example in range(len(starts)):
        start, own = starts[example], hidden[example]
        end = starts[example + 1] if example + 1 < len(starts) else len(places)
        for i in range(start, end):
            prefetch_row(embedding, places[i])
        weighted_sum(own, embedding, places, batch.values, start, end)
        for unit in range(len(own)):
            own[unit] = max(own[unit] + bias[unit, 0], floor)
    return hidden


@loose_kernel
def backward(
    batch: Batch, hidden: Floats, error: Floats, layers: tuple[OnCpu, ...], step: int
) -> None:
    """Update the four layers. `error` comes as [buckets, examples] logits without their biases."""
    embedding, hidden_bias, output, output_bias = layers
    buckets, (count, width), one = batch.buckets, hidden.shape, np.empty(1, np.float32)
    _to_errors(error, output_bias[0], batch)
    examples, starts, values = kept = sampled(error, step)
    columns, example_starts, by_example = _transposed(kept, buckets, count)
    back = np.empty((count, width), np.float32)
    for i in range(count):
        own = back[i]
        weighted_sum(own, output[0], columns, by_example, example_starts[i], example_starts[i + 1])
        for unit in range(width):
            own[unit] = own[unit] if hidden[i, unit] > HIDDEN_FLOOR else np.float32(0)
    update_in_one_pass(output, buckets, examples, starts, values, hidden)
    update_in_one_pass(
        embedding, batch.rows, batch.examples, batch.row_starts, batch.row_values, back
    )
    for c in range(len(buckets)):
        total, own = np.float32(0), error[c]
        for i in range(count):
            total += own[i]
        one[0] = total
        descend(output_bias, buckets[c], one)
    totals = np.empty(width, np.float32)
    weighted_sum(totals, back, np.arange(count), np.ones(count, np.float32), 0, count)
    for unit in range(width):
        one[0] = totals[unit]
        descend(hidden_bias, unit, one)


@loose_kernel
def _to_errors(found: Floats, biases: Floats, batch: Batch) -> None:
    buckets, positives = batch.buckets, batch.positives
    for c in range(len(buckets)):
        row, bias = found[c], biases[buckets[c], 0]
        for i in range(len(row)):
            row[i] = np.float32(1) / (np.float32(1) + _exp(-(row[i] + bias)))
    for i in range(len(positives)):
        found[positives[i] % len(buckets), positives[i] // len(buckets)] -= batch.targets[i]


@loose_kernel
def _exp(x: np.float32) -> np.float32:
    """Within 0.01%, and with no library call that would stop a loop from being vectorised. It
    stops short of the subnormal floats, which slow a CPU down many times over."""
    x = x if x < np.float32(25) else np.float32(25)
    x = (x if x > np.float32(-25) else np.float32(-25)) * np.float32(1.442695)
    whole = np.floor(x)
    f = x - whole
    power = np.float32(0.6951167) + f * (np.float32(0.2276446) + f * np.float32(0.0770673))
    scale = np.int32(np.int32(whole) + 127 << 23).view(np.float32)
    return np.float32(scale * (np.float32(1) + f * power))


@loose_kernel
def sampled(error: Floats, step: int) -> Sparse:
    """Return the errors that are kept."""
    count = error.shape[1]
    examples, values = np.empty(error.size, np.int64), np.empty(error.size, np.float32)
    starts, margins = np.empty(len(error), np.int64), np.full(count + COMPARED, -1, np.float32)
    size, least = 0, np.float32(THRESHOLD)
    for c in range(len(error)):
        own, lots, starts[c] = error[c], _LOTS[(step * 7_919 + c * 4_801) % _STARTS :], size
        for i in range(count):
            margins[i] = abs(own[i]) - least * lots[i]
        for first in range(0, count, COMPARED):
            kept = at_least(np.int64(margins.ctypes.data) + 4 * first, np.float32(0))
            while kept:
                at, kept = np.uint32(first + lowest_bit(kept)), kept & kept - 1
                examples[size] = at
                values[size] = max(own[at], least) if own[at] > 0 else min(own[at], -least)
                size += 1
    return examples[:size], starts, values[:size]


@loose_kernel
def _transposed(kept: Sparse, buckets: NDArray[np.int64], count: int) -> Sparse:
    """Order the errors by example. Their columns are then buckets, and one more start ends them."""
    examples, starts, values = kept
    ends = np.zeros(count + 2, np.int64)
    for example in examples:
        ends[np.uint32(example + 2)] += 1
    for example in range(count):
        ends[example + 2] += ends[example + 1]
    columns, moved = np.empty(len(values), np.int64), np.empty(len(values), np.float32)
    for c in range(len(buckets)):
        for i in range(starts[c], starts[c + 1] if c + 1 < len(buckets) else len(values)):
            row = np.uint32(examples[i] + 1)
            to = np.uint32(ends[row])
            columns[to], moved[to] = buckets[c], values[i]
            ends[row] += 1
    return columns, ends, moved
