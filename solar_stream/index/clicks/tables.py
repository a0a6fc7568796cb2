"""The click index's tables as one batch of events changes them: cached, bounded and expiring."""

import struct
from collections.abc import Callable, Iterator
from itertools import chain, islice, takewhile
from typing import Generic, TypeVar

from solar_stream.util.database import Database, Transaction

_Row = TypeVar("_Row")

_LEAST_SWEPT = 32
_STAMP = struct.Struct("<d")


class Rows(Generic[_Row]):
    """A table whose rows are unpacked once, changed in place, and written back by `save`."""

    def __init__(
        self,
        db: Database,
        txn: Transaction,
        name: str,
        unpack: Callable[[bytes], _Row],
        pack: Callable[[_Row], bytes],
    ) -> None:
        self._db, self._txn, self._name, self._table = db, txn, name, db.tables[name]
        self._unpack, self._pack = unpack, pack
        self._changed: dict[bytes, _Row] = {}
        self.size: int = txn.stat(self._table)["entries"]

    def find(self, key: bytes) -> _Row | None:
        if (row := self._changed.get(key)) is None and (packed := self._stored(key)):
            row = self._changed[key] = self._unpack(packed)
        return row

    def get(self, key: bytes, make: Callable[[], _Row]) -> _Row:
        """Return a row, which is made if there is none."""
        if (row := self.find(key)) is None:
            row = self._changed[key] = make()
            self.size += 1
        return row

    def delete(self, key: bytes) -> None:
        self._changed.pop(key, None)
        self._txn.delete(key, db=self._table)

    def scan(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield each key, and its packed row."""
        self._write()
        return self._from(b"")

    def take(self, prefix: bytes) -> dict[bytes, _Row]:
        """Delete and return the rows whose keys start with the prefix, leaving no copy of a key."""
        self._write()
        rows = takewhile(lambda row: row[0].startswith(prefix), self._from(prefix))
        taken = {key: self._unpack(packed) for key, packed in rows}
        for key in taken:
            self.delete(key)
        if self._db.get(self._txn, hand := f"{self._name} hand", b"").startswith(prefix):
            self._db.put(self._txn, hand, b"")
        return taken

    def save(self, most: int, strength: Callable[[bytes], float], least: float = 0) -> list[bytes]:
        """Write the changed rows, bound the table, and return the keys that were evicted.

        It looks at the next run of rows, which is at least four times as long as the excess over
        `most`, and evicts the weakest. Keys are hashes, so any run is a fair sample. With `least`,
        weaker rows go too, and the run keeps pace with the writes. A stored *hand* marks where the
        next run starts, and sweeps round the table.
        """
        written = self._write()
        size = self._txn.stat(self._table)["entries"]
        excess, hand = max(0, size - most), f"{self._name} hand"
        if not (excess or (least and size)):
            return []
        rows = chain(self._from(self._db.get(self._txn, hand, b"")), self._from(b""))
        length = max(_LEAST_SWEPT, 4 * excess, 2 * written if least else 0)
        run = [(strength(packed), key) for key, packed in islice(rows, min(size, length))]
        self._db.put(self._txn, hand, run[-1][1] + b"\0")
        evicted = [key for n, (own, key) in enumerate(sorted(run)) if n < excess or own < least]
        for key in evicted:
            self.delete(key)
        return evicted

    def _stored(self, key: bytes) -> bytes | None:
        return self._txn.get(key, db=self._table)

    def _write(self) -> int:
        rows = [(key, self._pack(self._changed[key])) for key in sorted(self._changed)]
        self._txn.cursor(self._table).putmulti(rows)
        self._changed.clear()
        return len(rows)

    def _from(self, key: bytes) -> Iterator[tuple[bytes, bytes]]:
        cursor = self._txn.cursor(self._table)
        if cursor.set_range(key):
            yield from cursor


def unstamped(packed: bytes) -> bytes:
    """Return a row of an expiring table without its time."""
    return packed[_STAMP.size :]


class ExpiringRows(Rows[_Row]):
    """A table whose rows each start with the time of the batch that last changed them."""

    def __init__(
        self,
        db: Database,
        txn: Transaction,
        name: str,
        unpack: Callable[[bytes], _Row],
        pack: Callable[[_Row], bytes],
        now: float,
    ) -> None:
        stamp = _STAMP.pack(now)
        super().__init__(
            db, txn, name, lambda row: unpack(unstamped(row)), lambda row: stamp + pack(row)
        )
        self._now = now

    def expire(self, most: int, seconds: float) -> None:
        """Write the changed rows. Evict the oldest past `most`, and those that are too old."""
        self.save(most, lambda packed: _STAMP.unpack_from(packed)[0], self._now - seconds)
