"""A view's place in the events, and the rules that make each event count exactly once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from solar_stream.errors import InputError
from solar_stream.log import codec, erasures
from solar_stream.log.interface import Batch, Entry, Position, furthest, lag, position_from_json
from solar_stream.log.ranges import (
    STORED_RANGES,
    RolledBackRange,
    ranges_from_json,
    ranges_to_json,
)
from solar_stream.records import Event, pseudonymised

_SOURCES = 10_000  # The source that has been silent for longest is forgotten first.


class Rejection(NamedTuple):
    """A bad record, and what is wrong with it."""

    entry: Entry
    reason: str


class Accepted(NamedTuple):
    """An event that counts, and the log entry that it came from."""

    entry: Entry
    event: Event


@dataclass(frozen=True)
class Cursor:
    """A view's position in the events, with counts of what it has read.

    It is stored in the same atomic write as the state that it describes.
    """

    position: Position = field(default_factory=dict)
    events: int = 0
    rejected: int = 0
    duplicates: int = 0
    skipped: int = 0
    """Records in the rolled-back ranges."""
    missed: int = 0
    """Records that the log had lost."""
    rolled_back: tuple[RolledBackRange, ...] = ()
    """The ranges that this view skips. The store's list only grows, so this is a prefix of it."""
    time: float = 0.0
    """The append time of the newest entry in the last batch."""
    sources: dict[str, int] = field(default_factory=dict)
    """The highest seq of each "partition:source".

    Order holds only within a partition, so a source that is spread over several is tracked in each.
    Otherwise a high seq in one would make its events in another look like duplicates.
    """
    foreseen: Position = field(default_factory=dict, compare=False)
    """How far the click index had read when it gave a model its answers, if that is further."""

    def advance(self, batch: Batch, secret: bytes) -> tuple[Self, list[Accepted], list[Rejection]]:
        """Return the cursor after the batch, the events that count, and the bad records.

        Rolled-back events and duplicates are dropped. Another producer may have logged a user's own
        id, so that is hashed here, with the store's `secret`. An erasure is no event, and is in
        none of the counts.
        """
        accepted, rejections, sources = [], [], dict(self.sources)
        entries = [e for e in batch.entries if e.key != erasures.KEY or not erasures.decode(e)]
        records, selective = len(entries), [each for each in self.rolled_back if each.selection]
        for undone in self.rolled_back:
            entries = [entry for entry in entries if not undone.covers(entry)]
        for entry in entries:
            try:
                event = pseudonymised(codec.decode_event(entry), secret)
                for undone in selective:
                    if (id_ := undone.taken_from(entry)) in event.products:
                        event = replace(event, products=[p for p in event.products if p != id_])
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
            duplicates=self.duplicates + len(entries) - len(accepted) - len(rejections),
            skipped=self.skipped + records - len(entries),
            missed=self.missed + batch.missed,
            time=max((entry.time for entry in batch.entries), default=self.time),
            sources=sources,
        )
        return after, accepted, rejections

    def counted_any_of(self, rolled_back: Sequence[RolledBackRange]) -> bool:
        """Return whether the view has counted events that were later rolled back.

        `rolled_back` is the store's whole list of ranges.
        """
        known = furthest([self.position, self.foreseen])
        return any(each.begun_by(known) for each in rolled_back[len(self.rolled_back) :])

    def taught_from(self, index: Position) -> Self:
        """Note that the view has learnt answers from a click index at this position.

        Those answers hold events that the view has yet to read, and a rollback of them undoes it.
        """
        known = furthest([self.foreseen, index])
        return replace(self, foreseen=known if lag(self.position, known) else {})

    def skipping(self, rolled_back: tuple[RolledBackRange, ...]) -> Self:
        """Return a cursor that skips these ranges, unless its own list is already as long."""
        return replace(self, rolled_back=max(self.rolled_back, rolled_back, key=len))

    def to_json(self) -> dict[str, Any]:
        stored = dict(vars(self))
        del stored["rolled_back"]
        return stored | {STORED_RANGES: ranges_to_json(self._stored_ranges())}

    def _stored_ranges(self) -> list[RolledBackRange]:
        """A selection can be large, and is not needed once the view has passed it."""
        return [
            each if lag(self.position, each.end) else each._replace(selection=None)
            for each in self.rolled_back
        ]

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        position = position_from_json(stored.get("position", {}))
        ranges = ranges_from_json((stored := dict(stored)).pop(STORED_RANGES, ()))
        foreseen = position_from_json(stored.get("foreseen", {}))
        return replace(cls(**stored), position=position, rolled_back=ranges, foreseen=foreseen)
