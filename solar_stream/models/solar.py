"""The part of a chunk's checkpoint that Search reads: its network, with int8 weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

HIDDEN_FLOOR = -1.0
"""A hidden unit gives max(x, -1). That is the paper's ReLU with its biases shifted, so that units
start out centred on zero, which the output layer learns from much faster."""


class Snapshot(NamedTuple):
    """A weight is its int8 value times its row's scale. Only trained embedding rows are kept."""

    rows: NDArray[np.int32]
    """[trained] The hashed input row that each embedding row stands for."""
    signatures: NDArray[np.uint64]
    """[trained] Which features each row was trained on; see `hashing.signature`."""
    embedding: NDArray[np.int8]
    """[trained, hidden]"""
    embedding_scale: NDArray[np.float32]
    hidden_bias: NDArray[np.float32]
    output: NDArray[np.int8]
    """[buckets, hidden]"""
    output_scale: NDArray[np.float32]
    output_bias: NDArray[np.float32]


def quantise(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Symmetric rounding, with a scale for each row."""
    peak = np.maximum(weights.max(axis=1), -weights.min(axis=1))
    scale = np.maximum(peak / np.float32(127), np.float32(1e-30))
    rounded = np.empty(weights.shape, np.int8)
    for start in range(0, len(weights), 1_024):  # In slices, to need no second float copy.
        part = slice(start, start + 1_024)
        rounded[part] = np.rint(weights[part] / scale[part, None])
    return rounded, scale
