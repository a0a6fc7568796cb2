"""The replay buffer: a bounded sample of distinct queries, each with its recent answers.

One pass over a stream is too few for a network, so each example is also replayed. Keeping one
entry a query means that popular queries cannot crowd out the tail, and that an old answer is not
replayed for ever once the clicks have moved on.
"""

from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.deltas import Rows
from solar_stream.training.solar.examples import Example, PackedQuery, query_of

_HORIZON = 8  # A full buffer admits at least one new query in this many, so it keeps turning over.
_TOURNAMENT = 3


class ReplayBuffer:
    """Holds one example for each of up to `capacity` queries, to be trained on again."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._examples: list[Example] = []
        self._slots: dict[int, int] = {}  # By the hash of the query, to keep no second copy of it.
        self._plays = np.zeros(capacity, np.int32)
        self._offered = 0
        self.sizes = {"slots": capacity, "played": capacity}
        self._changed = {table: np.zeros(capacity, np.bool_) for table in self.sizes}

    def __len__(self) -> int:
        return len(self._examples)

    def __contains__(self, query: PackedQuery) -> bool:
        return hash(query) in self._slots

    def add(self, query: PackedQuery, example: Example, rng: np.random.Generator) -> None:
        """Keep a query's example in place of any earlier one. A full buffer may not keep the
        example of a new query."""
        if (slot := self._slots.get(hash(query))) is None:
            slot = self._make_room(example, rng)
        if slot is not None:
            self._examples[slot], self._slots[hash(query)], self._plays[slot] = example, slot, 0
            self._changed["slots"][slot] = self._changed["played"][slot] = True

    def _make_room(self, example: Example, rng: np.random.Generator) -> int | None:
        """Return the slot for a new query, or None if it is not to be kept.

        This is reservoir sampling (Vitter's algorithm R), except that the chance of being kept
        never falls below one in `_HORIZON`.
        """
        self._offered += 1
        if len(self._examples) < self._capacity:
            self._examples.append(example)
            return len(self._examples) - 1
        slot = int(rng.random() * min(self._offered, _HORIZON * self._capacity))
        if slot >= self._capacity:
            return None
        del self._slots[hash(query_of(self._examples[slot]))]
        return slot

    def draw(self, count: int, rng: np.random.Generator) -> list[Example]:
        """Choose examples to replay. Each is the least replayed of a few random ones, so that all
        are replayed about equally."""
        if not self._examples:
            return []
        rivals = rng.integers(len(self._examples), size=(_TOURNAMENT, count))
        slots = rivals[self._plays[rivals].argmin(axis=0), np.arange(count)]
        self._plays[slots] += 1
        self._changed["played"][slots] = True
        return [self._examples[slot] for slot in slots.tolist()]

    def to_arrays(self) -> Arrays:
        return self._joined(self._examples) | {"plays": self._plays[: len(self)]}

    def restore(self, arrays: Arrays) -> None:
        """Load what `to_arrays` returned. If the capacity was lowered since, the examples past it
        are dropped."""
        self._examples = _split(arrays)[: self._capacity]
        self._slots = {hash(query_of(each)): slot for slot, each in enumerate(self._examples)}
        self._plays[: len(self)] = arrays["plays"][: len(self)]
        self._offered = int(arrays["offered"][0])

    def take_changes(self) -> dict[str, Rows]:
        found = {table: np.flatnonzero(changed) for table, changed in self._changed.items()}
        for table, rows in found.items():
            self._changed[table][rows] = False
        return found

    def rows_to_arrays(self, rows: Mapping[str, Rows]) -> Arrays:
        examples = [self._examples[slot] for slot in rows["slots"].tolist()]
        numbers = {table: rows[table].astype(np.int32) for table in self.sizes}
        return self._joined(examples) | numbers | {"plays": self._plays[rows["played"]]}

    def patch(self, arrays: Arrays) -> None:
        slots, played = (arrays[table][arrays[table] < self._capacity] for table in self.sizes)
        for slot in slots[slots < len(self)].tolist():  # First, as a query may have moved.
            del self._slots[hash(query_of(self._examples[slot]))]
        for slot, example in zip(slots.tolist(), _split(arrays), strict=False):
            self._examples[slot : slot + 1], self._slots[hash(query_of(example))] = [example], slot
        self._plays[played] = arrays["plays"][: len(played)]
        self._changed["slots"][slots] = self._changed["played"][played] = True
        self._offered = int(arrays["offered"][0])

    def _joined(self, examples: Sequence[Example]) -> dict[str, NDArray[Any]]:
        return {
            "contents": np.frombuffer(b"".join(examples), np.uint8),
            "sizes": np.fromiter(map(len, examples), np.int32, len(examples)),
            "offered": np.array([self._offered], np.int64),
        }


def _split(arrays: Arrays) -> list[Example]:
    contents, ends = arrays["contents"].tobytes(), np.cumsum(arrays["sizes"], dtype=np.int64)
    return [Example(contents[start:end]) for start, end in pairwise([0, *ends.tolist()])]
