"""Wraps the log so that positions outlive a topic, and no lost record goes unnoticed.

A topic that is deleted and made again starts at offset 0. So each *incarnation* of it gets
partition numbers of its own, and a position in an old one can never be taken for a position in the
new. Likewise, a partition that has lost its tail reuses its last offsets, so our offsets skip the
lost ones, and never go back.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from solar_stream.errors import GapError, UnavailableError
from solar_stream.log.interface import (
    Batch,
    Entry,
    Log,
    Message,
    OutOfRangeError,
    Position,
    Reader,
    Topic,
    beyond,
    furthest,
    lag,
    position_from_json,
)
from solar_stream.util.progress import Progress, silent
from solar_stream.util.waiting import StallDetector

PARTITIONS = 2**20
"""Partition p of incarnation n is numbered n * PARTITIONS + p."""

_CHECK_SECONDS = 2.0
_REMEDY = "To go on without those records, run `solar-stream accept-gap`."


@dataclass(frozen=True)
class TopicHistory:
    """A topic's incarnations, and the losses that an operator has accepted."""

    identities: Sequence[str]
    lost_before: Position = field(default_factory=dict)
    """The position before which an operator has accepted that records are gone."""
    cuts: Sequence[Sequence[int]] = ()
    """[partition, end after, end before] for each time a partition lost its tail, oldest first."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["identities"], position_from_json(stored["lost_before"]), stored["cuts"])

    def numbering(self, identity: str) -> "Numbering":
        """Return the numbering of the incarnation that has this identity."""
        return Numbering(self.identities.index(identity) * PARTITIONS, self.cuts)


class Numbering(NamedTuple):
    """Translates between a topic's own partitions and offsets, which are *raw*, and ours."""

    first: int
    """Our number for the topic's partition 0."""
    cuts: Sequence[Sequence[int]]

    def place(self, partition: int, offset: int) -> tuple[int, int]:
        """Translate a raw partition and offset into ours."""
        for cut, after, before in self.cuts:
            if cut == self.first + partition and offset >= after:
                offset += before - after
        return self.first + partition, offset

    def ours(self, raw: Position) -> Position:
        """Translate a raw position into ours."""
        return dict(self.place(*each) for each in raw.items())

    def raw(self, ours: Position) -> Position:
        """Translate our position into a raw one, dropping the partitions of other incarnations."""
        within = {p: offset for p, offset in ours.items() if 0 <= p - self.first < PARTITIONS}
        for cut, after, before in reversed(self.cuts):
            if within.get(cut, 0) > after:
                within[cut] = max(after, within[cut] - (before - after))
        return {partition - self.first: offset for partition, offset in within.items()}


