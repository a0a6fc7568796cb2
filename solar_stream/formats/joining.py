"""Joins clicks and impressions to the searches whose ids they carry, in either order.

Its state is in SQLite.
"""

import sqlite3
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple

import msgpack
import xxhash

from solar_stream import limits
from solar_stream.analysis.query_keys import plain_key
from solar_stream.formats.logged import TRACKED, Logged, LoggedQuery, Orphan
from solar_stream.formats.reading import LeftOut
from solar_stream.records import Event, Query, parse_query, query_record

NO_QUERY = "clicks whose query was not found"
NO_PAGE = "impressions that make no page with a query and a first position"

_TABLES = """
CREATE TABLE IF NOT EXISTS searches (
    id TEXT, query BLOB, time REAL, arrived REAL, used INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS orphans (id TEXT, orphan BLOB, time REAL, arrived REAL);
CREATE TABLE IF NOT EXISTS impressions (id TEXT, impression BLOB, time REAL, arrived REAL);
CREATE TABLE IF NOT EXISTS places (
    search INTEGER, position INTEGER, product TEXT, PRIMARY KEY (search, position)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS searches_by_id ON searches (id);
CREATE INDEX IF NOT EXISTS orphans_by_id ON orphans (id);
"""
_SINCE_FORMAT_1 = {
    "user": "TEXT",
    "variant": "TEXT",
    "link": "TEXT",
    "page": "INTEGER DEFAULT 0",
    "touched": "REAL",
}
_STREAM_INDEXES = """
CREATE INDEX IF NOT EXISTS impressions_by_id ON impressions (id);
CREATE INDEX IF NOT EXISTS open_pages ON searches (touched) WHERE touched IS NOT NULL;
"""
_PARTNERS = "id = ?1 AND coalesce(abs(time - ?2), 0) <= ?3"
_SEARCH = "SELECT rowid, query, time, user, variant, link, page, touched, used FROM searches"
_NEAREST = f"""
{_SEARCH} WHERE {_PARTNERS} AND (coalesce(query = ?4, 1) OR query_key(query) = query_key(?4))
ORDER BY coalesce(user != ?5, 0), abs(time - ?2), abs(arrived - ?6) LIMIT 1
"""

# What is known of a search's page, as bits.
_PLACED = 1  # A row has given a product's position.
_TOP = 2  # One of those is the first position.
_PASSED_OVER = 4  # One was not chosen. A log of clicks alone does not say what was shown.
_LISTED = 8  # A row has listed the whole page.
_WRITTEN = 16


class _Search(NamedTuple):
    rowid: int
    packed_query: bytes
    time: float | None
    user: str | None
    variant: str | None
    link: str | None
    """The `search_id` of its events. A log may use an id again, so this is made from more."""
    page: int
    touched: float | None
    """When its last impression arrived, while its page is still open."""
    used: bool

    @property
    def query(self) -> Query:
        return parse_query(msgpack.unpackb(self.packed_query))

    @property
    def has_page(self) -> bool:
        return bool(self.page & _LISTED or (self.page & _TOP and self.page & _PASSED_OVER))


