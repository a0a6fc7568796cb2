"""Deletes the embedded log's superseded records of products, a few at a time.

Of each key it keeps the last record, as Kafka does. It also keeps the first, until the product is
removed, so that an index which is made again knows when each product was added.
"""

from itertools import islice

import msgpack

from solar_stream.util.database import Database, Transaction

TABLE = "kept products"
"""Maps a record's key to the offsets that are kept of it: the first if any, and then the last."""

_REACHED = "products compacted"
_LONGEST_KEY = 511


def step(db: Database, txn: Transaction, records: int) -> None:
    """Look at this many more records, and delete those that they supersede."""
    log, kept = db.tables["products"], db.tables[TABLE]
    cursor = txn.cursor(log)
    if not cursor.set_range(db.get(txn, _REACHED, 0).to_bytes(8)):
        return
    rows = [(offset, *_key_and_removal(row)) for offset, row in islice(cursor, records)]
    for offset, key, removal in rows:
        if key and len(key) <= _LONGEST_KEY:
            offsets = txn.get(key, b"", kept)
            first, last = offsets[:-8], offsets[-8:]
            if removal:
                gone, first = (first, last), b""
            elif first or (last and _key_and_removal(txn.get(last, b"", log))[1]):
                gone = b"", last
            else:
                gone, first = (b"", b""), last
            for each in filter(None, gone):
                txn.delete(each, db=log)
            txn.put(key, first + offset, db=kept)
    db.put(txn, _REACHED, int.from_bytes(rows[-1][0]) + 1)


def _key_and_removal(row: bytes) -> tuple[bytes | None, bool]:
    _, key, value = msgpack.unpackb(row)
    return key, value is None