class ContinuousLog:
    """A log whose positions stay valid when a topic is made again or loses records.

    `histories(fresh)` returns each topic's history, and looks it up again if `fresh` is set.
    """

    def __init__(self, raw: Log, histories: Callable[[bool], Mapping[Topic, TopicHistory]]) -> None:
        self.raw, self._histories = raw, histories

    def numbering(self, topic: Topic) -> Numbering:
        """Return the topic's current numbering.

        Raises GapError if the topic was made again and no operator has accepted that.
        """
        identity = self.raw.identity(topic)
        for fresh in (False, True):
            if identity in (history := self._histories(fresh)[topic]).identities:
                return history.numbering(identity)
        raise GapError(f"the {topic} log was deleted and made again. {_REMEDY}")

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        """Append the messages, and return the position just past them.

        Events are taken even during a gap, and are read once the gap has been accepted.
        """
        return self._last_known(topic).ours(self.raw.append(topic, messages))

    def broadcast(self, topic: Topic, message: Message) -> Position:
        return self._last_known(topic).ours(self.raw.broadcast(topic, message))

    def start(self, topic: Topic) -> Position:
        return self.numbering(topic).ours(self.raw.start(topic))

    def end(self, topic: Topic) -> Position:
        return self.numbering(topic).ours(self.raw.end(topic))

    def position_at(self, topic: Topic, time: float) -> Position:
        return self.numbering(topic).ours(self.raw.position_at(topic, time))

    def checked_end(self, topic: Topic, position: Position) -> Position:
        """Return the topic's end, or raise GapError if the log has shrunk to before `position`.

        `position` is one that a view had reached before this call. That view would never read
        records that were appended to the shorter log.
        """
        if beyond(position, end := self.end(topic)):
            self._histories(True)
            self.past_gaps(topic, position, {}, end := self.end(topic))
        return end

    def reader(self, topic: Topic, *, lenient: bool = False) -> Reader:
        """Return a reader that raises GapError at lost records until an operator accepts the gap.

        A lenient reader skips them without that.
        """
        return _Reader(self, topic, lenient)

    def stall_detector(self, topic: Topic) -> StallDetector:
        """Return what ends a wait for the topic's records, and says what held them up."""
        return StallDetector(f"the {topic} log", cause=lambda: self.raw.held_back(topic))

    def scan(
        self, topic: Topic, position: Position, end: Position, progress: Progress = silent
    ) -> Iterator[Batch]:
        """Yield the records that remain between two positions, and perhaps a few more."""
        stall, total = self.stall_detector(topic), lag(position, end)
        with closing(self.reader(topic, lenient=True)) as reader:
            while stall.watch(lag(position, end)):
                batch = reader.read(position, 4_096, wait=0.5)
                position = batch.position
                progress(f"Reading {topic}", total - lag(position, end), total)
                yield batch

    def past_gaps(
        self, topic: Topic, position: Position, start: Position, end: Position
    ) -> Position:
        """Return the position, moved past any lost records that may be skipped.

        Those are losses that an operator has accepted, and compacted products. Any other loss
        raises GapError.
        """
        moved = dict(position)
        for partition, last in end.items():
            offset, first = position.get(partition, 0), start.get(partition, 0)
            if first <= offset <= last:
                continue
            accepted = first <= self._histories(True)[topic].lost_before.get(partition, 0)
            if offset > last or not (accepted or self._compacted(topic)):
                what = f"starts at offset {first:,}" if offset < first else f"ends at {last:,}"
                raise GapError(
                    f"partition {partition % PARTITIONS} of the {topic} log {what}, but a view "
                    f"needs offset {offset:,}: records have expired or were lost. {_REMEDY}"
                )
            moved[partition] = first
        return moved

    def _compacted(self, topic: Topic) -> bool:
        return topic == "products" and self.raw.tombstone_seconds() is not None

    def announce(self, group: str, position: Position) -> None:
        """Show outside tools how far a view has read the events, in the topic's raw offsets."""
        self.raw.announce(group, self._last_known("events").raw(position))

    def _last_known(self, topic: Topic) -> Numbering:
        history = self._histories(False)[topic]
        return history.numbering(history.identities[-1])


class _Reader:
    def __init__(self, log: ContinuousLog, topic: Topic, lenient: bool) -> None:
        self._log, self._lenient = log, lenient
        self._topic: Topic = topic
        self._raw = log.raw.reader(topic)
        self._numbering: Numbering | None = None
        self._check_again = 0.0

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        if time.monotonic() >= self._check_again:
            self._renumbered()
        assert self._numbering is not None
        numbering = self._numbering
        try:
            batch = self._raw.read(start := numbering.raw(position), limit, wait)
        except OutOfRangeError as error:
            return Batch([], position) if self._renumbered() else self._skip_gap(position, error)
        after, entries = {**position, **numbering.ours(batch.position)}, batch.entries
        # Checked after the read, so that no record of a new topic is ever taken for an old one.
        if after == position or self._renumbered():
            return Batch([], position)
        if numbering.first or numbering.cuts:
            entries = [
                Entry(*numbering.place(e.partition, e.offset), e.time, e.key, e.value)
                for e in entries
            ]
        return Batch(entries, after, missed=lag(position, after) - lag(start, batch.position))

    def _renumbered(self) -> bool:
        before, self._numbering = self._numbering, self._log.numbering(self._topic)
        self._check_again = time.monotonic() + _CHECK_SECONDS
        if before in (None, self._numbering):
            return False
        self._reconnect()
        return True

    def _reconnect(self) -> None:
        self._raw.close()
        self._raw = self._log.raw.reader(self._topic)

    def _skip_gap(self, position: Position, error: OutOfRangeError) -> Batch:
        start, end = self._log.start(self._topic), self._log.end(self._topic)
        if self._lenient:
            moved = furthest([position, {p: offset for p, offset in start.items() if offset}])
        else:
            moved = self._log.past_gaps(self._topic, position, start, end)
        if moved == position:  # A new leader may take a moment to learn where its log ends.
            self._reconnect()
            raise UnavailableError(str(error))
        return Batch([], moved, missed=lag(position, moved))

    def close(self) -> None:
        self._raw.close()
