"""The sample of queries that `train` keeps from the chunks until the ranker has been fitted."""

from collections.abc import Sequence

import msgpack
import numpy as np

from solar_stream.checkpoints.blobs import Arrays
from solar_stream.log import codec
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Entry, Position
from solar_stream.training.answers import Lesson

_MOST = 0.2


class Holdout:
    """Holds out about `size` of the `queries` that are new since `start`, but at most a fifth.

    It chooses by hashes, so that a sorted file gives a fair sample.
    """

    def __init__(self, start: Position, queries: int, size: int, resumed: Sequence[Lesson]) -> None:
        self._start, self._size = start, size
        self._below = min(_MOST, size / max(1, queries)) * 2**64
        self._first = {each.query: each.event.entry.place for each in resumed}
        self._keys = {each.key for each in resumed}

    def split(self, lessons: Sequence[Lesson]) -> tuple[list[Lesson], list[Accepted]]:
        """Return the lessons to learn now, and one event for each of the others that is new.

        Every chunk that reads the same events gets the same two lists.
        """
        taught, withheld = [], []
        for lesson in lessons:
            key, place = lesson.key, lesson.event.entry.place
            chosen = int.from_bytes(key) < self._below and len(self._keys) < 2 * self._size
            if key in self._keys or (chosen and lesson.is_new_at(self._start)):
                self._keys.add(key)
                if self._first.setdefault(lesson.query, place) == place:
                    withheld.append(lesson.event)
            else:
                taught.append(lesson)
        return taught, withheld


def to_arrays(withheld: Sequence[Accepted]) -> Arrays:
    """Serialise the withheld events for a chunk's checkpoint."""
    return {"entries": np.frombuffer(msgpack.packb([entry for entry, _ in withheld]), np.uint8)}


def from_arrays(arrays: Arrays) -> list[Accepted]:
    """Read back the events that `to_arrays` wrote."""
    entries = map(Entry._make, msgpack.unpackb(arrays["entries"].tobytes()))
    return [Accepted(entry, codec.decode_event(entry)) for entry in entries]
