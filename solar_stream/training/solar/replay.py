"""The replay buffer: a bounded sample of distinct queries, each with its recent answers.

One pass over a stream is too few for a network, so each example is also replayed. Keeping one
entry a query means that popular queries cannot crowd out the tail, and that an old answer is not
replayed for ever once the clicks have moved on.
"""

import io
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.checkpoints.deltas import Rows
from solar_stream.training.solar.examples import Example, PackedQuery, query_of

_HORIZON = 8  # A full buffer admits at least one new query in this many, so it keeps turning over.
_TOURNAMENT = 3


class ReplayBuffer:
    """Holds one example for each of up to `capacity` queries, to be trained on again.

    It keeps each query apart from its buckets, so that the chunks of a process can share one copy.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._queries: list[PackedQuery] = []
        self._buckets: list[bytes] = []
        self._slots: dict[PackedQuery, int] = {}
        self._plays = np.zeros(capacity, np.int32)
        self._offered = 0
        self.sizes = {"slots": capacity, "played": capacity}
        self._changed = {table: np.zeros(capacity, np.bool_) for table in self.sizes}

    def __len__(self) -> int:
        return len(self._queries)

    def __contains__(self, query: PackedQuery) -> bool:
        return query in self._slots

    def add(self, query: PackedQuery, example: Example, rng: np.random.Generator) -> None:
        """Keep a query's example in place of any earlier one. A full buffer may not keep the
        example of a new query."""
        if (slot := self._slots.get(query)) is not None:
            query = self._queries[slot]
        elif (slot := self._make_room(rng)) is None:
            return
        self._put(slot, query, example)
        self._plays[slot] = 0
        self._changed["slots"][slot] = self._changed["played"][slot] = True

    def _put(self, slot: int, query: PackedQuery, example: Example) -> None:
        """Fill a slot, which may be the one after the last."""
        self._queries[slot : slot + 1], self._slots[query] = [query], slot
        self._buckets[slot : slot + 1] = [example[len(query) :]]

    def _make_room(self, rng: np.random.Generator) -> int | None:
        """Return the slot for a new query, or None if it is not to be kept.

        This is reservoir sampling (Vitter's algorithm R), except that the chance of being kept
        never falls below one in `_HORIZON`.
        """
        self._offered += 1
        if len(self) < self._capacity:
            return len(self)
        slot = int(rng.random() * min(self._offered, _HORIZON * self._capacity))
        if slot >= self._capacity:
            return None
        del self._slots[self._queries[slot]]
        return slot

    def share_queries(self, other: "ReplayBuffer") -> None:
        """Use the other's copy of each query that both have restored."""
        self._queries = [
            query if (slot := other._slots.get(query)) is None else other._queries[slot]
            for query in self._queries
        ]
        self._slots = {query: slot for slot, query in enumerate(self._queries)}

    def draw(self, count: int, rng: np.random.Generator) -> list[Example]:
        """Choose examples to replay. Each is the least replayed of a few random ones, so that all
        are replayed about equally."""
        if not self._queries:
            return []
        rivals = rng.integers(len(self), size=(_TOURNAMENT, count))
        slots = rivals[self._plays[rivals].argmin(axis=0), np.arange(count)]
        self._plays[slots] += 1
        self._changed["played"][slots] = True
        queries, buckets = self._queries, self._buckets
        return [Example(queries[slot] + buckets[slot]) for slot in slots.tolist()]

    def to_arrays(self) -> Arrays:
        return self._joined(self._queries, self._buckets) | {"plays": self._plays[: len(self)]}

    def restore(self, arrays: Arrays) -> None:
        """Load what `to_arrays` returned. If the capacity was lowered since, the examples past it
        are dropped."""
        self._queries, self._buckets, self._slots = [], [], {}
        for slot, example in zip(range(self._capacity), _split(arrays), strict=False):
            self._put(slot, query_of(example), example)
        self._plays[: len(self)] = arrays["plays"][: len(self)]
        self._offered = int(arrays["offered"][0])

    def take_changes(self) -> dict[str, Rows]:
        found = {table: np.flatnonzero(changed) for table, changed in self._changed.items()}
        for table, rows in found.items():
            self._changed[table][rows] = False
        return found

    def rows_to_arrays(self, rows: Mapping[str, Rows]) -> Arrays:
        slots = rows["slots"].tolist()
        halves = ([half[slot] for slot in slots] for half in (self._queries, self._buckets))
        numbers = {table: rows[table].astype(np.int32) for table in self.sizes}
        return self._joined(*halves) | numbers | {"plays": self._plays[rows["played"]]}

    def patch(self, arrays: Arrays) -> None:
        slots, played = (arrays[table][arrays[table] < self._capacity] for table in self.sizes)
        for slot in slots[slots < len(self)].tolist():  # First, as a query may have moved.
            del self._slots[self._queries[slot]]
        for slot, example in zip(slots.tolist(), _split(arrays), strict=False):
            self._put(slot, query_of(example), example)
        self._plays[played] = arrays["plays"][: len(played)]
        self._changed["slots"][slots] = self._changed["played"][played] = True
        self._offered = int(arrays["offered"][0])

    def _joined(
        self, queries: Sequence[bytes], buckets: Sequence[bytes]
    ) -> dict[str, NDArray[Any]]:
        contents = io.BytesIO()  # `join` would take 80 bytes more for each part.
        contents.writelines(chain.from_iterable(zip(queries, buckets, strict=True)))
        first, second = (np.fromiter(map(len, half), np.int32) for half in (queries, buckets))
        return {
            "contents": np.frombuffer(contents.getvalue(), np.uint8),
            "sizes": first + second,
            "offered": np.array([self._offered], np.int64),
        }


def _split(arrays: Arrays) -> Iterator[Example]:
    contents, ends = arrays["contents"].tobytes(), np.cumsum(arrays["sizes"], dtype=np.int64)
    return (Example(contents[start:end]) for start, end in pairwise([0, *ends.tolist()]))
