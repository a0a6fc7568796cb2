"""The click index: the view of the events topic, and the one place where events are weighed.

It joins each event to its search (`searches`), corrects for position (`positions`), caps each user
and product (`caps`), and keeps a `tally` for each query and a history for each of the `products`.
Searches read the tallies, and every model learns from them. Start at `counting`.
"""

from collections.abc import Sequence
from pathlib import Path

import msgpack

from solar_stream.config import Config
from solar_stream.index.clicks import figures, popular
from solar_stream.index.clicks.calendar import Calendar
from solar_stream.index.clicks.caps import Flood, Floods
from solar_stream.index.clicks.counting import key_of
from solar_stream.index.clicks.erasing import TOMBSTONES, Erasing
from solar_stream.index.clicks.keys import QueryKeys
from solar_stream.index.clicks.positions import Positions
from solar_stream.index.clicks.products import History
from solar_stream.index.clicks.searches import Search
from solar_stream.index.clicks.tables import unstamped
from solar_stream.index.clicks.tally import VOTES, WORTH, Row, Tally
from solar_stream.index.view import View
from solar_stream.log import erasures
from solar_stream.log.cursor import Accepted, Cursor, Rejection
from solar_stream.log.interface import Batch, Position
from solar_stream.records import Event, Query
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

_FORMAT = 2

QUERIES, PRODUCTS = "queries", "products"
_TABLES = (QUERIES, PRODUCTS, "leads", "searches", "parts", "users", "sample", "rejected")
_SAMPLE, _SAMPLED_FROM, _SAMPLED_IDS = 1_000, 100_000, 20


