"""The interface of a log. One contract test checks both implementations against it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from solar_stream.errors import StoreError

Topic: TypeAlias = Literal["products", "events"]
TOPICS: tuple[Topic, ...] = ("products", "events")

Position: TypeAlias = Mapping[int, int]
"""For each partition, the offset to read next. A missing partition is read from offset 0."""


class Message(NamedTuple):
    """A key and a value to append to the log."""

    key: bytes | None
    value: bytes | None
    """None is a tombstone."""


class Entry(NamedTuple):
    """A message that was read from the log, with its partition, offset and time."""

    partition: int
    offset: int
    time: float
    """When it was appended, in seconds since 1970."""
    key: bytes | None
    value: bytes | None

    @property
    def place(self) -> tuple[int, int]:
        return self.partition, self.offset

    def is_before(self, position: Position) -> bool:
        """Return whether a reader at this position has already passed the entry."""
        return self.offset < position.get(self.partition, 0)


class Batch(NamedTuple):
    """The entries that one read returned, and the position after them."""

    entries: Sequence[Entry]
    position: Position
    """Where to read next. It can move past holes, so it may advance with no entries."""
    missed: int = 0
    """How many of the offsets that the read moved past had lost their records."""


class OutOfRangeError(StoreError):
    """The position lies before the start of a partition, or past its end."""


class Reader(Protocol):
    """Reads one topic, for one thread."""

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        """Read up to `limit` entries from the position, waiting `wait` seconds for the first."""

    def close(self) -> None: ...


class Log(Protocol):
    """An append-only log with a products topic and an events topic. Threads may share it."""

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        """Store the messages durably, and return the position just past them.

        Messages with one key keep their order.
        """

    def broadcast(self, topic: Topic, message: Message) -> Position:
        """Store a copy of the message in every partition, and return the position past them."""

    def start(self, topic: Topic) -> Position:
        """Return the position of the oldest records that the topic still holds."""

    def end(self, topic: Topic) -> Position:
        """Return the position just past the topic's newest records."""

    def position_at(self, topic: Topic, time: float) -> Position:
        """Return the position of the first records that were appended at that time or later."""

    def held_back(self, topic: Topic) -> str:
        """Say why some records before the end cannot be read yet, or return ""."""

    def identity(self, topic: Topic) -> str:
        """Return an id that changes if the topic is deleted and made again."""

    def tombstone_seconds(self) -> float | None:
        """Return how long a removal stays in the products topic.

        It is None unless compaction is the only way in which that topic drops records.
        """

    def reader(self, topic: Topic) -> Reader: ...

    def announce(self, group: str, position: Position) -> None:
        """Show outside tools how far a view has read the events. No view ever reads it back."""

    def close(self) -> None: ...


def lag(position: Position, end: Position) -> int:
    """Return how many offsets a position is behind the end, summed over the partitions."""
    return sum(max(0, offset - position.get(partition, 0)) for partition, offset in end.items())


def beyond(position: Position, end: Position) -> bool:
    """Return whether the position is past the end in any of the end's partitions."""
    return any(position.get(partition, 0) > offset for partition, offset in end.items())


def furthest(positions: Iterable[Position]) -> Position:
    """Return the position that has the highest of these offsets in each partition."""
    ends: dict[int, int] = {}
    for position in positions:
        ends |= {p: max(offset, ends.get(p, 0)) for p, offset in position.items()}
    return ends


def position_from_json(stored: Mapping[Any, int]) -> Position:
    """Restore a position whose partition numbers JSON has turned into text."""
    return {int(partition): offset for partition, offset in stored.items()}
