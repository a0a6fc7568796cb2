"""The log in LMDB, for one machine with no services. Each topic has one partition."""

import struct
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path

import msgpack

from solar_stream.database import Database, Transaction
from solar_stream.errors import StoreError
from solar_stream.log.interface import Batch, Entry, Message, Position, Topic

_FORMAT = 1
_OFFSET = struct.Struct(">Q")
_BATCH_BYTES = 32 * 2**20
_POLL_SECONDS = 0.05


class EmbeddedLog:
    """A table for each topic maps offset to [append time, key, value]."""

    def __init__(self, folder: Path) -> None:
        self._db = Database.open(folder, ("products", "events"), _FORMAT)

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        with self._db.write() as txn:
            start, now, pack = _end(self._db, txn, topic), time.time(), msgpack.Packer().pack
            rows = [
                (_OFFSET.pack(offset), pack((now, *message)))
                for offset, message in enumerate(messages, start)
            ]
            txn.cursor(self._db.tables[topic]).putmulti(rows, append=True)
            self._db.put(txn, f"{topic} end", start + len(rows))
        return {0: start + len(rows)}

    def end(self, topic: Topic) -> Position:
        with self._db.read() as txn:
            return {0: _end(self._db, txn, topic)}

    def reader(self, topic: Topic) -> "_Reader":
        return _Reader(self._db, topic)

    def announce(self, group: str, position: Position) -> None:
        """No outside tool reads this log; `status` shows the lag."""

    def close(self) -> None:
        self._db.close()


def _end(db: Database, txn: Transaction, topic: Topic) -> int:
    return int(db.get(txn, f"{topic} end", 0))


class _Reader:
    def __init__(self, db: Database, topic: Topic) -> None:
        self._db = db
        self._topic: Topic = topic

    def read(self, position: Position, limit: int, wait: float) -> Batch:
        deadline = time.monotonic() + wait
        while not (entries := self._entries(position.get(0, 0), limit)):
            left = deadline - time.monotonic()
            if left <= 0:
                return Batch([], position)
            time.sleep(min(left, _POLL_SECONDS))
        return Batch(entries, {0: entries[-1].offset + 1})

    def _entries(self, start: int, limit: int) -> list[Entry]:
        with self._db.read() as txn:
            cursor = txn.cursor(self._db.tables[self._topic])
            if cursor.set_range(_OFFSET.pack(start)):
                entries, size = [], 0
                for key, value in islice(cursor, limit):
                    entries.append(Entry(0, int.from_bytes(key), *msgpack.unpackb(value)))
                    if (size := size + len(value)) >= _BATCH_BYTES:
                        break
                return entries
            if start > (end := _end(self._db, txn, self._topic)):
                raise StoreError(
                    f"the {self._topic} log ends at offset {end:,}, but a view has read to "
                    f"{start:,}. Restore {self._db.path}."
                )
            return []

    def close(self) -> None:
        """The log owns the database."""
