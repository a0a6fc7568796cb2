"""The log as views read it: with positions that outlive a topic, and no gap passed in silence.

A topic that is made again starts at offset 0. So each *incarnation* has partition numbers of its
own, and a position in an old one can never be taken for a position in the new.
"""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any, Self

from solar_stream.errors import GapError, UnavailableError
from solar_stream.log.interface import (
    Batch,
    Log,
    Message,
    OutOfRangeError,
    Position,
    Reader,
    Topic,
    lag,
    position_from_json,
)
from solar_stream.progress import Progress, silent
from solar_stream.waiting import Patience

PARTITIONS = 2**20
"""Partition p of incarnation n is numbered n * PARTITIONS + p."""

_CHECK_SECONDS = 2.0
_REMEDY = "To go on without those records, run `solar-stream accept-gap`."


@dataclass(frozen=True)
class History:
    """A topic's incarnations, and the losses that an operator has accepted."""

    identities: Sequence[str]
    lost_before: Position = field(default_factory=dict)
    cuts: Sequence[Sequence[int]] = ()
    """A partition that lost its tail, its end afterwards, and its end before."""

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        return cls(stored["identities"], position_from_json(stored["lost_before"]), stored["cuts"])

    def resume(self, partition: int, offset: int, start: int, end: int) -> int | None:
        """Where a reader at this offset goes on, or None if that would hide a loss."""
        if offset < start:
            return start if start <= self.lost_before.get(partition, 0) else None
        if offset > end:
            ends = (to for p, to, was in reversed(self.cuts) if p == partition and offset <= was)
            return next(ends, None)
        return offset


class ContinuousLog:
    """`histories(fresh)` gives what is known, looking it up again if `fresh` is set."""

    def __init__(self, raw: Log, histories: Callable[[bool], Mapping[Topic, History]]) -> None:
        self.raw, self._histories = raw, histories

    def first_partition(self, topic: Topic) -> int:
        """The number of partition 0 in the topic as it is now."""
        identity = self.raw.identity(topic)
        for fresh in (False, True):
            if identity in (known := self._histories(fresh)[topic].identities):
                return known.index(identity) * PARTITIONS
        raise GapError(f"the {topic} log was deleted and made again. {_REMEDY}")

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        """Events are taken even during a gap, and read once it has been accepted."""
        return _shifted(self.raw.append(topic, messages), self._last_known(topic))

    def start(self, topic: Topic) -> Position:
        return _shifted(self.raw.start(topic), self.first_partition(topic))

    def end(self, topic: Topic) -> Position:
        return _shifted(self.raw.end(topic), self.first_partition(topic))

    def position_at(self, topic: Topic, time: float) -> Position:
        return _shifted(self.raw.position_at(topic, time), self.first_partition(topic))

    def reader(self, topic: Topic, *, lenient: bool = False) -> Reader:
        """A lenient one needs no operator's leave to pass over records that are gone."""
        return _Reader(self, topic, lenient)

    def scan(
        self, topic: Topic, position: Position, end: Position, progress: Progress = silent
    ) -> Iterator[Batch]:
        """What is left of the records between two positions, and perhaps a few more."""
        patience, total = Patience(f"the {topic} log"), lag(position, end)
        with closing(self.reader(topic, lenient=True)) as reader:
            while patience.watch(lag(position, end)):
                batch = reader.read(position, 4_096, wait=0.5)
                position = batch.position
                progress(f"Reading {topic}", total - lag(position, end), total)
                yield batch

    def bridged(self, topic: Topic, position: Position, start: Position, end: Position) -> Position:
        """The position, moved over any loss that has been accepted. Another raises GapError."""
        moved = dict(position)
        for partition, last in end.items():
            offset, first = position.get(partition, 0), start.get(partition, 0)
            if first <= offset <= last:
                continue
            resume = self._histories(True)[topic].resume(partition, offset, first, last)
            if resume is None and offset < first and self._compacted(topic):
                resume = first
            if resume is None:
                what = f"starts at offset {first:,}" if offset < first else f"ends at {last:,}"
                raise GapError(
                    f"partition {partition % PARTITIONS} of the {topic} log {what}, but a view "
                    f"needs offset {offset:,}: records have expired or were lost. {_REMEDY}"
                )
            moved[partition] = resume
        return moved

    def _compacted(self, topic: Topic) -> bool:
        return topic == "products" and self.raw.tombstone_seconds() is not None

    def announce(self, group: str, position: Position) -> None:
        self.raw.announce(group, _within(position, self._last_known("events")))

    def _last_known(self, topic: Topic) -> int:
        return (len(self._histories(False)[topic].identities) - 1) * PARTITIONS


def _shifted(position: Position, first: int) -> Position:
    return {first + partition: offset for partition, offset in position.items()}


def _within(position: Position, first: int) -> Position:
    return {p - first: offset for p, offset in position.items() if 0 <= p - first < PARTITIONS}


class _Reader:
    def __init__(self, log: ContinuousLog, topic: Topic, lenient: bool) -> None:
        self._log, self._lenient = log, lenient
        self._topic: Topic = topic
        self._raw = log.raw.reader(topic)
        self._first: int | None = None
        self._check_again = 0.0

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        if self._first is None or time.monotonic() >= self._check_again:
            self._moved()
        first = self._first or 0
        try:
            batch = self._raw.read(within := _within(position, first), limit, wait)
        except OutOfRangeError as error:
            return Batch([], position) if self._moved() else self._bridge(position, error)
        # Checked after the read, so that no record of a new topic is ever taken for an old one.
        if batch.position == within or self._moved():
            return Batch([], position)
        if not first:
            return Batch(batch.entries, {**position, **batch.position})
        entries = [entry._replace(partition=first + entry.partition) for entry in batch.entries]
        return Batch(entries, {**position, **_shifted(batch.position, first)})

    def _moved(self) -> bool:
        """Whether the topic is another incarnation than before."""
        before, self._first = self._first, self._log.first_partition(self._topic)
        self._check_again = time.monotonic() + _CHECK_SECONDS
        if before in (None, self._first):
            return False
        self._raw.close()
        self._raw = self._log.raw.reader(self._topic)
        return True

    def _bridge(self, position: Position, error: OutOfRangeError) -> Batch:
        start, end = self._log.start(self._topic), self._log.end(self._topic)
        if self._lenient:
            clamped = {p: min(max(position.get(p, 0), start.get(p, 0)), end[p]) for p in end}
            moved: Position = {
                **position,
                **{p: o for p, o in clamped.items() if o or p in position},
            }
        else:
            moved = self._log.bridged(self._topic, position, start, end)
        if moved == position:  # A new leader may take a moment to learn where its log ends.
            self._raw.close()
            self._raw = self._log.raw.reader(self._topic)
            raise UnavailableError(str(error))
        return Batch([], moved, missed=lag(position, moved))

    def close(self) -> None:
        self._raw.close()
