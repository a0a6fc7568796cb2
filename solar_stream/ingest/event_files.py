"""Imports events from files, for `import-events`. A file that is imported twice counts once."""

import logging
import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from typing import Any, NamedTuple

from solar_stream.errors import InputError
from solar_stream.formats.events import EventReader
from solar_stream.ingest import bulk, event_writer, fingerprints
from solar_stream.ingest.bulk import Imported, Spool
from solar_stream.ingest.catalog_writer import CatalogWriter
from solar_stream.ingest.files import FileImport, summary
from solar_stream.ingest.fingerprints import Fingerprint
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.node import Node, sync
from solar_stream.records import Event, Product

_logger = logging.getLogger(__name__)


class _Checked(NamedTuple):
    given: Event
    packed: bytes
    """The event as given, before SKUs were resolved."""
    in_format_1: dict[str, Any] | None
    message: Message
    """The message to write. It has a key only if the event has a source of its own."""
    known: bool


class _File:
    """One file's events in the spool, and how many of them were imported before."""

    def __init__(self, counted: Mapping[str, int], salt: bytes) -> None:
        self.fingerprint = Fingerprint(counted, salt)
        self.old = self.unknown = 0
        self.earlier = fingerprints.Earlier(0, None)

    def take(self, events: Iterable[_Checked]) -> Iterator[Message]:
        """Yield the events' messages, adding each event to the fingerprint."""
        for event in events:
            self.fingerprint.add(event.given, event.packed, event.in_format_1)
            self.unknown += not event.known
            yield event.message
        self.old, self.earlier = self.fingerprint.old(), self.fingerprint.earlier()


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
        earlier = reader.in_format_1(event) if files[-1].fingerprint.needs_format_1 else None
        known = not event.products or lookup.knows(resolved)
        return _Checked(event, given.value or b"", earlier, keyed, known)

    def salt() -> bytes:
        return os.urandom(16) if again else b""

    sync.count_clicks(node, job.progress)
    counted, files = fingerprints.counted(node), list[_File]()
    with closing(Spool(node)) as spool:
        with job.reading() as reading:
            reader = EventReader(reading, node.cluster.secret, salt())
            for events in reader.by_file(check):
                files.append(file := _File(counted, salt()))
                spool.extend(file.take(events))
                if file.fingerprint.overlaps() and not again:
                    raise InputError(
                        f"{reading.mappings[-1].partition(': ')[0]} has most of the events of a "
                        "file that was imported before, and they would count twice. Import only "
                        "the others, or pass --again."
                    )
                counted[file.fingerprint.source] = file.fingerprint.count
        if spool.count and not any(file.fingerprint.last_click for file in files):
            _logger.warning(
                "The files have pages and no clicks, so all that was shown counts as passed over. "
                "Import pages together with their clicks, or name the clicked products with "
                "--column product=NAME"
            )
        new = spool.count - sum(file.old for file in files)
        if (pages_after := _pages_after(files)) is not None:
            new = sum(1 for _ in _new(files, spool, pages_after))
        if not job.dry_run:
            bulk.write_all(_new(files, spool, pages_after), new, append, job.progress)
            labels = (codec.encode_product(Product(str(n))) for n in range(reader.labels))
            writer.write(labels, merge=True, progress=job.progress)
            sync.count_clicks(node, job.progress)
    unknown = 0 if reader.labels else sum(file.unknown for file in files)
    return summary(reading, records=spool.count, repeated=spool.count - new, unknown=unknown)


def _pages_after(files: Sequence[_File]) -> float | None:
    """Return the time up to which pages count as imported before, or None if none do.

    Format 1 imported clicks without their pages, which may be in another file. To add those pages
    now would say that the products were shown and that nobody chose them.
    """
    times = [time for file in files if (time := file.earlier.linked_until) is not None]
    has_more = any(file.fingerprint.last_click > file.earlier.events for file in files)
    return None if not times else max(times) if has_more else math.inf


def _new(files: Sequence[_File], spool: Spool, pages_after: float | None) -> Iterator[Message]:
    """Yield the spooled messages that were not imported before, each with a source and a seq."""
    spooled = iter(spool)
    for file in files:
        source, count = file.fingerprint.source, file.fingerprint.count
        for seq, message in islice(enumerate(islice(spooled, count)), file.old, None):
            if pages_after is not None:
                record = codec.unpack_event(message.value)
                if not record["products"] and record.get("time", 0) <= pages_after:
                    continue
            yield message if message.key else codec.with_source(message, source, seq)
