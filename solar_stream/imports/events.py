"""`import-events`. Each file is a `source` that is named after its events, so it counts once."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from itertools import islice
from typing import NamedTuple

import xxhash

from solar_stream import event_writer, importing, upkeep
from solar_stream.catalog_writer import CatalogWriter
from solar_stream.formats.events import EventReader
from solar_stream.formats.layout import Layout, Sources
from solar_stream.home import Home
from solar_stream.importing import Imported, Spool
from solar_stream.imports.common import checking
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.progress import Progress
from solar_stream.records import Event, Product

_PREFIX = "file:"


class _Checked(NamedTuple):
    as_given: bytes
    """Before the catalog had a say, so that a change there does not make it a new event."""
    message: Message
    """It has a key only if it has a source of its own."""
    known: bool


class _File:
    """Its name is the count and the hash of its events. A file that has grown is known by the name
    that its first events had."""

    def __init__(self, counted: Mapping[str, int], salt: bytes) -> None:
        self._counted, self._hash = counted, xxhash.xxh3_128(salt)
        self._ends = {int(name.split(":")[1]) for name in counted}
        self.count = self.old = self.unknown = 0

    def take(self, events: Iterable[_Checked]) -> Iterator[Message]:
        for event in events:
            self._hash.update(event.as_given)
            self.count += 1
            self.unknown += not event.known
            if self.count in self._ends:
                self.old = max(self.old, self._counted.get(self.source, 0))
            yield event.message

    @property
    def source(self) -> str:
        return f"{_PREFIX}{self.count}:{self._hash.hexdigest()}"

    def new(self, spooled: Iterator[Message]) -> Iterator[Message]:
        source = self.source
        for seq, message in islice(enumerate(islice(spooled, self.count)), self.old, None):
            yield message if message.key else codec.with_source(message, source, seq)


def run(
    home: Home,
    writer: CatalogWriter,
    sources: Sources,
    layout: Layout | None,
    *,
    again: bool,
    skip_invalid: bool,
    dry_run: bool,
    progress: Progress,
) -> Imported:
    append, owners = event_writer.appender(home), event_writer.Owners(home)

    def check(event: Event) -> _Checked:
        message = given = codec.encode_event(event, leave_room=True)
        if (resolved := owners.resolved(event)) is not event:
            message = codec.encode_event(resolved, leave_room=True)
        keyed = message if event.source else Message(None, message.value)
        return _Checked(given.value or b"", keyed, owners.knows(event))

    _count_clicks(home, progress)
    counted, files = _counted(home), list[_File]()
    with closing(Spool(home)) as spool:
        with checking(sources, layout, skip_invalid, dry_run, progress) as reading:
            reader = EventReader(reading)
            for events in reader.by_file(check):
                files.append(file := _File(counted, os.urandom(16) if again else b""))
                spool.extend(file.take(events))
                counted[file.source] = file.count
        repeated = sum(file.old for file in files)
        if not dry_run:
            spooled = iter(spool)
            messages = (message for file in files for message in file.new(spooled))
            importing.write_all(messages, spool.count - repeated, append, progress)
            labels = (codec.encode_product(Product(str(n))) for n in range(reader.labels))
            writer.write(labels, merge=True, progress=progress)
            _count_clicks(home, progress)
    return Imported(
        records=spool.count,
        skipped=reading.skipped,
        mappings=reading.mappings,
        left_out=dict(reading.left_out),
        repeated=repeated,
        unknown=0 if reader.labels else sum(file.unknown for file in files),
    )


def _count_clicks(home: Home, progress: Progress) -> None:
    upkeep.follow(home, progress)
    home.clicks.catch_up(home.log, home.log.end("events"), progress)


def _counted(home: Home) -> dict[str, int]:
    """How many events of each file the click index has counted."""
    with home.clicks.db.read() as txn:
        sources = sorted(home.clicks.cursor(txn).sources.items(), key=lambda each: each[1])
    named = ((name.partition(":")[2], seq + 1) for name, seq in sources)
    return {n: count for n, count in named if n.startswith(_PREFIX) and n.split(":")[1].isdecimal()}
