"""Catalog changes: checked against the schema, appended to the log, and applied to the index."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from solar_stream import files, importing
from solar_stream.database import Transaction
from solar_stream.errors import InputError, NotFoundError, shown
from solar_stream.home import Home
from solar_stream.log import codec
from solar_stream.log.interface import Message
from solar_stream.progress import Progress, silent
from solar_stream.records import Product
from solar_stream.schema import Field, Schema, check_override, fits


class CatalogWriter:
    """Writers on one machine take turns, so that none merges into a version that has just gone."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._catalog = home.catalog
        self._reader = home.log.reader("products")

    @contextmanager
    def _turn(self, progress: Progress = silent) -> Iterator[None]:
        with files.lock(self._home.path / "locks/catalog"):
            self._catalog.read_until(self._reader, self._home.log.end("products"), progress)
            yield

    def catch_up(self, progress: Progress = silent) -> None:
        with self._turn(progress):
            pass

    def _append(self, messages: list[Message]) -> None:
        if messages:
            self._catalog.read_until(self._reader, self._home.log.append("products", messages))

    def checker(self, *, merge: bool, must_exist: bool = False) -> "Checker":
        with self._turn(), self._catalog.db.read() as txn:
            return Checker(self._home, self._catalog.schema(txn).copy(), merge, must_exist)

    def write(self, checked: Iterable[Message], *, merge: bool, progress: Progress = silent) -> int:
        """Write what a `Checker` made, leaving out whatever would change nothing."""

        def write_batch(batch: list[Message]) -> None:
            with self._turn():
                with self._catalog.db.read() as txn:
                    changes = list(self._changes(txn, batch, merge))
                self._append(changes)

        return importing.in_batches(self._home, checked, write_batch, progress)

    def _changes(self, txn: Transaction, batch: list[Message], merge: bool) -> Iterator[Message]:
        written: dict[bytes | None, Message] = {}
        for message in batch:
            if earlier := written.get(message.key):
                current = codec.unpack(earlier.value)
            else:
                current = _current(self._home, txn, (message.key or b"").decode())
            if merge:
                message = codec.encode_product(_merged(current, codec.unpack(message.value)))
            if current is None or not _same(current, codec.unpack(message.value)):
                written[message.key] = message
                yield message

    def remove(self, ids: Iterable[str]) -> int:
        with self._turn():
            with self._catalog.db.read() as txn:
                present = self._catalog.present(txn, list(ids))
            self._append([codec.encode_removal(id_) for id_ in present])
        return len(present)

    def set_field(self, name: str, change: dict[str, Any]) -> Field:
        check_override(name, change)
        with self._turn():
            with self._catalog.db.read() as txn:
                schema = self._catalog.schema(txn)
                for _, product in self._catalog.records(txn) if "type" in change else ():
                    if not fits(change["type"], value := product.fields.get(name)):
                        raise InputError(
                            f"{name!r} cannot have the type {change['type']}: the product "
                            f"{shown(product.id)} has {shown(value)} there."
                        )
            override = schema.overrides.get(name, {}) | change
            self._append([codec.encode_override(name, override)])
        return schema.overridden(name, override).fields[name]

    def close(self) -> None:
        self._reader.close()


class Checker:
    """Checks the products of one call in order, as the schema will see them, and encodes them."""

    def __init__(self, home: Home, schema: Schema, merge: bool, must_exist: bool) -> None:
        self._home, self._schema = home, schema
        self._merge, self._must_exist = merge, must_exist

    def __call__(self, given: object) -> Message:
        product = given if isinstance(given, Product) else Product.from_record(given)
        if misfits := self._schema.observe(product.fields):
            raise InputError(misfits[0])
        record = product.to_record()
        if self._merge:
            if isinstance(given, Mapping) and "title" in given:  # Naming it as empty clears it.
                record["title"] = product.title
            with self._home.catalog.db.read() as txn:
                current = _current(self._home, txn, product.id)
            if current is None and self._must_exist:
                raise NotFoundError(f"there is no product {shown(product.id)} to update.")
            codec.encode_product(_merged(current, record))  # The whole must be within the limits.
        return Message(product.id.encode(), codec.pack(record))


def _current(home: Home, txn: Transaction, id_: str) -> dict[str, Any] | None:
    found = home.catalog.find(txn, id_)
    return found and {"id": id_, **({"title": found.title} if found.title else {}), **found.fields}


def _merged(current: Mapping[str, Any] | None, change: Mapping[str, Any]) -> dict[str, Any]:
    """Null removes a field."""
    merged = {**(current or {}), **change}
    return {name: v for name, v in merged.items() if v is not None or name not in change}


def _same(a: object, b: object) -> bool:
    """Compared as JSON too, because to Python 1 equals True."""
    return a == b and json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)
