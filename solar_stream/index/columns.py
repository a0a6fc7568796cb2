"""Each filtered field's values, laid out so that a filter is one scan at memory speed."""

import re
import struct
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import mmh3
import numpy as np
from numpy.typing import NDArray

from solar_stream.database import Database, Transaction
from solar_stream.index.lexicon import without
from solar_stream.schema import scalars

TABLE = "columns"

CELL = np.dtype([("number", "<u4"), ("bits", "<u8")])

_PAGE = 1_024
_CELL = struct.Struct("<IQ")
_NAN = 0x7FF8 << 48
# Text that is a number as prices are written. Codes such as 04433 or 12e3 are not.
_PLAIN_NUMBER = re.compile(r"-?(0|[1-9]\d{0,14})(\.\d{1,15})?", re.ASCII)


def bits(value: str | float | bool) -> int:
    """A number's float64 bits, or else a NaN whose payload is a hash of the text.

    So equality compares bits, and a range compares floats, which no text passes.
    """
    if isinstance(value, bool) or (isinstance(value, int) and abs(value) >= 10**15):
        value = str(value)
    if isinstance(value, str):
        value = value.strip()
        if not _PLAIN_NUMBER.fullmatch(value):
            return _NAN | mmh3.hash64(value.casefold(), signed=False)[0] >> 13
    return int.from_bytes(struct.pack("<d", float(value) + 0.0), "little")  # + 0.0 turns -0 into 0.


def cells(number: int, value: Any) -> bytes:
    return b"".join([_CELL.pack(number, bits(item)) for item in scalars(value) if item != ""])


class Columns:
    """Maps (field, page of numbers) to cells. A product with a list has a cell for each item."""

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def read(self, txn: Transaction, name: str, count: int) -> NDArray[Any]:
        keys = [_key(name, page) for page in range(-(-count // _PAGE))]
        return np.frombuffer(
            b"".join([page for _, page in txn.cursor(self._table).getmulti(keys)]), CELL
        )

    def change(self, txn: Transaction, values: Mapping[tuple[str, int], Any]) -> None:
        """Set the value of each (field, number). None clears it."""
        pages: dict[tuple[str, int], dict[int, Any]] = defaultdict(dict)
        for (name, number), value in values.items():
            pages[name, number // _PAGE][number] = value
        for (name, page), changed in pages.items():
            key = _key(name, page)
            kept = without(
                np.frombuffer(txn.get(key, b"", self._table), CELL), np.array(list(changed))
            )
            txn.put(key, kept + b"".join(map(cells, changed, changed.values())), db=self._table)


def _key(name: str, page: int) -> bytes:
    return name.encode() + b"\xff" + page.to_bytes(4)
