"""Each filtered field's values, laid out so that a filter is one scan at memory speed."""

import struct
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import mmh3
import numpy as np
from numpy.typing import NDArray

from solar_stream.schema import EXACT, as_number, scalars
from solar_stream.util.database import Database, Transaction

TABLE = "columns"

CELL = np.dtype([("doc_id", "<u4"), ("bits", "<u8")])

_PAGE = 1_024
_CELL = struct.Struct("<IQ")
_NAN = 0x7FF8 << 48


def bits(value: str | float | bool) -> int:
    """Encode a value in 64 bits: a number as a float64, and text as a NaN that holds its hash.

    So an equality filter compares bits, and a range filter compares floats, which no text passes.
    """
    if not isinstance(value, str):
        if not isinstance(value, bool) and not (isinstance(value, int) and abs(value) > EXACT):
            return int.from_bytes(struct.pack(">d", value + 0.0))  # + 0.0 turns -0 into 0.
        value = str(value)
    value = value.strip()
    if value[-1:].isdigit() and (number := as_number(value)) is not None:
        return bits(number)
    return _NAN | mmh3.mmh3_x64_128_utupledigest(value.casefold().encode())[0] >> 13


def all_bits(value: Any) -> list[int]:
    """Return the `bits` of each item in a value, leaving out blank text."""
    return [bits(item) for item in scalars(value) if not isinstance(item, str) or item.strip()]


def cells(doc_id: int, value: Any) -> bytes:
    """Pack one (doc id, bits) cell for each item in a product's value."""
    return b"".join([_CELL.pack(doc_id, each) for each in all_bits(value)])


class Columns:
    """Maps (field, page of doc ids) to cells. A product with a list has a cell for each item."""

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def read(self, txn: Transaction, name: str, count: int) -> NDArray[Any]:
        """Return a field's cells, from the pages that cover the first `count` doc ids."""
        keys = [_key(name, page) for page in range(-(-count // _PAGE))]
        pages = [page for _, page in txn.cursor(self._table).getmulti(keys)]
        return np.frombuffer(b"".join(pages), CELL)

    def change(self, txn: Transaction, values: Mapping[tuple[str, int], Any]) -> None:
        """Set the value of each (field, doc id). None clears it."""
        pages: dict[tuple[str, int], dict[int, Any]] = defaultdict(dict)
        for (name, doc_id), value in values.items():
            pages[name, doc_id // _PAGE][doc_id] = value
        for (name, page), changed in pages.items():
            key = _key(name, page)
            stored = np.frombuffer(txn.get(key, b"", self._table), CELL)
            touched = np.zeros(_PAGE, np.bool_)
            touched[np.array(list(changed)) % _PAGE] = True
            kept = stored[~touched[stored["doc_id"] % _PAGE]].tobytes()
            txn.put(key, kept + b"".join(map(cells, changed, changed.values())), db=self._table)


def _key(name: str, page: int) -> bytes:
    return name.encode() + b"\xff" + page.to_bytes(4)
