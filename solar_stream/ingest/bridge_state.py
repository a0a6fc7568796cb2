"""A bridge's durable state, kept in one SQLite file so that it changes atomically."""

import json
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from solar_stream.errors import StoreError, UnavailableError, check_format
from solar_stream.formats.joining import Joiner
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.util import files

FOLDER = "bridges"

_FORMAT = 2
_TABLES = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS meta (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE IF NOT EXISTS outbox (seq INTEGER PRIMARY KEY AUTOINCREMENT, value BLOB);
PRAGMA user_version = {_FORMAT};
"""


class BridgeState:
    """Holds a bridge's positions, its waiting clicks, impressions and searches, and its outbox.

    Events wait in the outbox, each with a seq, until the log has them. So one that is sent twice
    counts once.
    """

    def __init__(self, path: Path, window: float) -> None:
        self._path = path
        files.make_folder(path.parent)
        with self._errors():
            self._db = sqlite3.connect(path)
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            check_format(str(path), version or 1, _FORMAT)
            self._db.executescript(_TABLES)
            self.joiner = Joiner(self._db, window, stream=True)
        with self.changing():
            self.put("source", self.get("source", f"bridge:{os.urandom(16).hex()}"))

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"cannot use {self._path}: {error}.") from None
        except sqlite3.DatabaseError as error:
            raise StoreError(f"{self._path} is damaged: {error}.") from None

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Run the block in one transaction."""
        with self._errors(), self._db:
            yield

    def get(self, name: str, default: Any = None) -> Any:
        with self._errors():
            found = self._db.execute("SELECT value FROM meta WHERE name = ?", [name]).fetchone()
        return json.loads(found[0]) if found else default

    def put(self, name: str, value: object) -> None:
        self._db.execute("REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))

    def post(self, messages: Iterable[Message]) -> None:
        """Add events to the outbox. Call it inside `changing`."""
        self._db.executemany("INSERT INTO outbox (value) VALUES (?)", ([m.value] for m in messages))

    def outbox(self) -> list[Message]:
        """Return the waiting events in order, each with this bridge's source and its seq."""
        source = self.get("source")
        with self._errors():
            rows = self._db.execute("SELECT seq, value FROM outbox ORDER BY seq").fetchall()
        return [codec.with_source(Message(None, value), source, seq) for seq, value in rows]

    def empty_outbox(self) -> None:
        with self.changing():
            self._db.execute("DELETE FROM outbox")

    def close(self) -> None:
        self._db.close()


def copy_all(store: Path, target: Path) -> None:
    """Copy every bridge's state into another store folder.

    Each copy is consistent, even while its bridge runs.
    """
    for path in (store / FOLDER).glob("*.sqlite"):
        files.make_folder(target / FOLDER)
        with (
            closing(sqlite3.connect(path)) as live,
            closing(sqlite3.connect(target / FOLDER / path.name)) as copy,
        ):
            live.backup(copy)
