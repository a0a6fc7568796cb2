"""Bulk writes to the log that check everything before they write anything."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgpack

from solar_stream.errors import InputError, UnavailableError
from solar_stream.formats.jsonl import read_records
from solar_stream.formats.lines import Source
from solar_stream.home import Home
from solar_stream.log.interface import Message, Position, Topic
from solar_stream.progress import Progress

_logger = logging.getLogger(__name__)

_BATCH_BYTES = 2 * 2**20
_WARNINGS = 20


@dataclass(frozen=True)
class Imported:
    records: int
    skipped: int


def import_file(
    home: Home,
    topic: Topic,
    source: Source,
    encode: Callable[[Any], Message],
    skip_invalid: bool,
    progress: Progress,
) -> tuple[Imported, Position]:
    skipped = 0

    def on_invalid(error: InputError) -> None:
        nonlocal skipped
        if not skip_invalid:
            raise InputError(f"{error} Nothing was imported; fix it, or pass --skip-invalid.")
        skipped += 1
        if skipped <= _WARNINGS:
            _logger.warning("Skipped %s", error)

    messages = read_records(source, encode, on_invalid, progress)
    count, position = append_all(home, topic, messages, progress)
    return Imported(count, skipped), position


def append_all(
    home: Home, topic: Topic, messages: Iterable[Message], progress: Progress
) -> tuple[int, Position]:
    """Spool the messages first, so that a bad one anywhere stops them all, in bounded memory."""
    position: dict[int, int] = {}
    total = done = 0
    with tempfile.SpooledTemporaryFile(_BATCH_BYTES, dir=str(home.path)) as spool:
        for message in messages:
            spool.write(msgpack.packb(message))
            total += 1
        spool.seek(0)
        for batch in _batches(msgpack.Unpacker(spool)):
            try:
                position |= home.log.append(topic, batch)
            except UnavailableError as error:
                if not done:
                    raise
                raise UnavailableError(f"{error} ({done:,} of {total:,} were written)") from error
            done += len(batch)
            progress("Writing to the log", done, total)
    return total, position


def _batches(rows: Iterable[Any]) -> Iterator[list[Message]]:
    batch, size = [], 0
    for key, value in rows:
        batch.append(Message(key, value))
        size += 100 + len(value or b"")
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
