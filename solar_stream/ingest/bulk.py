"""Bulk writes to the log that check everything before they write anything."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field

import msgpack

from solar_stream.errors import UnavailableError
from solar_stream.log.interface import Message
from solar_stream.node import Node
from solar_stream.util.progress import Progress

_BATCH_BYTES = 8 * 2**20


@dataclass(frozen=True, kw_only=True)
class Imported:
    """What an import did, or with `dry_run` would do."""

    records: int
    skipped: int
    """How many bad rows were passed over."""
    mappings: Sequence[str]
    """For each file, its format and which column was taken for what."""
    left_out: Mapping[str, int] = field(default_factory=dict)
    """Valid rows that gave no record, by what they are, such as drafts or impressions."""
    repeated: int = 0
    """How many records were products whose id came earlier too, or events imported before."""
    unknown: int = 0
    """How many events name no product in the catalog."""
    removed: int = 0
    """How many products were removed because the files no longer have them."""


class Spool:
    """Holds checked messages in a temporary file, so that none is written until all have passed."""

    def __init__(self, node: Node) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BATCH_BYTES, dir=str(node.path))  # noqa: SIM115
        self.count = 0

    def extend(self, messages: Iterable[Message]) -> None:
        pack = msgpack.Packer().pack
        for batch in _batches(messages):
            self._file.write(b"".join(map(pack, batch)))
            self.count += len(batch)

    def __iter__(self) -> Iterator[Message]:
        self._file.seek(0)
        return map(Message._make, msgpack.Unpacker(self._file))

    def close(self) -> None:
        self._file.close()


def in_batches(
    node: Node,
    messages: Iterable[Message],
    write: Callable[[list[Message]], object],
    progress: Progress,
) -> int:
    """Spool all the messages, then write them in batches, and return how many there were."""
    with closing(Spool(node)) as spool:
        spool.extend(messages)
        write_all(spool, spool.count, write, progress)
    return spool.count


def write_all(
    messages: Iterable[Message],
    total: int,
    write: Callable[[list[Message]], object],
    progress: Progress,
) -> None:
    """Write the messages in batches.

    After an outage part way, the error says how many were written.
    """
    done = 0
    for batch in _batches(messages):
        try:
            write(batch)
        except UnavailableError as error:
            if not done:
                raise
            raise UnavailableError(f"{error} ({done:,} of {total:,} were written)") from error
        done += len(batch)
        progress("Writing", done, total)


def _batches(messages: Iterable[Message]) -> Iterator[list[Message]]:
    batch, size = [], 0
    for message in messages:
        batch.append(message)
        size += 100 + len(message.value or b"")
        if size >= _BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
