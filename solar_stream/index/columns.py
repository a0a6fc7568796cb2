"""Each filtered field's values, laid out so that a filter is one scan at memory speed."""

import struct
import unicodedata
from array import array
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeAlias

import mmh3
import numpy as np
from numpy.typing import NDArray

from solar_stream.schema import EXACT, as_number, as_text, scalars
from solar_stream.util.database import Database, Transaction

TABLE = "columns"
GROUPS, TITLES = "", "title"
"""Two columns that no field can be called. The first has a cell for every product: the exact name
of its `group`, or 0. The second has no cells, but its versions say which titles have changed."""

CELL = np.dtype([("doc_id", "<u4"), ("bits", "<u8")])

Values: TypeAlias = Mapping[str, Mapping[int, Any]]
"""Maps each field's name to its value for some doc ids."""

PAGE = 1_024
_CELL, _NUMBER_CELL = struct.Struct("<IQ"), struct.Struct("<Id")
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
    if type(value) is float or (type(value) is int and abs(value) <= EXACT):
        return _NUMBER_CELL.pack(doc_id, value + 0.0)
    if isinstance(value, list | dict) or value is None:
        return b"".join([cells(doc_id, item) for item in scalars(value)])
    return _CELL.pack(doc_id, bits(value))


def group_name(value: Any) -> str:
    """Return what a product shares with its variants, or "". It is an id, so it is exact."""
    names = [name for each in scalars(value) if (name := as_text(each).strip())]
    return f"group {names}" if names else ""


def group_value(fields: Mapping[str, Any]) -> str | float:
    """Return a product's value in `GROUPS`. It is in hex, as a column ignores letter case."""
    return group_name(fields["group"]).encode().hex(" ") or 0 if "group" in fields else 0


def differences(old: Values, new: Values) -> Values:
    """Return the new values that differ from the old, with None for those that have gone."""
    found = dict(new)
    for name, was in old.items():
        found[name] = now = dict.fromkeys(was) | dict(new.get(name, {}))
        for doc_id, value in was.items():
            if repr(value) == repr(now[doc_id]):  # As text, because to Python 1 equals True.
                del now[doc_id]
    return {name: values for name, values in found.items() if values}


def _packed(doc_ids: list[int], values: list[Any]) -> bytes:
    """Return the `cells` of each value. Most columns are all floats, or a few texts repeated."""
    kinds, found = set(map(type, values)), np.empty(len(doc_ids), CELL)
    if kinds == {str} and all(map(str.strip, distinct := set(values))):
        found["bits"] = [*map({text: _text_bits(text) for text in distinct}.get, values)]
    elif kinds <= {int, float} and max(map(abs, values)) <= EXACT:
        found["bits"] = (np.array(values, np.float64) + 0.0).view(np.uint64)
    else:
        return b"".join(map(cells, doc_ids, values))
    found["doc_id"] = doc_ids
    return found.tobytes()


class Columns:
    """Maps (field, page of doc ids) to cells. A product with a list has a cell for each item."""

    def __init__(self, db: Database) -> None:
        self._db, self._table = db, db.tables[TABLE]

    def read(self, txn: Transaction, name: str, count: int) -> NDArray[Any]:
        """Return a field's cells, from the pages that cover the first `count` doc ids."""
        keys = [_key(name, page) for page in range(-(-count // PAGE))]
        pages = [page for _, page in txn.cursor(self._table).getmulti(keys)]
        return np.frombuffer(b"".join(pages), CELL)

    def page(self, txn: Transaction, name: str, page: int) -> NDArray[Any]:
        return np.frombuffer(txn.get(_key(name, page), b"", self._table), CELL)

    def versions(self, txn: Transaction, name: str) -> bytes:
        """Return how often each of a field's pages has changed, as uint32s."""
        return bytes(self._db.get(txn, f"column {name}", b""))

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

    def change(self, txn: Transaction, values: Values) -> None:
        """Set each field's value for some doc ids. None clears it."""
        for name, by_doc_id in values.items():
            doc_ids = np.sort(np.fromiter(by_doc_id, np.int64, len(by_doc_id)))
            pages, starts = np.unique(doc_ids // PAGE, return_index=True)
            for page, changed in zip(pages.tolist(), np.split(doc_ids, starts[1:]), strict=True):
                stored, touched = self.page(txn, name, page), np.zeros(PAGE, np.bool_)
                touched[changed % PAGE], listed = True, changed.tolist()
                kept = stored[~touched[stored["doc_id"] % PAGE]].tobytes()
                added = _packed(listed, [*map(by_doc_id.__getitem__, listed)])
                txn.put(_key(name, page), kept + added, db=self._table)
            self.touch(txn, name, pages.tolist())

    def touch(self, txn: Transaction, name: str, pages: Collection[int]) -> None:
        """Note that these pages of a field have changed."""
        if pages:
            versions = array("I", self.versions(txn, name))
            versions.extend([0] * (max(pages) + 1 - len(versions)))
            for page in pages:
                versions[page] += 1
            self._db.put(txn, f"column {name}", versions.tobytes())


def _key(name: str, page: int) -> bytes:
    return name.encode() + b"\xff" + page.to_bytes(4)
