"""Each filtered field's values, laid out so that a filter is one scan at memory speed."""

import struct
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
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
    return _text_bits(value)


def _text_bits(value: str) -> int:
    value = (value.lower() if value.isascii() else _folded(value)).strip()
    if value[-1:].isdigit() and (number := as_number(value)) is not None:
        return bits(number)
    return _NAN | mmh3.mmh3_x64_128_utupledigest(value.encode())[0] >> 13


def _folded(text: str) -> str:
    """Return one form of a text's equivalent spellings. Accents still count, but Turkish dots do
    not, as "İPEK" and "ipek" differ only in case."""
    folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    return folded.replace("i\u0307", "i").replace("\u0131", "i")


def cells(doc_id: int, value: Any) -> bytes:
    """Pack one (doc id, bits) cell for each item in a product's value that is not blank."""
    if type(value) is str:
        return _CELL.pack(doc_id, _text_bits(value)) if value and not value.isspace() else b""
    if isinstance(value, list | dict) or value is None:
        return b"".join([cells(doc_id, item) for item in scalars(value)])
    return _CELL.pack(doc_id, bits(value))


class Columns:
    """Maps (field, page of doc ids) to cells. A product with a list has a cell for each item."""

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def read(self, txn: Transaction, name: str, count: int) -> NDArray[Any]:
        """Return a field's cells, from the pages that cover the first `count` doc ids."""
        keys = [_key(name, page) for page in range(-(-count // _PAGE))]
        pages = [page for _, page in txn.cursor(self._table).getmulti(keys)]
        return np.frombuffer(b"".join(pages), CELL)

    def has(self, txn: Transaction, name: str) -> bool:
        """Return whether a field or a path has ever had a value."""
        cursor = txn.cursor(self._table)
        return cursor.set_range(first := _key(name, 0)) and cursor.key()[:-4] == first[:-4]

    def names(self, txn: Transaction, start: str = "") -> Iterator[str]:
        """Yield the fields and paths that have had values, and that start so."""
        cursor, key = txn.cursor(self._table), start.encode()
        while cursor.set_range(key) and cursor.key().startswith(start.encode()):
            yield (name := cursor.key()[:-5].decode())
            key = _key(name, 2**32 - 1)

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