class Joiner:
    """Pairs a row with a search that has its id and lies within `window` seconds of it.

    If either lacks a time, they count as within the window. For files, add every search, call
    `settle`, and then ask for each row's `events`. In a `stream`, rows are joined as they come, and
    `close_pages` gives the pages that impressions have made. A `salt` makes the searches differ
    from those of any other reading. The caller commits the database.
    """

    def __init__(
        self, db: sqlite3.Connection, window: float, *, stream: bool = False, salt: bytes = b""
    ) -> None:
        self._db, self._window, self._stream, self._salt = db, window, stream, salt
        # The rows of one search tend to come together, so the last answers are kept.
        self._found: tuple[object, _Search | None] = (None, None)
        self._paged: tuple[object, bool] = (None, False)
        # A search's row and its clicks' rows may differ in case or spacing.
        db.create_function("query_key", 1, lru_cache(maxsize=1_024)(_key_of), deterministic=True)
        db.executescript(_TABLES)
        present = {column[1] for column in db.execute("PRAGMA table_info(searches)")}
        for name in (name for name in _SINCE_FORMAT_1 if name not in present):
            db.execute(f"ALTER TABLE searches ADD COLUMN {name} {_SINCE_FORMAT_1[name]}")
        if stream:
            db.executescript(_STREAM_INDEXES)

    def _find(self, search: LoggedQuery, arrived: float) -> _Search | None:
        """Return the search that a row refers to: the same shopper's if any, and the nearest."""
        if self._stream or (search[:4], arrived) != self._found[0]:
            query = None if search.query is None else _packed(search.query)
            values = (search.id, search.time, self._window, query, search.user, arrived)
            found = self._db.execute(_NEAREST, values).fetchone()
            self._found = (search[:4], arrived), found and _Search(*found)
        return self._found[1]

    def _change(self, statement: str, values: Sequence[object]) -> sqlite3.Cursor:
        """Change the table of searches."""
        self._found, self._paged = (None, None), (None, False)
        return self._db.execute(statement, values)

    def has_page(self, id_: str) -> bool:
        """Return whether there are searches with this id, and none needs more impressions."""
        if id_ != self._paged[0]:
            whole = f"SELECT min(page & {_LISTED | _WRITTEN}) FROM searches WHERE id = ?"
            self._paged = id_, bool(self._db.execute(whole, [id_]).fetchone()[0])
        return self._paged[1]

    def add_search(self, search: LoggedQuery, arrived: float = 0.0) -> list[Event]:
        """Remember what a row says of a search, and return the events of its waiting clicks."""
        if search.query is None:
            if search.position is None:
                return []
            if self._stream and (found := self._find(search, arrived)):
                self._add_to_page(found, search, arrived)
            else:
                row = (search.id, msgpack.packb(search), search.time, arrived)
                self._db.execute("INSERT INTO impressions VALUES (?, ?, ?, ?)", row)
            return []
        # UBI repeats the query on each of its events.
        if (found := self._find(search, arrived)) and not _is_another_shoppers(found, search):
            if search.user and not found.user:
                named = "UPDATE searches SET user = ? WHERE rowid = ?"
                self._change(named, (search.user, found.rowid))
                found = found._replace(user=search.user)
            self._add_to_page(found, search, arrived)
            return []
        found = self._insert(search, _packed(search.query), arrived)
        if not self._stream:
            return []
        for each in self._take("impressions", "impression", search):
            found = self._add_to_page(found, LoggedQuery(*msgpack.unpackb(each)), arrived)
        waiting = [Orphan(*msgpack.unpackb(e)) for e in self._take("orphans", "orphan", search)]
        # One that was written at once with its id needs no more, if the page has that id too.
        done = found.has_page and found.link == search.id
        return [self._joined(each, found) for each in waiting if not (each.kept and done)]

    def _insert(self, search: LoggedQuery, query: bytes, arrived: float) -> _Search:
        listed = search.shown is not None and search.position is None
        # In a stream, a click may have to be written before its page has come.
        link = self._link(search, query) if listed or (self._stream and search.single) else None
        values = (query, search.time, search.user, search.variant, link, _LISTED * listed)
        rowid = self._change(
            "INSERT INTO searches (id, arrived, query, time, user, variant, link, page) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (search.id, arrived, *values),
        ).lastrowid
        return self._add_to_page(_Search(rowid or 0, *values, None, False), search, arrived)

    def _link(self, search: LoggedQuery, query: bytes) -> str:
        taken = f"SELECT 1 FROM searches WHERE id = ?1 AND link = ?1 AND page & {_LISTED}"
        if search.kept and not (search.shown and self._db.execute(taken, [search.id]).fetchone()):
            return search.id
        parts = (self._salt, search.id, query, search.time, search.user, search.shown)
        return xxhash.xxh3_64_hexdigest(msgpack.packb(parts))

    def _take(self, table: str, column: str, search: LoggedQuery) -> list[bytes]:
        near, rows = (search.id, search.time, self._window), f"FROM {table} WHERE {_PARTNERS}"
        if waiting := self._db.execute(f"SELECT {column} {rows} ORDER BY rowid", near).fetchall():
            self._db.execute(f"DELETE {rows}", near)
        return [packed for (packed,) in waiting]

    def _add_to_page(self, found: _Search, search: LoggedQuery, arrived: float) -> _Search:
        """Add what a row says was shown. A list of the whole page wins over single impressions."""
        if search.shown is None or found.page & (_LISTED | _WRITTEN):
            return found
        if search.position is None:
            news = _LISTED
        else:
            news = _PLACED | _TOP * (search.position <= 1) | _PASSED_OVER * search.passed_over
            for place in enumerate(search.shown, search.position):
                self._db.execute(
                    "INSERT OR IGNORE INTO places VALUES (?, ?, ?)", (found[0], *place)
                )
        if found.page | news == found.page and arrived <= (found.touched or 0):
            return found
        if not found.page or news == _LISTED:
            fixed = found.link if self._stream else None  # Clicks have been written with it.
            found = found._replace(
                link=fixed or self._link(search, found.packed_query),
                user=search.user or found.user,
                variant=search.variant or found.variant,
            )
        found = found._replace(page=found.page | news, touched=arrived)
        self._change(
            "UPDATE searches SET user = ?, variant = ?, link = ?, page = ?, touched = ? "
            "WHERE rowid = ?",
            (found.user, found.variant, found.link, found.page, arrived, found.rowid),
        )
        return found

    def settle(self) -> None:
        """Add the impressions that have no query to their searches, now that all are known."""
        unlisted = f"SELECT id FROM searches WHERE NOT page & {_LISTED}"
        needed = f"SELECT impression, arrived FROM impressions WHERE +id IN ({unlisted})"
        for packed, arrived in self._db.execute(f"{needed} ORDER BY rowid"):
            if found := self._find(impression := LoggedQuery(*msgpack.unpackb(packed)), arrived):
                self._add_to_page(found, impression, arrived)
        self._db.execute("DELETE FROM impressions")

    def events(self, row: Logged, arrived: float = 0.0) -> list[Event]:
        """Return a row's events, once its search has been added: its page, if no other row has
        given that, and then its clicks. Raises LeftOut if the row is of no use."""
        if (search := row.search) is None:
            return list(row.events)
        if found := self._find(search, arrived):
            page = self._page_from(found, row, search)
            events = page + [self._joined(c, found, search.query is None) for c in row.clicks]
        else:
            events = self._alone(row, search, arrived)
        if events or (self._stream and (row.clicks or search.position is not None)):
            return events
        if row.clicks:
            raise LeftOut(NO_QUERY)
        if search.shown is None:
            raise LeftOut(row.reason)
        if not (found and found.has_page):
            raise LeftOut(NO_PAGE)
        return []

    def _alone(self, row: Logged, search: LoggedQuery, arrived: float) -> list[Event]:
        """Return the events of clicks whose search is not known. In a stream, they wait for it.

        A click that may belong to a tracked search is written with its id alone, and the store
        finds its query.
        """
        events = [click.joined(search.query or "", search.id) for click in row.clicks]
        for click in row.clicks if self._stream else ():
            values = (click.query_id, msgpack.packb(click), click.time, arrived)
            self._db.execute("INSERT INTO orphans VALUES (?, ?, ?, ?)", values)
        return events if search.kept else []

    def _page_from(self, found: _Search, row: Logged, search: LoggedQuery) -> list[Event]:
        if search.shown is None or found.page & _WRITTEN or not found.has_page:
            return []
        if found.page & _LISTED and search.position is None:
            page = self._page(found, list(search.shown), search.time)
            return [] if any("shown" in (c.more or ()) for c in row.clicks) else [page]
        if found.page & _LISTED or self._stream or not search.passed_over:
            return []
        return [self._page(found, self._placed(found), search.time)]

    def _placed(self, found: _Search) -> list[str]:
        """Return the products from the first position up to any gap, which would shift the rest."""
        places = self._db.execute(
            "SELECT position, product FROM places WHERE search = ? ORDER BY position LIMIT ?",
            (found.rowid, limits.HITS),
        ).fetchall()
        whole = takewhile(lambda each: each[0] == each[1][0], enumerate(places, places[0][0]))
        return [product for _, (_, product) in whole]

    def _page(self, found: _Search, ids: list[str], time: float | None) -> Event:
        written = f"UPDATE searches SET used = 1, page = page | {_WRITTEN} WHERE rowid = ?"
        self._change(written, [found.rowid])
        about = {"user": found.user, "variant": found.variant, "search_id": found.link}
        return Event(found.query, (), shown=ids, time=time, **about)  # type: ignore[arg-type]

    def _joined(self, click: Orphan, found: _Search, needs_query: bool = True) -> Event:
        if not found.used:
            self._change("UPDATE searches SET used = 1 WHERE rowid = ?", [found.rowid])
        link = found.link if self._stream or found.has_page else None
        if click.kept and not found.has_page:
            # The store may have its page, unless this log has the search and no page for it.
            elsewhere = not needs_query or click.more or TRACKED.fullmatch(click.query_id)
            link = click.query_id if elsewhere else link
        if link is None:  # The id may then stand for the query's text, whoever typed it.
            return click.joined(found.query)
        return click.joined(found.query, link, found.user, found.variant)

    def join(self, orphan: Orphan) -> Event | None:
        """Join a click to its search, or return None if there is none."""
        found = self._find(LoggedQuery(orphan.query_id, None, orphan.time, orphan.user), 0.0)
        return None if found is None else self._joined(orphan, found)

    def nearest_query(self, search: LoggedQuery) -> Query:
        """Return the query that format 1 gave a joined click, which went by time alone."""
        nearest = f"{_SEARCH} WHERE {_PARTNERS} ORDER BY abs(time - ?2) LIMIT 1"
        found = self._db.execute(nearest, (search.id, search.time, self._window)).fetchone()
        return _Search(*found).query

    def close_pages(self, before: float) -> list[Event]:
        """Return the pages of the searches whose last impression arrived before a time."""
        pages = []
        for row in self._db.execute(f"{_SEARCH} WHERE touched < ?", [before]).fetchall():
            found = _Search(*row)
            if found.has_page and not found.page & (_LISTED | _WRITTEN):
                time = found.touched if found.time is None else found.time
                pages.append(self._page(found, self._placed(found), time))
            if found.has_page:  # Otherwise the rest of its impressions may yet come.
                self._db.execute("DELETE FROM places WHERE search = ?", [found.rowid])
            self._change("UPDATE searches SET touched = NULL WHERE rowid = ?", [found.rowid])
        return pages

    def expire(self, before: float, most: int) -> Iterator[tuple[str, int]]:
        """Drop the rows that arrived before a time, and all but the newest `most` of each kind.

        For each kind, yields a description and the count of those that found no partner.
        """
        self._db.create_function("was_written", 1, lambda each: Orphan(*msgpack.unpackb(each)).kept)
        for table, alone, reason in (
            ("orphans", "NOT was_written(orphan)", NO_QUERY),
            ("impressions", "1", NO_PAGE),
            ("searches", "NOT used", "searches that no click followed"),
        ):
            old = f"FROM {table} WHERE arrived < ? OR rowid <= (SELECT max(rowid) FROM {table}) - ?"
            count, rows = self._db.execute(
                f"SELECT total({alone}), count(*) {old}", (before, most)
            ).fetchone()
            if rows and table == "searches":
                places = f"DELETE FROM places WHERE search IN (SELECT rowid {old})"
                self._db.execute(places, (before, most))
            if rows:
                self._change(f"DELETE {old}", (before, most))
            if count:
                yield reason, int(count)


def _packed(query: Query) -> bytes:
    packed: bytes = msgpack.packb(query_record(query))
    return packed


def _key_of(packed: bytes | None) -> bytes | None:
    return packed and plain_key(parse_query(msgpack.unpackb(packed)))


def _is_another_shoppers(found: _Search, search: LoggedQuery) -> bool:
    """Return whether a row gives a page for an id and a query that already have someone else's."""
    if search.shown is None or not (found.user and search.user) or found.user == search.user:
        return False
    kind = _LISTED if search.position is None else _PLACED
    return found.page & (_LISTED | _PLACED) == kind
