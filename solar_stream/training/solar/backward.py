"""The output layer's backward pass and its update, on a CPU.

Nearly all of a batch's errors are tiny, as nearly every bucket is rightly unlikely. So a tiny error
is either raised to a threshold or dropped, by chance, in a way that keeps its mean (Wangni and
others, 2018). What is left is sparse, and takes a fraction of the time of two matrix products.
"""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import loose_kernel
from solar_stream.kernels.memory import COMPARED, at_least, lowest_bit
from solar_stream.training.layer import descend

THRESHOLD = 0.005
_LOTS = np.random.default_rng(0).permutation(2**14).astype(np.float32) / 2**14 + 2**-15
_STARTS = 2**14 - 4_096  # Where in the lots a bucket's may begin. No batch is longer than the rest.


@loose_kernel
def errors(
    logits: Floats,
    biases: Floats,
    buckets: NDArray[np.int64],
    positives: NDArray[np.int64],
    targets: Floats,
) -> None:
    """Turn [buckets, examples] logits, which lack their biases, into errors."""
    for c in range(len(buckets)):
        row, bias = logits[c], biases[buckets[c], 0]
        for i in range(len(row)):
            row[i] = np.float32(1) / (np.float32(1) + _exp(-(row[i] + bias)))
    for i in range(len(positives)):
        logits[positives[i] % len(buckets), positives[i] // len(buckets)] -= targets[i]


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
def _start(step: int, column: int) -> int:
    return (step * 7_919 + column * 4_801) % _STARTS


@loose_kernel
def propagate(
    error: Floats,
    hidden: Floats,
    buckets: NDArray[np.int64],
    output: tuple[Floats, Floats, float],
    bias: tuple[Floats, Floats, float],
    step: int,
) -> Floats:
    """Update the output layer and its biases, and return the gradient of the hidden layer. Each of
    the two is given as its weights, its squares and its learning rate."""
    (count, width), weights, least = hidden.shape, output[0], np.float32(THRESHOLD)
    back, gradient = np.zeros((count, width), np.float32), np.empty(width, np.float32)
    margins, total = np.full(count + COMPARED, -1, np.float32), np.empty(1, np.float32)
    for c in range(len(buckets)):
        own, lots, row = error[c], _LOTS[_start(step, c) :], weights[buckets[c]]
        summed = np.float32(0)
        for i in range(count):
            margins[i] = abs(own[i]) - least * lots[i]
            summed += own[i]
        for unit in range(width):
            gradient[unit] = 0
        for start in range(0, count, COMPARED):
            kept = at_least(np.int64(margins.ctypes.data) + 4 * start, np.float32(0))
            while kept:
                at, kept = np.uint32(start + lowest_bit(kept)), kept & kept - 1
                value = max(own[at], least) if own[at] > 0 else min(own[at], -least)
                for unit in range(width):
                    gradient[unit] += value * hidden[at, unit]
                for unit in range(width):
                    back[at, unit] += value * row[unit]
        descend(weights, output[1], buckets[c], gradient, output[2])
        total[0] = summed
        descend(bias[0], bias[1], buckets[c], total, bias[2])
    return back
