"""The queries that may be suggested: those that several users have made, and that had matches.

| Table | Key | Row |
|---|---|---|
| askers | a query's key | how many users have made it, and its text once they are enough |
| popular | that text | that number |
"""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any

import msgpack

from solar_stream.analysis import text
from solar_stream.index.clicks.tables import ExpiringRows, unstamped
from solar_stream.util.database import Database, Transaction

TABLES = _ASKERS, _POPULAR = "askers", "popular"
SEVERAL = 3
_LONGEST, _READ = 80, 2_000


def _key_of(query: str) -> bytes:
    return " ".join(text.words(query)).encode()


class Popular:
    """Changes the tables within one batch of events."""

    def __init__(self, db: Database, txn: Transaction, now: float) -> None:
        packing = msgpack.unpackb, msgpack.packb, now
        self._askers: ExpiringRows[list[Any]] = ExpiringRows(db, txn, _ASKERS, *packing)
        self._popular: ExpiringRows[list[Any]] = ExpiringRows(db, txn, _POPULAR, *packing)

    def add_user(self, key: bytes, query: str) -> None:
        if len(query) <= _LONGEST and 0 < len(_key_of(query)) <= 4 * _LONGEST:
            row = self._askers.get(key, lambda: [0, ""])
            row[0] += 1
            if row[0] >= SEVERAL:
                row[1] = row[1] or " ".join(query.lower().split())
                self._popular.get(_key_of(row[1]), list)[:] = row

    def remove_user(self, key: bytes) -> None:
        if row := self._askers.find(key):
            row[0] -= 1
            if row[1] and row[0] < SEVERAL:
                self._popular.delete(_key_of(row[1]))
                row[1] = ""
            if row[0] <= 0:
                self._askers.delete(key)

    def save(self, most: int, seconds: float) -> None:
        self._askers.expire(most, seconds)
        self._popular.expire(most, seconds)


def starting(db: Database, txn: Transaction, typed: str) -> Iterator[str]:
    """Yield the queries that start so, those of most users first."""
    start = _key_of(typed) + b" " * (typed[-1:].isspace() and bool(typed.strip()))
    cursor = txn.cursor(db.tables[_POPULAR])
    found = len(start) <= 4 * _LONGEST and (cursor.set_range(start) if start else cursor.first())
    rows = islice(takewhile(lambda row: row[0].startswith(start), cursor if found else ()), _READ)
    ranked = sorted((msgpack.unpackb(unstamped(row)) for _, row in rows), key=lambda row: -row[0])
    return (query for _, query in ranked)
