"""A view's place in the events, and the rules that make each event count exactly once."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from solar_stream.errors import InputError
from solar_stream.log import codec
from solar_stream.log.interface import Batch, Entry, Position
from solar_stream.records import Event

_SOURCES = 10_000  # The source that has been silent for longest is forgotten first.


class Rejection(NamedTuple):
    entry: Entry
    reason: str


class Accepted(NamedTuple):
    entry: Entry
    event: Event


@dataclass(frozen=True)
class Cursor:
    """Stored in the same atomic write as the state that it describes."""

    position: Position = field(default_factory=dict)
    events: int = 0
    rejected: int = 0
    duplicates: int = 0
    time: float = 0.0
    """The append time of the newest entry in the last batch."""
    sources: dict[str, int] = field(default_factory=dict)
    """The highest seq of each "partition:source". Order holds only within a partition, so a
    source that strays over several must not lose events to its own higher numbers."""

    def advance(self, batch: Batch) -> tuple[Self, list[Accepted], list[Rejection]]:
        """The cursor past the batch, the events that count, and the records that are bad."""
        accepted, rejections, sources = [], [], dict(self.sources)
        for entry in batch.entries:
            try:
                event = codec.decode_event(entry)
            except InputError as error:
                rejections.append(Rejection(entry, str(error)))
                continue
            if event.seq is not None:
                source = f"{entry.partition}:{event.source}"
                if event.seq <= sources.get(source, -1):
                    continue
                sources.pop(source, None)
                sources[source] = event.seq
                if len(sources) > _SOURCES:
                    del sources[next(iter(sources))]
            accepted.append(Accepted(entry, event))
        after = replace(
            self,
            position=batch.position,
            events=self.events + len(accepted),
            rejected=self.rejected + len(rejections),
            duplicates=self.duplicates + len(batch.entries) - len(accepted) - len(rejections),
            time=max((entry.time for entry in batch.entries), default=self.time),
            sources=sources,
        )
        return after, accepted, rejections

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"position": {str(p): offset for p, offset in self.position.items()}}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        position = {int(p): offset for p, offset in stored.get("position", {}).items()}
        return replace(cls(**stored), position=position)
