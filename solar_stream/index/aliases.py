"""The other ids of each product: its SKUs, and its variants' SKUs and ids."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from solar_stream.schema import scalars
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

TABLE = "aliases"

_FIELDS = {"sku", "skus", "variantsku", "variantskus", "variantid", "variantids", "variants"}


@lru_cache(maxsize=8_192)
def are_in(name: str) -> bool:
    """Return whether the field of this name holds aliases."""
    return name.lower().replace("_", "") in _FIELDS


def of(fields: Mapping[str, Any]) -> set[str]:
    """Return the aliases in a product's fields."""
    return {alias for name in filter(are_in, fields) for alias in _within(fields[name])}


def _within(value: Any) -> Iterator[str]:
    for item in value if isinstance(value, list) else [value]:
        found = [item.get("sku"), item.get("id")] if isinstance(item, dict) else item
        yield from (str(each) for each in scalars(found) if each != "")


class Aliases:
    """Maps an alias to its product's id.

    A key is the alias's hash and then the product's id, so that where several products share an
    alias, every node picks the same one.
    """

    def __init__(self, db: Database) -> None:
        self._table = db.tables[TABLE]

    def any(self, txn: Transaction) -> bool:
        """Return whether any product has an alias."""
        return bool(txn.stat(self._table)["entries"])

    def change(self, txn: Transaction, id_: str, before: set[str], after: set[str]) -> None:
        """Replace a product's aliases, writing only those that differ."""
        for alias in before - after:
            txn.delete(key(alias, id_), db=self._table)
        for alias in after - before:
            txn.put(key(alias, id_), b"", db=self._table)

    def owner(self, txn: Transaction, alias: str) -> str | None:
        """Return the id of the product that has this alias, or the lowest id if several do."""
        cursor, prefix = txn.cursor(self._table), key(alias, "")
        if cursor.set_range(prefix) and cursor.key().startswith(prefix):
            return cursor.key()[len(prefix) :].decode()
        return None


def key(alias: str, id_: str) -> bytes:
    """Return the table's key for one alias of one product."""
    return hashing.key(alias).to_bytes(8) + id_.encode()
