"""Turns examples into the arrays that one training step needs. All of it runs on the CPU."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream import hashing
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.training.replay import Example


class Rows:
    """Gives each hashed input row a place in the embedding the first time it is trained.

    So memory and checkpoints grow with what was learnt, not with the size of the hash space.
    """

    def __init__(self, inputs: int, seed: int) -> None:
        self._seed = np.uint64(seed)
        self._places = np.full(inputs, -1, np.int64)
        self._rows = np.zeros(inputs, np.int32)
        self._signatures = np.zeros(inputs, np.uint64)
        self.used = 0

    def place(self, features: NDArray[np.uint32]) -> NDArray[np.int64]:
        mixed = hashing.mix(features.astype(np.uint64), self._seed)
        rows = hashing.row(mixed, np.uint64(len(self._places))).view(np.int64)
        places = self._places[rows]
        if (unplaced := places < 0).any():
            self._append(np.unique(rows[unplaced]))
            places = self._places[rows]
        signatures = hashing.signature(mixed)
        unknown = np.flatnonzero(signatures & ~self._signatures[places])
        np.bitwise_or.at(self._signatures, places[unknown], signatures[unknown])
        return places

    def _append(self, rows: NDArray[np.integer]) -> None:
        places = np.arange(self.used, self.used + len(rows))
        self._places[rows], self._rows[places] = places, rows
        self.used += len(rows)

    def to_arrays(self) -> Arrays:
        return {"rows": self._rows[: self.used], "signatures": self._signatures[: self.used]}

    def restore(self, arrays: Arrays) -> None:
        self._append(arrays["rows"])
        self._signatures[: self.used] = arrays["signatures"]


class Batch(NamedTuple):
    """A sparse matrix of examples by embedding rows, stored both ways round, and its targets."""

    places: NDArray[np.int64]
    """The embedding row of each entry, example by example."""
    values: NDArray[np.float32]
    example_starts: NDArray[np.int64]

    examples: NDArray[np.int64]
    """The example of each entry, row by row."""
    row_values: NDArray[np.float32]
    row_starts: NDArray[np.int64]
    rows: NDArray[np.int64]
    """The distinct rows."""

    buckets: NDArray[np.int64]
    """The outputs to compute: every positive one, and some random ones."""
    positives: NDArray[np.int64]
    """Flat indices into [examples, buckets]."""
    targets: NDArray[np.float32]


def assemble(
    examples: Sequence[Example], rows: Rows, buckets: int, negatives: int, rng: np.random.Generator
) -> Batch:
    features, example_starts, owners = _joined([e.query.features for e in examples])
    values = np.frombuffer(bytearray().join([e.query.values for e in examples]), "<f4")
    places = rows.place(features)
    # Sorting (row, entry) pairs as one number is several times faster than argsort.
    pairs = np.sort(places << 32 | np.arange(len(places)))
    order, sorted_places = pairs & 0xFFFFFFFF, pairs >> 32
    row_starts = np.flatnonzero(np.diff(sorted_places, prepend=-1))

    positive, label_starts, label_owners = _joined([e.buckets for e in examples])
    weights = np.frombuffer(b"".join([e.weights for e in examples]), "<f4")
    # A query's strongest buckets have the target 1, as in the paper. The root lifts the others.
    strongest = np.maximum(np.maximum.reduceat(weights, label_starts), 1)
    chosen = np.zeros(buckets, np.bool_)
    chosen[positive] = True
    chosen[rng.choice(buckets, min(negatives, buckets), replace=False, shuffle=False)] = True
    columns = np.flatnonzero(chosen)
    return Batch(
        places=places,
        values=values,
        example_starts=example_starts,
        examples=owners[order],
        row_values=values[order],
        row_starts=row_starts,
        rows=sorted_places[row_starts],
        buckets=columns,
        positives=label_owners * len(columns) + (np.cumsum(chosen) - 1)[positive],
        targets=np.sqrt(weights / strongest[label_owners]),
    )


def _joined(parts: list[bytes]) -> tuple[NDArray[np.uint32], NDArray[np.int64], NDArray[np.int64]]:
    """The parts' 32-bit items, where each part starts, and the part of each item."""
    sizes = np.fromiter(map(len, parts), np.int64, len(parts)) // 4
    owners = np.repeat(np.arange(len(parts)), sizes)
    return np.frombuffer(b"".join(parts), "<u4"), np.cumsum(sizes) - sizes, owners
