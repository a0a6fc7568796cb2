"""Turns examples into the arrays that one training step needs, on the CPU and without the GIL."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import prefetch
from solar_stream.training.solar.examples import Example
from solar_stream.util import hashing

_HEADER = 2  # An example starts with its number of features and its number of values.
# `place` and `local` count from 1, so that 0 is none. `local` is scratch: the row within a batch.
_INPUT = np.dtype([("signatures", "u8"), ("place", "u4"), ("local", "u4")])


class Batch(NamedTuple):
    """The input and targets of one training step.

    The input is a sparse matrix of examples by embedding rows. It is stored example by example for
    the forward pass, and row by row for the embedding's gradient.
    """

    places: NDArray[np.int64]
    """The embedding row of each entry, example by example."""
    values: NDArray[np.float32]
    example_starts: NDArray[np.int64]

    examples: NDArray[np.int64]
    """The example of each entry, row by row."""
    row_values: NDArray[np.float32]
    row_starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    """The distinct embedding rows that the batch uses."""

    buckets: NDArray[np.int64]
    """The outputs to compute: every positive one, and some random ones."""
    positives: NDArray[np.int64]
    """Where the targets are, as flat indices into [examples, buckets]."""
    targets: NDArray[np.float32]


class Rows:
    """Gives each hashed input row a place in the embedding the first time it is trained.

    So memory and checkpoints grow with what was learnt, not with the size of the hash space.
    """

    def __init__(self, inputs: int, seed: int) -> None:
        self._seed = np.uint64(seed)
        self._inputs = np.zeros(inputs, _INPUT)
        self.hashed = np.zeros(inputs, np.int32)
        """The input row at each place."""
        self.used = 0

    def assemble(
        self, examples: Sequence[Example], buckets: int, negatives: int, rng: np.random.Generator
    ) -> Batch:
        """Make a batch of the examples, with `negatives` random buckets among its outputs. Input
        rows that are new get their places."""
        packed = b"".join(examples)
        words, floats = np.frombuffer(packed, "<u4"), np.frombuffer(packed, "<f4")
        drawn = rng.choice(buckets, min(negatives, buckets), replace=False, shuffle=False)
        features, values, starts, *targets = _unpack(words, floats, len(examples), buckets, drawn)
        self.used, places, *by_row = _place(
            features, values, starts, self._seed, self._inputs, self.hashed, self.used
        )
        return Batch._make([places, values, starts, *by_row, *targets])

    def signatures(self, places: NDArray[np.intp] | slice) -> NDArray[np.uint64]:
        return self._inputs["signatures"][self.hashed[places]]

    def to_arrays(self) -> Arrays:
        return {"rows": self.hashed[: self.used], "signatures": self.signatures(slice(self.used))}

    def restore(self, places: NDArray[np.intp], arrays: Arrays) -> None:
        """Put the rows and signatures of `to_arrays`, or some of them, at these places."""
        rows = self.hashed[places] = arrays["rows"]
        self.used = max(self.used, int(places.max(initial=-1)) + 1)
        self._inputs["place"][rows] = places + 1
        self._inputs["signatures"][rows] = arrays["signatures"]


@kernel
def _unpack(
    words: NDArray[np.uint32],
    floats: NDArray[np.float32],
    count: int,
    buckets: int,
    drawn: NDArray[np.int64],
) -> Any:
    """Unpack joined examples. Return the features, their values and each example's start, and then
    the `buckets`, `positives` and `targets` of a `Batch`."""
    features, values = np.empty(len(words), np.uint32), np.empty(len(words), np.float32)
    positives, targets = np.empty(len(words), np.int64), np.empty(len(words), np.float32)
    starts, columns = np.empty(count, np.int64), np.zeros(buckets, np.int32)
    at = entries = labels = 0
    for example in range(count):
        size, valued, starts[example] = words[at], words[at + 1], entries
        equal = np.float32(1 / np.sqrt(size))
        at += _HEADER
        for i in range(at, at + size):
            features[entries], values[entries] = words[i], floats[i + size] if valued else equal
            entries += 1
        at += size + valued + 1  # Past the number of buckets, too.
        # A query's strongest buckets have the target 1, as in the paper. The root lifts the others.
        size, strongest = words[at - 1], np.float32(1)
        for i in range(at, at + size):
            strongest = max(strongest, floats[i + size])
        for i in range(at, at + size):
            positives[labels] = example * buckets + words[i]
            targets[labels], columns[words[i]] = np.sqrt(floats[i + size] / strongest), 1
            labels += 1
        at += 2 * size
    for bucket in drawn:
        columns[bucket] = 1
    chosen, width = np.empty(labels + len(drawn) + 1, np.int64), 0
    for bucket in range(buckets):
        chosen[width], wanted, columns[bucket] = bucket, columns[bucket], width
        width += wanted
    for i in range(labels):
        positives[i] = positives[i] // buckets * width + columns[positives[i] % buckets]
    targeted = chosen[:width], positives[:labels], targets[:labels]
    return features[:entries], values[:entries], starts, *targeted


@kernel
def _place(
    features: NDArray[np.uint32],
    values: NDArray[np.float32],
    starts: NDArray[np.int64],
    seed: np.uint64,
    inputs: NDArray[Any],
    rows: NDArray[np.int32],
    used: int,
) -> Any:
    """Find each feature's place in the embedding, giving out new places as needed.

    Return the number of places now in use, each entry's place, and then the `examples`,
    `row_values`, `row_starts` and `rows` of a `Batch`.
    """
    size = len(features)
    mixed, hashed = np.empty(size, np.uint64), np.empty(size + 16, np.uint32)
    for i in range(size):
        mixed[i] = hashing.mix(np.uint64(features[i]), seed)
        hashed[i] = hashing.row(mixed[i], np.uint64(len(inputs)))
    places, locals_ = np.empty(size, np.int64), np.empty(size, np.uint32)
    distinct, ends, count = np.empty(size + 1, np.int64), np.zeros(size + 1, np.int64), 0
    for i in range(size):
        prefetch(np.int64(inputs.ctypes.data) + inputs.itemsize * hashed[i + 16])
        row = inputs[hashed[i]]
        if not row.place:
            rows[used], row.place = hashed[i], used + 1
            used += 1
        row.signatures |= hashing.signature(mixed[i])
        places[i] = distinct[count] = row.place - 1
        first = row.local == 0
        count += first
        locals_[i] = row.local = count if first else np.int64(row.local)
        ends[locals_[i]] += 1
    for i in range(size):
        inputs[hashed[i]].local = 0
    for local in range(count):
        ends[local + 1] += ends[local]
    row_starts = ends[:count].copy()
    examples, row_values = np.empty(size, np.int64), np.empty(size, np.float32)
    for example in range(len(starts)):
        for i in range(starts[example], starts[example + 1] if example + 1 < len(starts) else size):
            to = np.uint32(ends[np.uint32(locals_[i] - 1)])
            examples[to], row_values[to] = example, values[i]
            ends[np.uint32(locals_[i] - 1)] += 1
    return used, places, examples, row_values, row_starts, distinct[:count]
