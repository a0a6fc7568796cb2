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
            earlier = [offsets[at : at + 8] for at in range(0, len(offsets), 8)]
            is_listed = bool(earlier) and not _key_and_removal(txn.get(earlier[0], b"", log))[1]
            staying = 1 if is_listed and not removal else 0  # The record that added it.
            for each in earlier[staying:]:
                txn.delete(each, db=log)
            txn.put(key, b"".join(earlier[:staying]) + offset, db=kept)
    db.put(txn, _REACHED, int.from_bytes(rows[-1][0]) + 1)


def _key_and_removal(row: bytes) -> tuple[bytes | None, bool]:
    _, key, value = msgpack.unpackb(row)
    return key, value is None
