"""Saves and restores the click counts as a checkpoint's blob, in bounded memory.

The blob is a stream of msgpack. Its first item is a map of the small values from the `meta` table.
Each later item is a table's name and some of its rows, in order of key.
"""

import io
import mmap
from itertools import islice
from pathlib import Path

import msgpack

from solar_stream.checkpoints import documents
from solar_stream.util.database import Database, Transaction

_VALUES = {
    "clock": 0.0,
    "midpoint": (0.0, 0.0, 0.0),
    "rejected": 0,
    "queries hand": b"",
    "products hand": b"",
    "searches hand": b"",
    "parts hand": b"",
    "users hand": b"",
    "askers hand": b"",
    "popular hand": b"",
    "calendar": None,
    "positions": None,
    "floods": None,
    "turns": None,
    "caps": ((), ()),
}
_ROWS = 1_024


def write(db: Database, txn: Transaction, path: Path) -> None:
    """Write the click counts to a file, as this transaction sees them."""
    with path.open("wb") as file:
        msgpack.pack({name: db.get(txn, name, empty) for name, empty in _VALUES.items()}, file)
        for name, table in db.tables.items():
            rows = iter(txn.cursor(table))
            while part := list(islice(rows, _ROWS)):
                msgpack.pack((name, part), file)


def restore(db: Database, txn: Transaction, content: mmap.mmap | bytes = b"") -> None:
    """Replace everything but the cursor with a dump's content, or with none empty the counts."""
    source = io.BytesIO(content) if isinstance(content, bytes) else content
    items = msgpack.Unpacker(source, use_list=False)
    with documents.interpreting("a checkpoint of the click counts"):
        for name, value in (_VALUES | next(items, {})).items():
            db.put(txn, name, value)
        for table in db.tables.values():
            txn.drop(table, delete=False)
        for name, rows in items:
            txn.cursor(db.tables[name]).putmulti(rows, append=True)
