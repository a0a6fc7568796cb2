"""The part of a chunk's checkpoint that Search reads: its network, with int8 weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints import deltas
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.series import Checkpoint
from solar_stream.config import Config
from solar_stream.kernels.nets import INPUT, Net
from solar_stream.kernels.probing import coarse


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
        table["signatures"][self.rows] = self.signatures
        table["place"][self.rows] = np.arange(len(self.rows))
        table["scale"][self.rows] = self.embedding_scale
        first = self.embedding, self.embedding[:0], self.hidden_bias
        output = self.output, self.output_scale, self.output_bias, coarse(self.output)
        return Net._make((chunk, seed, table, *first, *output))


class Delta(NamedTuple):
    """Some rows of a snapshot, which replace those of an earlier one."""

    places: NDArray[np.intp]
    """Where in the whole embedding each of its rows belongs."""
    buckets: NDArray[np.intp]
    changed: Snapshot

    def to_arrays(self) -> Arrays:
        numbers = {"places": self.places, "buckets": self.buckets}
        return {
            name: rows.astype(np.int32) for name, rows in numbers.items()
        } | self.changed._asdict()

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> "Delta":
        places, buckets = (arrays[name].astype(np.intp) for name in ("places", "buckets"))
        return cls(places, buckets, Snapshot._make(arrays[name] for name in Snapshot._fields))


def _changed(net: Net, changes: Sequence[Delta]) -> Net:
    """Return a net with these changes. The given one stays as it is for the searches that hold it,
    and the two share the embedding of the full checkpoint."""
    if not changes:
        return net
    table, shared = net.inputs.copy(), len(net.embedding)
    rows = np.unique(np.concatenate([each.changed.rows for each in changes]))
    moving = rows[(table["place"][rows] < shared) | (table["signatures"][rows] == 0)]
    table["place"][moving] = shared + len(net.relearnt) + np.arange(len(moving))
    relearnt = np.pad(net.relearnt, ((0, len(moving)), (0, 0)))
    output, scales, biases = net.output.copy(), net.output_scale.copy(), net.output_bias.copy()
    for _, buckets, new in changes:
        table["signatures"][new.rows], table["scale"][new.rows] = (
            new.signatures,
            new.embedding_scale,
        )
        relearnt[table["place"][new.rows] - shared] = new.embedding
        output[buckets], scales[buckets] = new.output, new.output_scale
        biases[buckets] = new.output_bias
    first = table, net.embedding, relearnt, changes[-1].changed.hidden_bias.copy()
    return Net(net.chunk, net.seed, *first, output, scales, biases, coarse(output))


class Chunk(NamedTuple):
    """A chunk's checkpoint, loaded for searches."""

    checkpoint: Checkpoint
    full: Net
    """As of the full checkpoint that its deltas follow."""
    net: Net


def load_chunk(checkpoint: Checkpoint, chunk: int, config: Config, before: Chunk | None) -> Chunk:
    """Load a checkpoint, reading only what it does not share with the one `before`."""
    applied: frozenset[str] = frozenset()
    if before and before.checkpoint.blobs["snapshot"] == checkpoint.blobs["snapshot"]:
        last, full, net = before
        # Another writer may have gone back to an earlier generation, and on from there.
        if last.writer == checkpoint.writer and last.generation < checkpoint.generation:
            applied = last.files
        else:
            net = full
    else:
        snapshot = Snapshot(**checkpoint.arrays("snapshot"))
        full = net = snapshot.to_net(chunk, config.seeds[chunk], config.model.inputs)
    names = map(deltas.name_of, deltas.numbers_in(checkpoint))
    unread = [name for name in names if checkpoint.blobs[name]["file"] not in applied]
    changes = [Delta.from_arrays(checkpoint.arrays(name)) for name in unread]
    return Chunk(checkpoint, full, _changed(net, changes))


def quantise(weights: NDArray[np.float32]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Round the weights to int8, symmetrically about zero. Return them with each row's scale."""
    peak = np.maximum(weights.max(axis=1), -weights.min(axis=1))
    scale = np.maximum(peak / np.float32(127), np.float32(1e-30))
    rounded = np.empty(weights.shape, np.int8)
    for start in range(0, len(weights), 1_024):  # In slices, to need no second float copy.
        part = slice(start, start + 1_024)
        rounded[part] = np.rint(weights[part] / scale[part, None])
    return rounded, scale
