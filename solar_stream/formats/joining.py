"""Joins clicks to the queries whose ids they carry, in either order. Its state is in SQLite."""

import sqlite3
from collections.abc import Iterator

import msgpack

from solar_stream.formats.click_rows import LoggedQuery, Orphan
from solar_stream.records import Event, parse_query, query_record

NO_QUERY = "clicks whose query was not found"

_TABLES = """
CREATE TABLE IF NOT EXISTS searches (
    id TEXT, query BLOB, time REAL, arrived REAL, used INTEGER DEFAULT 0
);
CREATE TABLE IF NOT EXISTS orphans (id TEXT, orphan BLOB, time REAL, arrived REAL);
CREATE INDEX IF NOT EXISTS searches_by_id ON searches (id);
CREATE INDEX IF NOT EXISTS orphans_by_id ON orphans (id);
"""
_PARTNERS = "id = :id AND coalesce(abs(time - :time), 0) <= :window"


class Joiner:
    """Pairs a click with a search that has its query's id and lies within `window` seconds of it.

    If either lacks a time, they count as within the window. The caller commits the database.
    """

    def __init__(self, db: sqlite3.Connection, window: float) -> None:
        self._db, self._window = db, window
        db.executescript(_TABLES)

    def _near(self, id_: str, time: float | None) -> dict[str, object]:
        return {"id": id_, "time": time, "window": self._window}

    def add_search(self, search: LoggedQuery, arrived: float = 0.0) -> list[Event]:
        """Remember a search, and return the events of the clicks that were waiting for it."""
        near, packed = self._near(search.id, search.time), msgpack.packb(query_record(search.query))
        waiting = self._db.execute(
            f"SELECT orphan FROM orphans WHERE {_PARTNERS} ORDER BY rowid", near
        ).fetchall()
        if waiting:
            self._db.execute(f"DELETE FROM orphans WHERE {_PARTNERS}", near)
        # UBI repeats the query on each of its events.
        same = f"SELECT 1 FROM searches WHERE {_PARTNERS} AND query = :query"
        if not self._db.execute(same, near | {"query": packed}).fetchone():
            row = (search.id, packed, search.time, arrived, bool(waiting))
            self._db.execute("INSERT INTO searches VALUES (?, ?, ?, ?, ?)", row)
        return [Orphan(*msgpack.unpackb(each)).joined(search.query) for (each,) in waiting]

    def join(self, orphan: Orphan) -> Event | None:
        """Join a click to the nearest search in time that has its query's id, or return None."""
        query = self.use(orphan.query_id, orphan.time)
        return None if query is None else orphan.joined(parse_query(msgpack.unpackb(query)))

    def use(self, id_: str, time: float | None) -> bytes | None:
        """Mark the nearest search with this id as clicked, and return its packed query or None."""
        found = self._db.execute(
            f"SELECT rowid, query FROM searches WHERE {_PARTNERS} ORDER BY abs(time - :time)",
            self._near(id_, time),
        ).fetchone()
        if found:
            self._db.execute("UPDATE searches SET used = 1 WHERE rowid = ?", found[:1])
        return found[1] if found else None

    def keep(self, orphan: Orphan, arrived: float) -> None:
        """Hold a click until its search arrives, or it expires."""
        row = (orphan.query_id, msgpack.packb(orphan), orphan.time, arrived)
        self._db.execute("INSERT INTO orphans VALUES (?, ?, ?, ?)", row)

    def expire(self, before: float, most: int) -> Iterator[tuple[str, int]]:
        """Drop clicks and searches that arrived before a time, and all but the newest `most`.

        For each of the two kinds, yields a description and the count of those that found no
        partner.
        """
        for table, alone, reason in (
            ("orphans", "1", NO_QUERY),
            ("searches", "NOT used", "searches that no click followed"),
        ):
            old = f"FROM {table} WHERE arrived < ? OR rowid <= (SELECT max(rowid) FROM {table}) - ?"
            (count,) = self._db.execute(f"SELECT total({alone}) {old}", (before, most)).fetchone()
            self._db.execute(f"DELETE {old}", (before, most))
            if count:
                yield reason, int(count)
