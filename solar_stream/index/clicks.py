"""The view of the events topic: which products each query led to, and how popular each one is."""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgpack

from solar_stream.analysis.query_keys import query_key
from solar_stream.config import ClickSettings
from solar_stream.index.view import View
from solar_stream.log.cursor import Accepted, Cursor, Rejection
from solar_stream.log.interface import Batch, Position
from solar_stream.records import Event, Query
from solar_stream.util import hashing
from solar_stream.util.database import Database, Table, Transaction

_FORMAT = 1

PRODUCTS = "products"
_POPULARITY = struct.Struct("<ddQ")
"""A product's weighted count, the time to which that is decayed, and its plain total of events."""
COUNT_AT, TIME_AT, EVENTS_AT = 0, 8, 16
"""The byte offset of each of those values, for the kernel that reads them in place."""
_UNCLICKED = bytes(_POPULARITY.size)

_PRODUCTS_A_QUERY = 100
_QUERY_CHARACTERS = 200
_SAMPLE, _SAMPLED_FROM, _SAMPLED_IDS = 1_000, 100_000, 20
# A busy query should follow its clicks sooner than the half-life would. So each event also takes
# 1% off the query's counts, but no faster than halving them in ten minutes, so that neither a
# burst nor the import of a sorted file can wipe out its history.
_TURNOVER, _FASTEST_HALF_LIFE = 0.99, 600.0


class Click(NamedTuple):
    """An event, and the time at which it counts."""

    time: float
    event: Event

    @classmethod
    def of(cls, accepted: Accepted) -> "Click":
        """Date an event by its own time if it has one, but no later than its append time.

        A later time is wrong, and would decay every other count to nothing.
        """
        entry, event = accepted
        return cls(entry.time if event.time is None else min(event.time, entry.time), event)


def _key(name: str) -> bytes:
    return hashing.key(name).to_bytes(8)


