"""Imports events from files, for `import-events`.

Each file becomes a `source` whose name is derived from its events, so a file that is imported twice
counts once.
"""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import xxhash

from solar_stream.errors import InputError
from solar_stream.formats.events import EventReader
from solar_stream.ingest import bulk, event_writer
from solar_stream.ingest.bulk import Imported, Spool
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.ingest.files import FileImport, summary
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.node import Node, sync
from solar_stream.records import Event, Product

_NAME = re.compile(r"file:(\d{1,18}):[0-9a-f]{16}:((?:[0-9a-f]{8})*)")
_MARKS = 4
_LEAST_START = 10  # Without times, fewer events than this can begin two files by chance.


class _Checked(NamedTuple):
    given: Event
    packed: bytes
    """The event as given, before SKUs were resolved, so a catalog change does not make it new."""
    message: Message
    """The message to write. It has a key only if the event has a source of its own."""
    known: bool


class _File:
    """Fingerprints one file's events, to find how many of them were imported before.

    Its source name holds the count and the hash of its events, and the lowest hashes of single
    ones. A file that has grown is recognised by the name that its first events had. One that was
    edited still has most of those lowest hashes, as in MinHash.
    """

    def __init__(self, counted: Mapping[str, int], salt: bytes) -> None:
        self._counted, self._hash = counted, xxhash.xxh3_64(salt)
        parts = [found for name in counted if (found := _NAME.fullmatch(name))]
        self._ends = {int(found[1]) for found in parts}
        self._marks = [set(re.findall(".{8}", found[2])) for found in parts]
        self._sought, self._met = set[str]().union(*self._marks), set[str]()
        self._lowest: list[str] = []
        self.count = self.old = self.unknown = 0

    def take(self, events: Iterable[_Checked]) -> Iterator[Message]:
        """Yield the events' messages, adding each event to the fingerprint."""
        for event in events:
            self._hash.update(event.packed)
            self.count += 1
            self.unknown += not event.known
            if event.given.time is not None:
                self._mark(event.given)
            if self.count in self._ends and (self._lowest or self.count >= _LEAST_START):
                self.old = max(self.old, self._counted.get(self.source, 0))
            yield event.message
        self.old = max(self.old, self._counted.get(self.source, 0))

    def _mark(self, event: Event) -> None:
        mark = xxhash.xxh32_hexdigest(repr((event.query, event.products, event.time)).encode())
        if mark in self._sought:
            self._met.add(mark)
        if len(self._lowest) < _MARKS or mark < self._lowest[-1]:
            self._lowest = sorted({mark, *self._lowest})[:_MARKS]

    @property
    def source(self) -> str:
        return f"file:{self.count}:{self._hash.hexdigest()}:{''.join(self._lowest)}"

    def overlaps(self) -> bool:
        """Return whether it repeats most of an earlier file, other than by starting with it."""
        mostly_met = (4 * len(self._met & each) >= 3 * len(each) > 0 for each in self._marks)
        return not self.old and any(mostly_met)

    def new(self, spooled: Iterator[Message]) -> Iterator[Message]:
        """Take this file's messages from the spool, and yield those not imported before."""
        source = self.source
        for seq, message in islice(enumerate(islice(spooled, self.count)), self.old, None):
            yield message if message.key else codec.with_source(message, source, seq)


def run(node: Node, writer: CatalogWriter, job: FileImport, again: bool) -> Imported:
    """Check every event in the files, and then write the new ones unless it is a dry run.

    With `again`, events that were imported before count a second time.
    """
    append, lookup = event_writer.appender(node), event_writer.ProductLookup(node)

    def check(event: Event) -> _Checked:
        message = given = codec.encode_event(event, leave_room=True)
        if (resolved := lookup.resolved(event, skus=reader.skus)) is not event:
            message = codec.encode_event(resolved, leave_room=True)
        keyed = message if event.source else Message(None, message.value)
        return _Checked(event, given.value or b"", keyed, lookup.knows(resolved))

    sync.count_clicks(node, job.progress)
    counted, files = _counted(node), list[_File]()
    with closing(Spool(node)) as spool:
        with job.reading() as reading:
            reader = EventReader(reading)
            for events in reader.by_file(check):
                files.append(file := _File(counted, os.urandom(16) if again else b""))
                spool.extend(file.take(events))
                counted[file.source] = file.count
                if file.overlaps() and not again:
                    raise InputError(
                        f"{reading.mappings[-1].partition(': ')[0]} has most of the events of a "
                        "file that was imported before, and they would count twice. Import only "
                        "the others, or pass --again."
                    )
        repeated = sum(file.old for file in files)
        if not job.dry_run:
            spooled = iter(spool)
            messages = (message for file in files for message in file.new(spooled))
            bulk.write_all(messages, spool.count - repeated, append, job.progress)
            labels = (codec.encode_product(Product(str(n))) for n in range(reader.labels))
            writer.write(labels, merge=True, progress=job.progress)
            sync.count_clicks(node, job.progress)
    unknown = 0 if reader.labels else sum(file.unknown for file in files)
    return summary(reading, records=spool.count, repeated=repeated, unknown=unknown)


def _counted(node: Node) -> dict[str, int]:
    """Return how many events of each imported file the click counts have read, by source name."""
    with node.clicks.db.read() as txn:
        sources = sorted(node.clicks.cursor(txn).sources.items(), key=lambda each: each[1])
    named = ((name.partition(":")[2], seq + 1) for name, seq in sources)
    return {name: count for name, count in named if _NAME.fullmatch(name)}
