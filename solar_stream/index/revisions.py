"""Tracks where in the log each product last changed, so that racing updates can be merged.

An update logs the whole product, so that compaction may keep it alone. Two hosts that update one
product at once would then undo each other's fields. So an update also names its fields and how far
its writer had read, and if the product has changed since, every view applies only those fields.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from solar_stream.errors import InputError
from solar_stream.log.continuity import PARTITIONS
from solar_stream.log.interface import Position
from solar_stream.records import Product
from solar_stream.util.database import Database, Transaction

TABLE = "revisions"
_OFFSETS = 2**48


def stamp(partition: int, offset: int) -> int:
    """Turn a place in the products topic into one number that only rises.

    It keeps rising from one incarnation of the topic to the next.
    """
    return partition // PARTITIONS * _OFFSETS + offset


def stamp_of(position: Position) -> int:
    """Return the stamp of a position in the products topic."""
    return stamp(*max(position.items(), default=(0, 0)))


class Revision(NamedTuple):
    """A product's last change, with the `stamp` of the record that made it."""

    stamp: int
    merged: bool = False
    """Whether a merge left the product different from its last record.

    It stays so until a writer logs the product again.
    """
    removed_id: str = ""
    """The id of a removed product. Nothing else leads from its doc id back to its id."""


class Revisions:
    """Maps each doc id to its `Revision`."""

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def get(self, txn: Transaction, doc_id: int) -> Revision:
        row = txn.get(doc_id.to_bytes(4), b"", self._table)
        packed = int.from_bytes(row[:8])
        return Revision(packed >> 1, bool(packed & 1), row[8:].decode())

    def put(self, txn: Transaction, revisions: Mapping[int, Revision]) -> None:
        rows = [
            (doc_id.to_bytes(4), (stamp << 1 | merged).to_bytes(8) + removed_id.encode())
            for doc_id, (stamp, merged, removed_id) in revisions.items()
        ]
        txn.cursor(self._table).putmulti(rows)


def patched(current: Product | None, logged: Product, names: Sequence[str]) -> Product | None:
    """Return the current product, with the named fields taken from the logged one.

    A removed product stays removed.
    """
    if current is None:
        return None
    record = {name: value for name, value in current.to_record().items() if name not in names}
    record |= {name: value for name, value in logged.to_record().items() if name in names}
    try:
        return Product.from_record(record)
    except InputError:  # Together they are past a limit.
        return logged
