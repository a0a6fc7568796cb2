"""One-versus-rest squared-hinge classifiers for a family of siblings (XR-Linear, equation 6).

The method is LIBLINEAR's dual coordinate descent (Hsieh and others, 2008), with C = 1 and the bias
as a feature of value 1. Siblings share their examples, so sixteen are trained in each pass.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import loose_kernel
from solar_stream.kernels.linear import COLUMN_SHIFT, RANK_SHIFT, SPREAD, STEPS, Linear
from solar_stream.kernels.memory import prefetch
from solar_stream.kernels.simd import SIMD_WIDTH, add_dots, add_row
from solar_stream.training.builds.matrices import Indices, Matrix, excerpt

_RIDGE = np.float32(0.5)  # 1 / 2C
_TOLERANCE, _PASSES = 0.1, 30
_AHEAD = 4


class Family(NamedTuple):
    """The trained classifiers of one family, ready to be joined into a `Linear`."""

    biases: Floats
    bucket_sizes: Indices
    entries: NDArray[np.int64]


def fit(vectors: Matrix, rows: Indices, labels: NDArray[np.int8], threshold: float) -> Family:
    """Train a classifier for each child of one family, on the given rows of `vectors`.

    `labels` is [rows, children]: 1, -1, or 0 where a row is not an example for that child. Weights
    no larger than the threshold are pruned (equation 7). A child with no positive example always
    has the margin -1.
    """
    local, columns = excerpt(vectors, rows)
    biases, entries = np.full(labels.shape[1], -1, np.float32), [np.empty(0, np.int64)]
    trained = np.flatnonzero((labels > 0).any(axis=0))
    for start in range(0, len(trained), SIMD_WIDTH):
        children = trained[start : start + SIMD_WIDTH]
        signs = np.zeros((len(rows), SIMD_WIDTH), np.int8)
        signs[:, : len(children)] = labels[:, children]
        weights, bias = solve(local.indptr, local.indices, local.data, signs, len(columns))
        biases[children] = bias[: len(children)]
        at, ranks = np.nonzero(np.abs(weights) > max(threshold, 0.5 / STEPS))
        steps = np.rint(weights[at, ranks] * STEPS).clip(-32_767, 32_767).astype(np.int64)
        places = columns[at].astype(np.int64) << COLUMN_SHIFT | children[ranks] << RANK_SHIFT
        entries.append(places | steps & 0xFFFF)
    packed = np.sort(np.concatenate(entries))
    size = 1 + np.count_nonzero(np.diff(packed >> COLUMN_SHIFT))
    buckets = ((packed >> COLUMN_SHIFT) * SPREAD & 0xFFFFFFFF) * size >> 32
    sizes = np.bincount(buckets, minlength=size).astype(np.uint32)
    return Family(biases, sizes, packed[np.argsort(buckets, stable=True)])


def joined(families: Sequence[Family], first: int) -> Linear:
    """Join the families into one `Linear`, numbering their children from `first`."""
    return Linear(
        firsts=np.cumsum([first, *(len(each.biases) for each in families)]),
        biases=np.concatenate([np.zeros(first, np.float32), *(each.biases for each in families)]),
        tables=np.cumsum([0, *(len(each.bucket_sizes) for each in families)]),
        buckets=np.concatenate(
            [np.zeros(1, np.uint32), *(each.bucket_sizes for each in families)]
        ).cumsum(dtype=np.uint32),
        entries=np.concatenate([each.entries for each in families]),
    )


@loose_kernel
def solve(
    starts: Indices, columns: Indices, values: Floats, signs: NDArray[np.int8], width: int
) -> tuple[Floats, Floats]:
    """Train SIMD_WIDTH classifiers at once on a CSR matrix. Return their [width, SIMD_WIDTH]
    weights and their biases."""
    count, zero = len(signs), np.float32(0)
    weights, biases = np.zeros((width, SIMD_WIDTH), np.float32), np.zeros(SIMD_WIDTH, np.float32)
    duals, inverses = np.zeros((count, SIMD_WIDTH), np.float32), np.empty(count, np.float32)
    order, vector = np.empty(count, np.uint32), np.empty(SIMD_WIDTH, np.float32)
    for i in range(count):
        square = np.float32(1) + _RIDGE
        for at in range(starts[i], starts[i + 1]):
            square += values[at] * values[at]
        order[i], inverses[i] = i, 1 / square
    active, slack, random = count, np.float32(np.inf), 1
    for _ in range(_PASSES):
        for i in range(active - 1, 0, -1):
            random = random * 6_364_136_223_846_793_005 + 1
            other = (random >> 32 & 0xFFFFFFFF) * (i + 1) >> 32
            order[i], order[other] = order[other], order[i]
        worst, kept = zero, 0
        for place in range(active):
            i, near = order[place], order[min(place + _AHEAD, active - 1)]
            far = order[min(place + 2 * _AHEAD, active - 1)]
            prefetch(np.int64(starts.ctypes.data) + starts.itemsize * far)
            prefetch(np.int64(duals.ctypes.data) + 4 * SIMD_WIDTH * near)
            prefetch(np.int64(signs.ctypes.data) + SIMD_WIDTH * near)
            prefetch(np.int64(columns.ctypes.data) + columns.itemsize * starts[near])
            prefetch(np.int64(values.ctypes.data) + 4 * starts[near])
            row, row_values = columns[starts[i] : starts[i + 1]], values[starts[i] : starts[i + 1]]
            for child in range(SIMD_WIDTH):
                vector[child] = biases[child]
            add_dots(weights, row, row_values, vector)
            moved, needed, inverse = zero, 0, inverses[i]
            for child in range(len(vector)):
                sign, dual = np.float32(signs[i, child]), duals[i, child]
                gradient = sign * (vector[child] - sign) + _RIDGE * dual
                step = max(-gradient * inverse, -dual)
                duals[i, child], vector[child] = dual + step, step * sign
                biases[child] += step * sign
                moved = max(moved, abs(step))
                needed += (sign != 0) & ((dual > 0) | (gradient <= slack))
            if moved:
                add_row(weights, row, row_values, vector)
                worst = max(worst, moved / inverse)
            # Shrinking: drop an example that every classifier gets right with room to spare.
            if needed:
                order[place], order[kept] = order[kept], i
                kept += 1
        if worst > _TOLERANCE:
            active, slack = kept, worst
        elif active == count:
            break
        else:
            active, slack = count, np.float32(np.inf)
    return weights, biases