class Clicks(View):
    """Counts of what shoppers saw and chose, which decay with time.

    | Table | Key | Row |
    |---|---|---|
    | queries | a query's key | a `Tally` |
    | products | a product's id | a `History` |
    | leads | a product's id | the last query that led to it |
    | searches | a search's id | a `Search` |
    | parts | a user's pseudonym, then a query's key | a `Part` |
    | users | a user's pseudonym | a `Budget` |
    | tombstones | a forgotten user, or one of their searches | where their erased events end |

    Names are keyed by `hashing.key`. `figures` and `popular` have two more tables each.
    """

    topic = "events"
    batch = 8_192  # Each batch unpacks and packs the rows of all popular products.

    def __init__(self, folder: Path, config: Config, secret: bytes) -> None:
        super().__init__(
            Database.open(folder, (*_TABLES, TOMBSTONES, *figures.TABLES, *popular.TABLES), _FORMAT)
        )
        self._queries, self._settings = self.db.tables[QUERIES], config.clicks
        self._secret = secret
        self.keys = QueryKeys(self._queries, config)

    def cursor(self, txn: Transaction) -> Cursor:
        return Cursor.from_json(self.db.get(txn, "cursor", {}))

    def set_cursor(self, txn: Transaction, cursor: Cursor) -> None:
        self.db.put(txn, "cursor", cursor.to_json())

    def position_in(self, txn: Transaction) -> Position:
        return self.cursor(txn).position

    def calendar(self, txn: Transaction) -> Calendar:
        """Return the times at which there were events. Format 1 kept only the newest."""
        spans, newest = self.db.get(txn, "calendar"), self.db.get(txn, "clock")
        spans = spans or ([[0.0, newest]] if newest else [])
        return Calendar(spans, self._settings.half_life_days * 86_400)

    def clock(self, txn: Transaction) -> float:
        """Return the newest event time that has been counted. Counts decay up to this time."""
        return self.calendar(txn).now

    def midpoint(self, txn: Transaction) -> float:
        """Return the decayed mean of the events' append times.

        A product that was added after it has missed most of the events.
        """
        return float(self.db.get(txn, "midpoint", (0.0, 0.0, 0.0))[0])

    def positions(self, txn: Transaction) -> Positions:
        return Positions(self.db.get(txn, "positions"))

    def floods(self, txn: Transaction, now: float) -> list[Flood]:
        return Floods(self.db.get(txn, "floods")).recent(now)

    def queries(self, txn: Transaction) -> int:
        """Return how many queries have counts."""
        return txn.stat(self._queries)["entries"]

    def row(self, txn: Transaction, key: bytes) -> Row | None:
        """Return the stored counts of the query that has this key, not yet decayed."""
        packed = txn.get(key, db=self._queries)
        return None if packed is None else Row.unpack(packed)

    def tally(self, txn: Transaction, query: Query) -> Tally | None:
        """Return a query's counts as of its last event."""
        packed = txn.get(self.keys.of(txn, query), db=self._queries)
        return None if packed is None else Tally.unpack(packed)

    def counts(self, txn: Transaction, query: Query) -> dict[str, float]:
        """Return the decayed worth of the choices of each product that the query has led to."""
        if (tally := self.tally(txn, query)) is None:
            return {}
        decay = (calendar := self.calendar(txn)).decay(tally.time, calendar.now)
        return {id_: own[WORTH] * decay for id_, own in tally.counts.items() if own[VOTES]}

    def query_of(self, txn: Transaction, event: Event) -> Query:
        """Return an event's query, or its search's. It is "" if that search is not known."""
        if event.query or not event.search_id:
            return event.query
        return search.query if (search := self.search(txn, event.search_id)) else ""

    def search(self, txn: Transaction, search_id: str) -> Search | None:
        packed = txn.get(key_of(search_id), db=self.db.tables["searches"])
        return None if packed is None else Search.unpack(unstamped(packed))

    def totals(self) -> tuple[int, dict[int, int]]:
        """Return the number of events, and how many named each product, by its `hashing.key`."""
        with self.db.read() as txn:
            rows = txn.cursor(self.db.tables[PRODUCTS])
            totals = {int.from_bytes(key): History.unpack(row).events for key, row in rows}
            return self.cursor(txn).events, totals

    def sample(self, txn: Transaction) -> list[list[str]]:
        """Return the first product ids of each event in a fair sample of about the last 100,000."""
        return [msgpack.unpackb(row) for _, row in txn.cursor(self.db.tables["sample"])]

    def last_query(self, txn: Transaction, id_: str) -> str:
        """Return the start of the last text query that led to the product, or ""."""
        return txn.get(key_of(id_), b"", self.db.tables["leads"]).decode()

    def _apply(self, txn: Transaction, batch: Batch) -> Sequence[Rejection]:
        cursor, accepted, rejections = self.cursor(txn).advance(batch, self._secret)
        self.set_cursor(txn, cursor)
        calendar = self.calendar(txn)
        counter = Erasing(self.db, txn, self._settings, calendar, cursor, self._secret, self.keys)
        for erasure in filter(None, map(erasures.decode, batch.entries)):  # No rollback skips one.
            counter.erase(erasure)
        counter.count(accepted)
        rejections = list(map(counter.blanked, rejections))
        counter.save()
        self._keep_sample(txn, cursor.events - len(accepted), accepted)
        self._move_midpoint(txn, calendar, [entry.time for entry, _ in accepted])
        return rejections

    def _keep_sample(self, txn: Transaction, first: int, accepted: Sequence[Accepted]) -> None:
        for count, (_, event) in enumerate(accepted, first):
            drawn = hashing.key(count.to_bytes(8)) % min(count + 1, _SAMPLED_FROM)
            named = event.products or event.shown
            if named and (slot := count if count < _SAMPLE else drawn) < _SAMPLE:
                ids = msgpack.packb(named[:_SAMPLED_IDS])
                txn.put(slot.to_bytes(2), ids, db=self.db.tables["sample"])

    def _move_midpoint(self, txn: Transaction, calendar: Calendar, times: Sequence[float]) -> None:
        if times:
            mean, weight, newest = self.db.get(txn, "midpoint", (0.0, 0.0, 0.0))
            passed = min(max(0.0, max(times) - newest), calendar.longest_pause)
            weight = weight * 0.5 ** (passed / calendar.half_life) + len(times)
            mean += sum(time - mean for time in times) / weight
            self.db.put(txn, "midpoint", (mean, weight, max(newest, *times)))
