"""The sample of events that `train` keeps from the chunks until the ranker has been fitted."""

from collections.abc import Iterable, Sequence

import msgpack
import numpy as np

from solar_stream.analysis.query_keys import query_key
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.index.clicks import Clicks
from solar_stream.log import codec
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Entry, Position, lag
from solar_stream.records import Query
from solar_stream.util import hashing

_MOST = 0.2
_RARE = 5.0  # A query is rare if it has at most this many decayed clicks.
_EVENTS_A_QUERY = 16


class Holdout:
    """Decides which events to hold out. It chooses by hashes, so that a sorted file gives a fair
    sample.

    A rare query is held out whole. In a log of repeats the ranker would otherwise hardly meet a
    query that the chunks have never seen, which is where it matters most. Of a common query it
    takes one event at most: the chunks learn the sample last, and more would make old answers look
    like the newest.
    """

    def __init__(
        self, clicks: Clicks, start: Position, end: Position, size: int, resumed: Iterable[Accepted]
    ) -> None:
        self._clicks, self._start, self._size = clicks, start, size
        events = max(1, lag(start, end))
        with clicks.db.read() as txn:
            queries = max(1, min(events, clicks.queries(txn)))
        self._below = {
            rare: min(_MOST, size / count) * 2**64
            for rare, count in ((True, queries), (False, events))
        }
        self._chosen: dict[Query, set[tuple[int, int]]] = {}
        for entry, event in resumed:
            self._chosen.setdefault(event.query, set()).add(entry.place)

    def takes(self, accepted: Accepted) -> bool:
        """Whether to hold this event out. An event that is taken is remembered, so it is taken
        again for every other chunk."""
        entry, event = accepted
        chosen = self._chosen.get(event.query, set())
        if (
            (chosen or len(self._chosen) < 2 * self._size)
            and not entry.is_before(self._start)
            and len(chosen) < self._allowance(accepted)
        ):
            self._chosen[event.query] = chosen = chosen | {entry.place}
        return entry.place in chosen

    def _allowance(self, accepted: Accepted) -> int:
        """Return how many events of this query may be held out, or 0 if the hashes do not choose
        this event."""
        entry, event = accepted
        by_query = int.from_bytes(query_key(event.query)) < self._below[True]
        by_event = hashing.key(f"{entry.partition}:{entry.offset}") < self._below[False]
        if not (by_query or by_event):
            return 0
        with self._clicks.db.read() as txn:
            counts = self._clicks.counts(txn, event.query)
        rare = sum(counts.values()) <= _RARE * len(event.products)
        return by_query * _EVENTS_A_QUERY if rare else by_event


def to_arrays(withheld: Sequence[Accepted]) -> Arrays:
    """Serialise the withheld events for a chunk's checkpoint."""
    return {"entries": np.frombuffer(msgpack.packb([entry for entry, _ in withheld]), np.uint8)}


def from_arrays(arrays: Arrays) -> list[Accepted]:
    """Read back the events that `to_arrays` wrote."""
    entries = map(Entry._make, msgpack.unpackb(arrays["entries"].tobytes()))
    return [Accepted(entry, codec.decode_event(entry)) for entry in entries]
