"""What `insights` reads: each day's searches and what came of them, by query and by variant.

| Table | Key | Row |
|---|---|---|
| days | a day, then a query's key | an `Outcome`, then the start of the query |
| variants | a day, a bucket of users, then a variant | an `Outcome` |

Searches by one user are alike, so a confidence interval must compare users and not searches.
Buckets of users allow that, and say nothing about any one user.
"""

from collections.abc import Collection, Iterator
from itertools import islice, takewhile
from typing import Any, NamedTuple

import msgpack

from solar_stream.index.clicks.searches import Search
from solar_stream.index.clicks.tables import Rows
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

TABLES = DAYS, VARIANTS = "days", "variants"
DAY, BUCKETS = 86_400, 32
_KEPT_DAYS, _LAST_DAY = 400, 2**16 - 1
_NOTHING = 1e-9


class Outcome(NamedTuple):
    """Numbers of searches. All but the first are of those whose page is known."""

    searches: float = 0
    pages: float = 0
    no_match: float = 0
    clicked: float = 0
    carted: float = 0
    purchased: float = 0


class Figure(NamedTuple):
    """What one search adds to the tables."""

    day: int
    bucket: int
    variant: str
    outcome: Outcome


def day_of(time: float) -> int:
    return min(max(0, int(time // DAY)), _LAST_DAY)


def figure_of(search: Search, name: str) -> Figure:
    """A later page is no search of its own, but a choice there counts. `name` tells the search
    from others, if it has no user."""
    weight, bucket = 1.0 if search.user else search.weight, hashing.key(search.user or name)
    outcome = Outcome(weight)
    if search.shown is not None:
        first, depth = not search.later_page, search.deepest_action()
        none = not (search.shown if search.matches is None else search.matches)
        flags = first, first, first and none, depth >= 1, depth >= 2, depth >= 3
        outcome = Outcome(*(weight * flag for flag in flags))
    return Figure(day_of(search.time), bucket % BUCKETS, search.variant or "", outcome)


class Figures:
    """Changes the tables within one batch of events."""

    def __init__(self, db: Database, txn: Transaction) -> None:
        self._db, self._txn = db, txn
        self._days: Rows[list[Any]] = Rows(db, txn, DAYS, msgpack.unpackb, msgpack.packb)
        self._variants: Rows[list[Any]] = Rows(db, txn, VARIANTS, msgpack.unpackb, msgpack.packb)

    def add(self, figure: Figure, key: bytes, query: str, sign: int) -> None:
        """Add a search's figure, or with the sign -1 take it back."""
        day, zeros = figure.day.to_bytes(2), Outcome()
        of_query = self._days.get(day + key, lambda: [*zeros, query])
        arm = day + figure.bucket.to_bytes() + figure.variant.encode()
        for row in (of_query, self._variants.get(arm, lambda: [*zeros])):
            for column, amount in enumerate(figure.outcome):
                if amount:
                    row[column] = _short(row[column] + sign * amount)

    def erase(self, queries: Collection[bytes]) -> None:
        """Delete the rows of some queries, which hold their text."""
        if queries:
            for key in [key for key, _ in self._days.scan() if key[2:] in queries]:
                self._days.delete(key)

    def save(self, most: int, now: float) -> None:
        """Write the rows. The oldest go when they are too old, or when there are too many."""
        oldest = max(0, day_of(now) - _KEPT_DAYS).to_bytes(2)
        for rows in (self._days, self._variants):
            keys = (key for key, _ in rows.scan())
            surplus = [*islice(keys, max(0, rows.size - most)), *takewhile(oldest.__gt__, keys)]
            for key in surplus:
                rows.delete(key)


def _short(number: float) -> float:
    """Most are whole, and take one byte as such."""
    return max(0, round(number)) if abs(number - round(number)) < _NOTHING else max(0, number)


def between(
    db: Database, txn: Transaction, table: str, first: int, last: int
) -> Iterator[tuple[int, bytes, list[Any]]]:
    """Yield the day, the rest of the key, and the row, from one day up to and with another."""
    cursor = txn.cursor(db.tables[table])
    for key, row in cursor if cursor.set_range(first.to_bytes(2)) else ():
        if (day := int.from_bytes(key[:2])) > last:
            return
        yield day, key[2:], msgpack.unpackb(row)
