"""The ranges of events that were rolled back, and how they are stored."""

import base64
import zlib
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import msgpack

from solar_stream.log.interface import Entry, Position, lag, position_from_json

STORED_RANGES = "spells"
"""The stored key of the rolled-back ranges."""

Place = tuple[int, int]


class Selection(NamedTuple):
    """The events of a range that were picked out by user, query or product.

    It lists their offsets, and not what they were picked by. So every view undoes the same events,
    though a click and its page may lie in different partitions, and no user is named for ever.
    """

    dropped: Mapping[int, str]
    """For each partition, the packed offsets of the events that are skipped."""
    changed: Mapping[int, str]
    """The same, for the events that go on counting without their choice of the `product`."""
    product: str | None


class RolledBackRange(NamedTuple):
    """The events between two positions, or a selection of them, which were rolled back."""

    start: Position
    end: Position
    selection: Selection | None = None

    @classmethod
    def selecting(
        cls, dropped: Sequence[Place], changed: Sequence[Place], product: str | None
    ) -> "RolledBackRange":
        """Return the narrowest range that undoes the events at these partitions and offsets."""
        every = _by_partition([*dropped, *changed])
        start = {partition: offsets[0] for partition, offsets in every.items()}
        end = {partition: offsets[-1] + 1 for partition, offsets in every.items()}
        return cls(start, end, Selection(_packed(dropped), _packed(changed), product))

    def covers(self, entry: Entry) -> bool:
        """Return whether views skip the entry."""
        within = self._spans(entry)
        return within and (self.selection is None or _lists(self.selection.dropped, entry))

    def taken_from(self, entry: Entry) -> str | None:
        """Return the product that is to be taken out of the entry's event, if there is one."""
        if self.selection and self._spans(entry) and _lists(self.selection.changed, entry):
            return self.selection.product
        return None

    def _spans(self, entry: Entry) -> bool:
        return entry.is_before(self.end) and not entry.is_before(self.start)

    def begun_by(self, position: Position) -> bool:
        """Return whether a view at this position has passed any event in the range."""
        return any(
            min(position.get(partition, 0), end) > self.start.get(partition, 0)
            for partition, end in self.end.items()
        )

    def skipped(self, partition: int) -> list[tuple[int, int]]:
        """Return the start and the end of each run of offsets that views skip in a partition."""
        if self.selection is None:
            return [(self.start.get(partition, 0), self.end.get(partition, 0))]
        runs: list[tuple[int, int]] = []
        for offset in _offsets(self.selection.dropped.get(partition)):
            runs.append((runs.pop()[0] if runs and runs[-1][1] == offset else offset, offset + 1))
        return runs

    @property
    def records(self) -> int:
        """How many records of the log it undoes, wholly or in part."""
        if self.selection is None:
            return lag(self.start, self.end)
        lists = (*self.selection.dropped.values(), *self.selection.changed.values())
        return sum(len(_offsets(packed)) for packed in lists)


def ranges_to_json(ranges: Iterable[RolledBackRange]) -> list[Sequence[Any]]:
    return [each if each.selection else each[:2] for each in ranges]


def ranges_from_json(stored: Sequence[Any]) -> tuple[RolledBackRange, ...]:
    def selection(dropped: Any, changed: Any, product: str | None) -> Selection:
        dropped, changed = ({int(p): each[p] for p in each} for each in (dropped, changed))
        return Selection(dropped, changed, product)

    return tuple(
        RolledBackRange(
            position_from_json(start), position_from_json(end), *(selection(*s) for s in rest)
        )
        for start, end, *rest in stored
    )


def _by_partition(places: Iterable[Place]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    for partition, offset in sorted(places):
        found.setdefault(partition, []).append(offset)
    return found


def _packed(places: Iterable[Place]) -> dict[int, str]:
    """Pack each partition's offsets as compressed gaps, which take a byte or two each."""

    def pack(offsets: list[int]) -> str:
        gaps = [after - before for before, after in pairwise([0, *offsets])]
        return base64.b64encode(zlib.compress(msgpack.packb(gaps))).decode()

    return {partition: pack(offsets) for partition, offsets in _by_partition(places).items()}


@lru_cache(maxsize=256)
def _offsets(packed: str | None) -> Sequence[int]:
    gaps = msgpack.unpackb(zlib.decompress(base64.b64decode(packed))) if packed else ()
    return array("q", accumulate(gaps))


def _lists(packed: Mapping[int, str], entry: Entry) -> bool:
    offsets = _offsets(packed.get(entry.partition))
    return (at := bisect_left(offsets, entry.offset)) < len(offsets) and offsets[at] == entry.offset