class Clicks(View):
    """Click counts by query and by product, which decay with time.

    The table `queries` maps a query to [time, {id: count}]. `products` maps an id to its
    popularity, and `leads` maps it to the last query that led to it. All are keyed by
    `hashing.key`.
    """

    topic = "events"

    def __init__(self, folder: Path, settings: ClickSettings, secret: bytes) -> None:
        names = ("queries", PRODUCTS, "leads")
        super().__init__(Database.open(folder, (*names, "sample", "rejected"), _FORMAT))
        self._queries, self._products, self._last_queries = (self.db.tables[name] for name in names)
        self._settings, self._secret = settings, secret
        self.half_life = settings.half_life_days * 86_400

    def cursor(self, txn: Transaction) -> Cursor:
        return Cursor.from_json(self.db.get(txn, "cursor", {}))

    def set_cursor(self, txn: Transaction, cursor: Cursor) -> None:
        self.db.put(txn, "cursor", cursor.to_json())

    def position_in(self, txn: Transaction) -> Position:
        return self.cursor(txn).position

    def clock(self, txn: Transaction) -> float:
        """Return the newest event time that has been counted. Counts decay up to this time."""
        return float(self.db.get(txn, "clock", 0.0))

    def midpoint(self, txn: Transaction) -> float:
        """Return the decayed mean of the events' append times.

        A product that was added after it has missed most of the events.
        """
        return float(self.db.get(txn, "midpoint", (0.0, 0.0, 0.0))[0])

    def decay(self, seconds: float) -> float:
        """Return the factor by which a count shrinks in this many seconds."""
        return math.exp2(-seconds / self.half_life) if seconds > 0 else 1.0

    def queries(self, txn: Transaction) -> int:
        """Return how many queries have counts."""
        return txn.stat(self._queries)["entries"]

    def counts(self, txn: Transaction, query: Query, key: bytes = b"") -> dict[str, float]:
        """Return the decayed count of each product that the query has led to.

        A caller that already has the query's `query_key` can pass it, to save computing it again.
        """
        time, counts = self._row(txn, key or query_key(query))
        decay = self.decay(self.clock(txn) - time) if counts else 1.0
        return {id_: count * decay for id_, count in counts.items()}

    def totals(self) -> tuple[int, dict[int, int]]:
        """Return the number of events, and how many named each product, by its `hashing.key`."""
        with self.db.read() as txn:
            rows = txn.cursor(self._products)
            totals = {int.from_bytes(k): int.from_bytes(v[EVENTS_AT:], "little") for k, v in rows}
            return self.cursor(txn).events, totals

    def sample(self, txn: Transaction) -> list[list[str]]:
        """Return the first product ids of each event in a fair sample of about the last 100,000."""
        return [msgpack.unpackb(row) for _, row in txn.cursor(self.db.tables["sample"])]

    def last_query(self, txn: Transaction, id_: str) -> str:
        """Return the start of the last text query that led to the product, or ""."""
        return txn.get(_key(id_), b"", self._last_queries).decode()

    def _row(self, txn: Transaction, key: bytes) -> tuple[float, dict[str, float]]:
        packed = txn.get(key, db=self._queries)
        time, counts = (0.0, {}) if packed is None else msgpack.unpackb(packed)
        return time, counts

    def _apply(self, txn: Transaction, batch: Batch) -> Sequence[Rejection]:
        cursor, accepted, rejections = self.cursor(txn).advance(batch, self._secret)
        self.set_cursor(txn, cursor)
        by_query: dict[bytes, list[Click]] = defaultdict(list)
        by_product: dict[str, list[Click]] = defaultdict(list)
        clock = self.clock(txn)
        keys = {query: query_key(query) for query in {event.query for _, event in accepted}}
        for click in map(Click.of, accepted):
            if click.event.weight:
                clock = max(clock, click.time)
                by_query[keys[click.event.query]].append(click)
                for id_ in click.event.products:
                    by_product[id_].append(click)
        self.db.put(txn, "clock", clock)
        for key, clicks in by_query.items():
            self._count_query(txn, key, clicks)
        self._count_products(txn, {_key(id_): clicks for id_, clicks in by_product.items()})
        self._bound(txn, clock)
        self._keep_sample(txn, cursor.events - len(accepted), accepted)
        self._move_midpoint(txn, [entry.time for entry, _ in accepted])
        return rejections

    def _keep_sample(self, txn: Transaction, first: int, accepted: Sequence[Accepted]) -> None:
        for count, (_, event) in enumerate(accepted, first):
            drawn = hashing.key(count.to_bytes(8)) % min(count + 1, _SAMPLED_FROM)
            if (slot := count if count < _SAMPLE else drawn) < _SAMPLE:
                ids = msgpack.packb(event.products[:_SAMPLED_IDS])
                txn.put(slot.to_bytes(2), ids, db=self.db.tables["sample"])

    def _move_midpoint(self, txn: Transaction, times: Sequence[float]) -> None:
        if times:
            mean, weight, newest = self.db.get(txn, "midpoint", (0.0, 0.0, 0.0))
            weight = weight * self.decay(max(times) - newest) + len(times)
            mean += sum(time - mean for time in times) / weight
            self.db.put(txn, "midpoint", (mean, weight, max(newest, *times)))

    def _count_query(self, txn: Transaction, key: bytes, clicks: Sequence[Click]) -> None:
        time, counts = self._row(txn, key)
        for click in clicks:
            if (passed := click.time - time) > 0:
                left = self.decay(passed) * max(_TURNOVER, 0.5 ** (passed / _FASTEST_HALF_LIFE))
                time, counts = click.time, {id_: count * left for id_, count in counts.items()}
            gain = click.event.weight * self.decay(time - click.time)
            ids = click.event.products[:_PRODUCTS_A_QUERY]
            named = {id_: counts.pop(id_, 0.0) + gain for id_ in ids}
            # The weakest others make way, so that a newcomer always gets to gather clicks.
            if (excess := len(counts) + len(named) - _PRODUCTS_A_QUERY) > 0:
                for id_ in sorted(counts, key=counts.__getitem__)[:excess]:
                    del counts[id_]
            counts |= named
        txn.put(key, msgpack.packb((time, counts)), db=self._queries)

    def _count_products(self, txn: Transaction, clicked: Mapping[bytes, Sequence[Click]]) -> None:
        products, keys = txn.cursor(self._products), sorted(clicked)
        known, rows, last_queries = dict(products.getmulti(keys)), [], []
        for key in keys:
            count, newest, events = _POPULARITY.unpack(known.get(key, _UNCLICKED))
            for time, event in clicked[key]:
                if time > newest:
                    count, newest = count * self.decay(time - newest), time
                count += event.weight * self.decay(newest - time)
            rows.append((key, _POPULARITY.pack(count, newest, events + len(clicked[key]))))
            if isinstance(query := event.query, str):
                last_queries.append((key, query[:_QUERY_CHARACTERS].encode()))
        products.putmulti(rows)
        txn.cursor(self._last_queries).putmulti(last_queries)

    def _bound(self, txn: Transaction, clock: float) -> None:
        def of_query(packed: bytes) -> float:
            time, counts = msgpack.unpackb(packed)
            return float(sum(counts.values()) * self.decay(clock - time))

        def of_product(packed: bytes) -> float:
            count, time, _ = _POPULARITY.unpack(packed)
            return float(count * self.decay(clock - time))

        for key in self._weakest(txn, "queries", self._settings.queries, of_query):
            txn.delete(key, db=self._queries)
        for key in self._weakest(txn, "products", self._settings.products, of_product):
            txn.delete(key, db=self._products)
            txn.delete(key, db=self._last_queries)

    def _weakest(
        self, txn: Transaction, name: str, most: int, strength: Callable[[bytes], float]
    ) -> list[bytes]:
        """Return the keys to evict to bring a table down to `most` rows.

        They are the weakest of the next run of rows, which is at least four times as long if the
        table allows. Keys are hashes, so any run is a fair sample. A stored *hand* marks where the
        next run starts, and sweeps round the table.
        """
        table = self.db.tables[name]
        size = txn.stat(table)["entries"]
        if size <= most:
            return []
        rows = chain(
            _rows_from(txn, table, self.db.get(txn, f"{name} hand", b"")),
            _rows_from(txn, table, b""),
        )
        sample = list(islice(rows, min(size, max(32, 4 * (size - most)))))
        self.db.put(txn, f"{name} hand", sample[-1][0] + b"\0")
        return [key for key, _ in sorted(sample, key=lambda row: strength(row[1]))[: size - most]]


def _rows_from(txn: Transaction, table: Table, key: bytes) -> Iterator[tuple[bytes, bytes]]:
    cursor = txn.cursor(table)
    if cursor.set_range(key):
        yield from cursor
