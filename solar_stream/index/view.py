"""The base of the index's views, which change by applying batches of records from the log."""

from abc import abstractmethod
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import ClassVar

import msgpack

from solar_stream.log.continuity import ContinuousLog
from solar_stream.log.cursor import Rejection
from solar_stream.log.interface import Batch, Position, Reader, Topic, lag
from solar_stream.util.database import Database, Transaction
from solar_stream.util.garbage import uncollected
from solar_stream.util.lifetime import Closeable
from solar_stream.util.progress import Progress, silent
from solar_stream.util.waiting import StallDetector

_KEPT_REJECTIONS = 1_000
_KEPT_BYTES = 16_384


@dataclass(frozen=True)
class RejectedRecord:
    """A record in the log that could not be read, and was passed over."""

    topic: str
    partition: int
    offset: int
    time: float
    key: bytes | None
    value: bytes | None
    """The first 16 KiB of the record. The log has the rest."""
    reason: str


class View(Closeable):
    """State derived from one topic, stored in one transaction with its position there."""

    topic: ClassVar[Topic]
    batch: ClassVar[int] = 2_048
    """The most records to apply in one write transaction."""

    def __init__(self, db: Database) -> None:
        self.db = db

    @abstractmethod
    def position_in(self, txn: Transaction) -> Position:
        """Return how far the view has read its topic, as this transaction sees it."""

    @abstractmethod
    def _apply(self, txn: Transaction, batch: Batch) -> Sequence[Rejection]:
        """Change the state and its position, and return the records that were bad."""

    def position(self) -> Position:
        with self.db.read() as txn:
            return self.position_in(txn)

    def advance(self, reader: Reader, wait: float) -> Sequence[Rejection]:
        """Apply the next batch, and return its bad records. Many processes may do so at once."""
        start = self.position()
        batch = reader.read(start, self.batch, wait)
        if batch.position == start:
            return []
        with self.db.write() as txn, uncollected():
            if self.position_in(txn) != start:  # Another process applied it first.
                return []
            rejections = self._apply(txn, batch)
            self._keep(txn, rejections)
        return rejections

    def catch_up(self, log: ContinuousLog, until: Position, progress: Progress = silent) -> None:
        """Open a reader, and apply the log until the view has reached a position."""
        with closing(log.reader(self.topic)) as reader:
            self.read_until(reader, until, log.stall_detector(self.topic), progress)

    def read_until(
        self, reader: Reader, until: Position, stall: StallDetector, progress: Progress = silent
    ) -> None:
        """Apply batches until the view has reached a position. Raises if the log stalls."""
        total = left = lag(self.position(), until)
        while left:
            self.advance(reader, wait=0.2)
            left = stall.watch(lag(self.position(), until))
            progress(f"Indexing {self.topic}", total - left, total)

    def _keep(self, txn: Transaction, rejections: Sequence[Rejection]) -> None:
        if not rejections:
            return
        table, count = self.db.tables["rejected"], self.db.get(txn, "rejected", 0)
        for number, (entry, reason) in enumerate(rejections, count):
            key, value = (part and part[:_KEPT_BYTES] for part in (entry.key, entry.value))
            row = (entry.partition, entry.offset, entry.time, key, value, reason)
            txn.put(number.to_bytes(8), msgpack.packb(row), db=table)
            if number >= _KEPT_REJECTIONS:
                txn.delete((number - _KEPT_REJECTIONS).to_bytes(8), db=table)
        self.db.put(txn, "rejected", count + len(rejections))

    def rejected_count(self) -> int:
        """Return how many bad records the view has met, including those no longer kept."""
        with self.db.read() as txn:
            return int(self.db.get(txn, "rejected", 0))

    def rejected(self) -> list[RejectedRecord]:
        """Return the newest bad records, oldest first."""
        with self.db.read() as txn:
            rows = txn.cursor(self.db.tables["rejected"])
            return [RejectedRecord(self.topic, *msgpack.unpackb(row)) for _, row in rows]

    def close(self) -> None:
        self.db.close()
