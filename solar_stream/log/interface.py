"""What every log provides. One contract test holds both implementations to it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeAlias

from solar_stream.errors import StoreError

Topic: TypeAlias = Literal["products", "events"]
TOPICS: tuple[Topic, ...] = ("products", "events")

Position: TypeAlias = Mapping[int, int]
"""For each partition, the offset to read next. A missing partition is read from offset 0."""


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    """None is a tombstone."""


class Entry(NamedTuple):
    """A message where it lies in the log."""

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
        return self.offset < position.get(self.partition, 0)


class Batch(NamedTuple):
    entries: Sequence[Entry]
    position: Position
    """Where to read next. It can move past holes, so it may advance with no entries."""
    missed: int = 0
    """How many offsets it has moved past whose records are lost."""


class OutOfRangeError(StoreError):
    """The position lies before the start of a partition, or past its end."""


class Reader(Protocol):
    """Reads one topic, for one thread."""

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        """Up to `limit` entries from the position on, waiting `wait` seconds for the first."""

    def close(self) -> None: ...


class Log(Protocol):
    """Safe to share between threads."""

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        """Store the messages durably, and return the position just past them.

        Messages with one key keep their order.
        """

    def start(self, topic: Topic) -> Position:
        """Where the records that it still holds begin."""

    def end(self, topic: Topic) -> Position: ...

    def position_at(self, topic: Topic, time: float) -> Position:
        """Just before the first records that were appended at that time or later."""

    def identity(self, topic: Topic) -> str:
        """Changes if the topic is deleted and made again."""

    def tombstone_seconds(self) -> float | None:
        """How long a removal stays in the products topic, if compaction is all that thins it."""

    def reader(self, topic: Topic) -> Reader: ...

    def announce(self, group: str, position: Position) -> None:
        """Show outside tools how far a view has read the events. It is never read back."""

    def close(self) -> None: ...


def lag(position: Position, end: Position) -> int:
    """How many offsets lie between a position and the end."""
    return sum(max(0, offset - position.get(partition, 0)) for partition, offset in end.items())


def beyond(position: Position, end: Position) -> bool:
    """Whether it has passed the end in any of the end's partitions."""
    return any(position.get(partition, 0) > offset for partition, offset in end.items())


def furthest(positions: Iterable[Position]) -> Position:
    """The first position that none of these has passed in any partition."""
    ends: dict[int, int] = {}
    for position in positions:
        ends |= {p: max(offset, ends.get(p, 0)) for p, offset in position.items()}
    return ends


def position_from_json(stored: Mapping[Any, int]) -> Position:
    return {int(partition): offset for partition, offset in stored.items()}
