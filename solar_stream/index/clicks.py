"""The indexer's view of the events topic."""

from collections.abc import Sequence
from pathlib import Path

from solar_stream.database import Database, Transaction
from solar_stream.index.view import View
from solar_stream.log.cursor import Cursor, Rejection
from solar_stream.log.interface import Batch, Position

_FORMAT = 1


class Clicks(View):
    """Counts the events, and keeps those that were bad."""

    topic = "events"

    def __init__(self, folder: Path) -> None:
        super().__init__(Database.open(folder, ("rejected",), _FORMAT))

    def cursor(self, txn: Transaction) -> Cursor:
        return Cursor.from_json(self.db.get(txn, "cursor", {}))

    def position_in(self, txn: Transaction) -> Position:
        return self.cursor(txn).position

    def _apply(self, txn: Transaction, batch: Batch) -> Sequence[Rejection]:
        cursor, _, rejections = self.cursor(txn).advance(batch)
        self.db.put(txn, "cursor", cursor.to_json())
        return rejections
