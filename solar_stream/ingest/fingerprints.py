"""Recognises files of events that were imported before.

Each file becomes a `source` whose name is derived from its events, and the click counts remember
how many events each source has had.
"""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack
import xxhash

from solar_stream.node import Node
from solar_stream.records import Event, parse_query, query_record

_NAME = re.compile(r"file:(\d{1,18}):[0-9a-f]{16}:((?:[0-9a-f]{8})*)")
_MARKS = 4
_LEAST_START = 10  # Without times, fewer events than this can begin two files by chance.


def counted(node: Node) -> dict[str, int]:
    """Return how many events of each imported file the click counts have read, by source name."""
    with node.clicks.db.read() as txn:
        sources = sorted(node.clicks.cursor(txn).sources.items(), key=lambda each: each[1])
    named = ((name.partition(":")[2], seq + 1) for name, seq in sources)
    return {name: count for name, count in named if _NAME.fullmatch(name)}


class Earlier(NamedTuple):
    """The start of a file, which was imported with no pages or users."""

    events: int
    linked_until: float | None
    """The time of the last click in it that now has a page. It is infinite if one has no time."""


class _Name:
    """The source name of a run of events: their count, their hash, and their lowest marks.

    A file that has grown is recognised by the name that its first events had.
    """

    def __init__(self, known: Mapping[str, int], ends: set[int], salt: bytes) -> None:
        self._known, self._ends, self._hash = known, ends, xxhash.xxh3_64(salt)
        self._lowest: list[str] = []
        self.count = 0

    def add(self, packed: bytes, mark: str | None) -> None:
        self._hash.update(packed)
        self.count += 1
        if mark and (len(self._lowest) < _MARKS or mark < self._lowest[-1]):
            self._lowest = sorted({mark, *self._lowest})[:_MARKS]

    def __str__(self) -> str:
        return f"file:{self.count}:{self._hash.hexdigest()}:{''.join(self._lowest)}"

    def old(self, *, whole: bool = False) -> int:
        """Return how many events were counted under the name that it has now."""
        if whole or (self.count in self._ends and (self._lowest or self.count >= _LEAST_START)):
            return self._known.get(str(self), 0)
        return 0


class Fingerprint:
    """Fingerprints one file's events, to find how many of them were imported before.

    A *mark* is the hash of one event that has a time. A file that was edited still has most of its
    lowest marks, as in MinHash. Format 1 made other events of the same rows, so the name that it
    gave the file is worked out too.
    """

    def __init__(self, known: Mapping[str, int], salt: bytes = b"") -> None:
        parts = [found for name in known if (found := _NAME.fullmatch(name))]
        ends = {int(found[1]) for found in parts}
        self._name, self._earlier = _Name(known, ends, salt), _Name(known, ends, salt)
        self._longest, self._counts = max(ends, default=-1), set(known.values())
        self._marks = [set(re.findall(".{8}", found[2])) for found in parts]
        self._sought, self._met = set[str]().union(*self._marks), set[str]()
        self._pack, self._old, self._old_earlier = msgpack.Packer().pack, 0, 0
        self._linked_until: float | None = None
        self._reached = {0: Earlier(0, None)}
        """Where the file stood after each number of format 1's events that some source has."""
        self._last_without_query = self.last_click = 0
        """The count at the last event that names a product."""

    @property
    def needs_format_1(self) -> bool:
        """Whether the file could still be one that format 1 imported, or have grown from one."""
        return self._earlier.count <= self._longest

    def add(self, event: Event, packed: bytes, in_format_1: dict[str, Any] | None) -> None:
        """Add an event as the file gave it, so that a changed catalog does not make it new."""
        mark = None
        if event.time is not None:
            own = () if event.query and event.products else (event.search_id,)
            mark = _mark(event.query, event.products, event.time, *own)
            if mark in self._sought:
                self._met.add(mark)
        if event.search_id and not event.products:  # A file may end part way through a page.
            packed = self._pack((query_record(event.query), event.time, event.search_id))
        self._name.add(packed, mark)
        self._old = max(self._old, self._name.old())
        if event.products:
            self.last_click = self.count
        if not event.query:
            self._last_without_query = self.count
        if in_format_1:
            self._add_earlier(event, in_format_1, mark)

    def _add_earlier(self, event: Event, record: dict[str, Any], mark: str | None) -> None:
        if mark and record["query"] != event.query:
            mark = _mark(parse_query(record["query"]), event.products, event.time)
        self._earlier.add(self._pack(record), mark)
        if event.search_id:
            time = math.inf if event.time is None else event.time
            self._linked_until = max(self._linked_until or 0, time)
        if self._earlier.count in self._counts:
            self._reached[self._earlier.count] = Earlier(self.count, self._linked_until)
        self._old_earlier = max(self._old_earlier, self._earlier.old())

    @property
    def count(self) -> int:
        return self._name.count

    @property
    def source(self) -> str:
        return str(self._name)

    def earlier(self) -> Earlier:
        """Return how much of the file was imported as format 1's events."""
        whole = self._earlier.old(whole=True)
        reached = self._reached[max(self._old_earlier, whole)]
        # Rows after the last click gave format 1 nothing, but were most likely there, unless they
        # refer to tracked searches.
        if 0 < whole == self._earlier.count and self._last_without_query <= reached.events:
            return reached._replace(events=self.count)
        return reached

    def old(self) -> int:
        """Return how many of the first events were imported before.

        Ask before the file's own name is added to those that are known.
        """
        return max(self._old, self._name.old(whole=True), self.earlier().events)

    def overlaps(self) -> bool:
        """Return whether it repeats most of an earlier file, other than by starting with it."""
        mostly_met = (4 * len(self._met & each) >= 3 * len(each) > 0 for each in self._marks)
        return not self.old() and any(mostly_met)


def _mark(*parts: object) -> str:
    return xxhash.xxh32_hexdigest(repr(parts).encode())
