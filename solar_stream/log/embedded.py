"""The log in LMDB, for one machine with no services. Each topic has one partition."""

import os
import time
from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import islice
from pathlib import Path

import msgpack

from solar_stream.log import compaction
from solar_stream.log.interface import Batch, Entry, Message, OutOfRangeError, Position, Topic
from solar_stream.util.database import Database, Transaction

_FORMAT = 2
_BATCH_BYTES = 32 * 2**20
_POLL_SECONDS = 0.05
_CHANGED_AT_ONCE = 20_000
_SLACK = 1_000


class EmbeddedLog:
    """The `Log` in LMDB. Each topic is a table that maps offset to [append time, key, value]."""

    def __init__(self, folder: Path) -> None:
        self._db = Database.open(folder, ("products", "events", compaction.TABLE), _FORMAT)
        try:
            with self._db.write() as txn:
                if self._db.get(txn, "identity") is None:
                    self._db.put(txn, "identity", os.urandom(16).hex())
                self._identity: str = self._db.get(txn, "identity")
        except BaseException:
            self._db.close()
            raise

    def append(self, topic: Topic, messages: Sequence[Message]) -> Position:
        with self._db.write() as txn:
            start, now, pack = _end(self._db, txn, topic), time.time(), msgpack.Packer().pack
            rows = [
                (offset.to_bytes(8), pack((now, *message)))
                for offset, message in enumerate(messages, start)
            ]
            txn.cursor(self._db.tables[topic]).putmulti(rows, append=True)
            self._db.put(txn, f"{topic} end", start + len(rows))
        return {0: start + len(rows)}

    def broadcast(self, topic: Topic, message: Message) -> Position:
        return self.append(topic, [message])

    def end(self, topic: Topic) -> Position:
        with self._db.read() as txn:
            return {0: _end(self._db, txn, topic)}

    def start(self, topic: Topic) -> Position:
        with self._db.read() as txn:
            return {0: _start(self._db, txn, topic)}

    def position_at(self, topic: Topic, time: float) -> Position:
        with self._db.read() as txn:
            cursor = txn.cursor(self._db.tables[topic])

            def time_of(offset: int) -> float:
                cursor.set_range(offset.to_bytes(8))  # Compaction leaves holes.
                return float(msgpack.unpackb(cursor.value())[0])

            offsets = range(_end(self._db, txn, topic))
            return {0: bisect_left(offsets, time, _start(self._db, txn, topic), key=time_of)}

    def held_back(self, topic: Topic) -> str:
        return ""

    def identity(self, topic: Topic) -> str:
        return self._identity

    def tombstone_seconds(self) -> None:
        """Return None, because its tombstones never expire."""

    def compact(self, ids: int, appended: int) -> None:
        """Keep the products topic within about three records for each of this many ids.

        Call it after each append. It does work in proportion, and none during a first import.
        """
        with self._db.read() as txn:
            if txn.stat(self._db.tables["products"])["entries"] <= 3 * ids + _SLACK:
                return
        with self._db.write() as txn:
            compaction.step(self._db, txn, 4 * appended + _SLACK)

    def trim(self, before: int) -> int:
        """Delete the events before an offset, and return how many.

        Later appends reuse their pages.
        """
        deleted = 0
        while True:
            with self._db.write() as txn:
                start = _start(self._db, txn, "events")
                if not (offsets := range(start, min(before, start + _CHANGED_AT_ONCE))):
                    return deleted
                for offset in offsets:
                    txn.delete(offset.to_bytes(8), db=self._db.tables["events"])
                self._db.put(txn, "events start", offsets.stop)
            deleted += len(offsets)

    def rewrite(self, offsets: Sequence[int], change: Callable[[Entry], Message]) -> None:
        """Replace the events at these offsets, unless they have been trimmed. They keep their
        times. A view may have read either form, so both must count the same."""
        table = self._db.tables["events"]
        for first in range(0, len(offsets), _CHANGED_AT_ONCE):
            with self._db.write() as txn:
                for offset in offsets[first : first + _CHANGED_AT_ONCE]:
                    if row := txn.get(key := offset.to_bytes(8), db=table):
                        entry = Entry(0, offset, *msgpack.unpackb(row))
                        txn.put(key, msgpack.packb((entry.time, *change(entry))), db=table)

    def copy(self, folder: Path) -> None:
        """Write a consistent copy of the log into a new folder."""
        self._db.copy(folder)

    def reader(self, topic: Topic) -> "_Reader":
        return _Reader(self._db, topic)

    def announce(self, group: str, position: Position) -> None:
        """Do nothing, because no outside tool reads this log. `status` shows the lag."""

    def close(self) -> None:
        self._db.close()


def _start(db: Database, txn: Transaction, topic: Topic) -> int:
    return int(db.get(txn, f"{topic} start", 0))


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
            if not _start(self._db, txn, self._topic) <= start <= _end(self._db, txn, self._topic):
                raise OutOfRangeError(f"the {self._topic} log has no offset {start:,}.")
            cursor, entries, size = txn.cursor(self._db.tables[self._topic]), [], 0
            for key, value in islice(cursor, limit if cursor.set_range(start.to_bytes(8)) else 0):
                entries.append(Entry(0, int.from_bytes(key), *msgpack.unpackb(value)))
                if (size := size + len(value)) >= _BATCH_BYTES:
                    break
            return entries

    def close(self) -> None:
        """Do nothing, because the log owns the database."""
