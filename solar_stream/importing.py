"""Bulk writes to the log that check everything before they write anything."""

import logging
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import msgpack

from solar_stream.errors import InputError, UnavailableError
from solar_stream.home import Home
from solar_stream.log.interface import Message
from solar_stream.progress import Progress

_logger = logging.getLogger(__name__)

_BATCH_BYTES = 4 * 2**20
_WARNINGS = 20


@dataclass(frozen=True)
class Imported:
    records: int
    skipped: int


class Skipper:
    """Decides what a bad line does to an import, and counts those that are passed over."""

    def __init__(self, skip_invalid: bool) -> None:
        self._skip_invalid = skip_invalid
        self.skipped = 0

    def __call__(self, error: InputError) -> None:
        if not self._skip_invalid:
            raise InputError(f"{error} Nothing was imported; fix it, or pass --skip-invalid.")
        self.skipped += 1
        if self.skipped <= _WARNINGS:
            _logger.warning("Skipped %s", error)


def in_batches(
    home: Home,
    messages: Iterable[Message],
    write: Callable[[list[Message]], object],
    progress: Progress,
) -> int:
    """Spool the messages first, so that a bad one anywhere stops them all, in bounded memory."""
    total, done, pack = 0, 0, msgpack.Packer().pack
    with tempfile.SpooledTemporaryFile(_BATCH_BYTES, dir=str(home.path)) as spool:
        for message in messages:
            spool.write(pack(message))
            total += 1
        spool.seek(0)
        for batch in _batches(msgpack.Unpacker(spool)):
            try:
                write(batch)
            except UnavailableError as error:
                if not done:
                    raise
                raise UnavailableError(f"{error} ({done:,} of {total:,} were written)") from error
            done += len(batch)
            progress("Writing", done, total)
    return total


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
