"""The sample of events that `train` keeps from the chunks until the ranker has been fitted."""

from collections.abc import Iterable, Sequence

import msgpack
import numpy as np

from solar_stream import hashing
from solar_stream.checkpoints.blobs import Arrays
from solar_stream.log import codec
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Entry, Position, lag

_MOST = 0.2


class Holdout:
    """Chosen by a hash of the offset, so that a sorted file gives a fair sample.

    It takes one event of a query at most. The chunks learn the sample last, and more would make a
    popular query's old answers look like its newest.
    """

    def __init__(
        self, start: Position, end: Position, size: int, resumed: Iterable[Accepted]
    ) -> None:
        self._start, self._size = start, size
        self._threshold = min(_MOST, size / max(1, lag(start, end))) * 2**64
        self._chosen = {event.query: entry[:2] for entry, event in resumed}

    def takes(self, accepted: Accepted) -> bool:
        entry, event = accepted
        if (
            len(self._chosen) < self._size
            and entry.offset >= self._start.get(entry.partition, 0)
            and hashing.key(f"{entry.partition}:{entry.offset}") < self._threshold
        ):
            self._chosen.setdefault(event.query, entry[:2])
        return self._chosen.get(event.query) == entry[:2]


def to_arrays(withheld: Sequence[Accepted]) -> Arrays:
    return {"entries": np.frombuffer(msgpack.packb([entry for entry, _ in withheld]), np.uint8)}


def from_arrays(arrays: Arrays) -> list[Accepted]:
    entries = map(Entry._make, msgpack.unpackb(arrays["entries"].tobytes()))
    return [Accepted(entry, codec.decode_event(entry)) for entry in entries]
