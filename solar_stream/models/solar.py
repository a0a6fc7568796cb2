"""The part of a chunk's checkpoint that Search reads: its network, with int8 weights."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.kernels.nets import INPUT, Net, fill_inputs


class Snapshot(NamedTuple):
    """A network that is quantised for serving.

    A weight is its int8 value times its row's scale. Only trained embedding rows are kept.
    """

    rows: NDArray[np.int32]
    """[trained] The hashed input row that each embedding row stands for."""
    signatures: NDArray[np.uint64]
    """[trained] A Bloom filter of each row's trained features; see `util.hashing.signature`."""
    embedding: NDArray[np.int8]
    """[trained, hidden]"""
    embedding_scale: NDArray[np.float32]
    hidden_bias: NDArray[np.float32]
    output: NDArray[np.int8]
    """[buckets, hidden]"""
    output_scale: NDArray[np.float32]
    output_bias: NDArray[np.float32]

    @classmethod
    def of(cls, inputs: Arrays, weights: Arrays, output: str = "output") -> "Snapshot":
        """Quantise a network's float weights. `inputs` holds its rows and their signatures."""
        first = *quantise(weights["embedding"]), weights["hidden_bias"].flatten()
        second = *quantise(weights[output]), weights[f"{output}_bias"].flatten()
        return cls(inputs["rows"], inputs["signatures"], *first, *second)

    def to_net(self, chunk: int, seed: int, inputs: int) -> Net:
        """Arrange the weights as the kernels read them."""
        table = np.zeros(inputs, INPUT)
        fill_inputs(self.rows, self.signatures, self.embedding_scale, table)
        output = self.output, self.output_scale, self.output_bias
        return Net(chunk, np.uint64(seed), table, self.embedding, self.hidden_bias, *output)


def quantise(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round the weights to int8, symmetrically about zero. Return them with each row's scale."""
    peak = np.maximum(weights.max(axis=1), -weights.min(axis=1))
    scale = np.maximum(peak / np.float32(127), np.float32(1e-30))
    rounded = np.empty(weights.shape, np.int8)
    for start in range(0, len(weights), 1_024):  # In slices, to need no second float copy.
        part = slice(start, start + 1_024)
        rounded[part] = np.rint(weights[part] / scale[part, None])
    return rounded, scale
