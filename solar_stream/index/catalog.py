"""The view of the products topic: each product, its number, and every index over them."""

import time
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import msgpack
import numpy as np

from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.index import aliases, columns, lexicon, revisions
from solar_stream.index import versions as shelves
from solar_stream.index.buckets import BucketIndex
from solar_stream.index.lexicon import Document
from solar_stream.index.pages import PagedTable
from solar_stream.index.revisions import Revision
from solar_stream.index.view import View
from solar_stream.log import codec
from solar_stream.log.cursor import Rejection
from solar_stream.log.interface import Batch, Position, lag
from solar_stream.records import Product
from solar_stream.schema import Schema
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction
from solar_stream.util.progress import Progress, silent

_FORMAT = 1
RECORDS = "records"
_COVERED_AT_ONCE = 16_384


class Stored(NamedTuple):
    """A product that was checked when it was indexed, with its values as they were sent."""

    id: str
    title: str
    packed_fields: bytes
    """Apart, so that a search that returns no fields need not unpack them."""

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgpack.unpackb(self.packed_fields)
        return fields


class Version(NamedTuple):
    """A product, unpacked once for all the indexes."""

    id: str
    title: str
    fields: Mapping[str, Any]

    @classmethod
    def of(cls, stored: Stored) -> "Version":
        return cls(stored.id, stored.title, stored.fields)

    def document(self, schema: Schema) -> Document:
        return Document(self.title, schema.searched_text(self.fields))


_Versions: TypeAlias = Mapping[int, tuple[Version | None, Version | None]]
"""For each number, the product before a change and after it."""


class Catalog(View):
    """`numbers` maps id to number, for good. `records` maps number to product, while it exists."""

    topic = "products"
    batch = 8_192  # Each one rewrites the lists of most common terms, so larger is cheaper.

    def __init__(self, folder: Path, config: Config) -> None:
        tables = ["numbers", RECORDS, "keys", "added", "first seen", "rejected", columns.TABLE]
        tables += [lexicon.POSTINGS, lexicon.FORWARD, revisions.TABLE, aliases.TABLE]
        tables += shelves.TABLES
        super().__init__(Database.open(folder, tables, _FORMAT))
        self._numbers, self._records = self.db.tables["numbers"], self.db.tables[RECORDS]
        self.keys = PagedTable(self.db.tables["keys"], np.uint64)
        """Each number's `hashing.key`, by which the click counts know it."""
        self.added = PagedTable(self.db.tables["added"], np.float64)
        """The append time of each number's first record."""
        self.shelves = shelves.Shelves(self.db, config)
        self.revisions = revisions.Revisions(self.db)
        self.lexicon = lexicon.Lexicon(self.db)
        self.columns = columns.Columns(self.db)
        self.aliases = aliases.Aliases(self.db)
        self._schema = (0, Schema({}, {}))

    def buckets(self, txn: Transaction, model: str) -> BucketIndex | None:
        """The model's bucket index, if it is complete."""
        return self.shelves.complete(txn, model, self.numbered(txn))

    def cover(self, config: Config, live: str, progress: Progress = silent) -> None:
        """Complete the model's bucket index, in short transactions between other writers'."""
        model = config.model_id
        while True:
            with self.db.read() as txn:
                if self.buckets(txn, model):
                    return
            with self.db.write() as txn:
                shelved, count = self.shelves.make_room(txn, config, live), self.numbered(txn)
                numbers = range(shelved.covered, min(count, shelved.covered + _COVERED_AT_ONCE))
                present = {n: found.id for n in numbers if (found := self.record(txn, n))}
                ids = [present.get(n) or self.revisions.get(txn, n).removed_id for n in numbers]
                self.shelves.number(txn, numbers.start, ids, only=model)
                self.shelves.index(model, shelved).add(txn, present)
            progress("Indexing buckets", numbers.stop, count)

    def inherit_ages(self, keys: Sequence[int], times: Sequence[float]) -> None:
        """Before its first product, take from another host when each was first added. Compaction
        keeps only the last record, and would make every product with a new price look new."""
        with self.db.write() as txn:
            if not self.numbered(txn):
                rows = sorted(zip(keys, map(msgpack.packb, times), strict=True))
                table = txn.cursor(self.db.tables["first seen"])
                table.putmulti((key.to_bytes(8), row) for key, row in rows)

    def size(self, txn: Transaction) -> int:
        """How many products there are."""
        return txn.stat(self._records)["entries"]

    def numbered(self, txn: Transaction) -> int:
        """How many numbers are in use, those of removed products included."""
        return txn.stat(self._numbers)["entries"]

    def number(self, txn: Transaction, id_: str) -> int | None:
        """The id's number, even if its product has been removed."""
        key = txn.get(id_.encode(), db=self._numbers)
        return None if key is None else int.from_bytes(key)

    def present(self, txn: Transaction, ids: Sequence[str]) -> dict[str, int]:
        """The numbers of those ids that are in the catalog, in the order given."""
        numbered = txn.cursor(self._numbers).getmulti([id_.encode() for id_ in ids])
        if not numbered:
            return {}
        records = txn.cursor(self._records)
        return {id_.decode(): int.from_bytes(key) for id_, key in numbered if records.set_key(key)}

    def record(self, txn: Transaction, number: int) -> Stored | None:
        packed = txn.get(number.to_bytes(8), db=self._records)
        return None if packed is None else Stored(*msgpack.unpackb(packed))

    def find(self, txn: Transaction, id_: str) -> Stored | None:
        number = self.number(txn, id_)
        return None if number is None else self.record(txn, number)

    def records(self, txn: Transaction, start: int = 0) -> Iterator[tuple[int, Stored]]:
        cursor = txn.cursor(self._records)
        for key, packed in cursor if cursor.set_range(start.to_bytes(8)) else ():
            yield int.from_bytes(key), Stored(*msgpack.unpackb(packed))

    def products(self) -> Iterator[Product]:
        """A page at a time, so that a slow caller holds no transaction open."""
        start = 0
        while True:
            with self.db.read() as txn:
                page, schema = list(islice(self.records(txn, start), 1_024)), self.schema(txn)
            if not page:
                return
            yield from (Product(p.id, p.title, schema.converted(p.fields)) for _, p in page)
            start = page[-1][0] + 1

    def get(self, id_: str) -> Product | None:
        with self.db.read() as txn:
            if (found := self.find(txn, id_)) is None:
                return None
            return Product(found.id, found.title, self.schema(txn).converted(found.fields))

    def schema(self, txn: Transaction) -> Schema:
        """Shared between readers, so copy it before it observes anything."""
        cached, version = self._schema, self.db.get(txn, "schema version", 0)
        if cached[0] != version:
            self._schema = cached = version, Schema(*self.db.get(txn, "schema", ({}, {})))
        return cached[1]

    def position_in(self, txn: Transaction) -> Position:
        return dict(self.db.get(txn, "position", {}))

    def _apply(self, txn: Transaction, batch: Batch) -> Sequence[Rejection]:
        before = self.schema(txn)
        schema = before.copy()
        changes: dict[str, Product | None] = {}
        times: dict[str, float] = {}
        revised: dict[str, Revision] = {}
        rejections = []
        for entry in batch.entries:
            try:
                if override := codec.decode_override(entry):
                    schema = schema.overridden(*override)
                    continue
                id_, product, patch = codec.decode_product(entry)
            except InputError as error:
                rejections.append(Rejection(entry, str(error)))
                continue
            logged = product
            if patch and product and self._last_stamp(txn, id_, revised) >= patch.after:
                current = changes[id_] if id_ in changes else self._product(txn, id_)
                product = revisions.patched(current, product, patch.names)
            changes[id_] = product
            times.setdefault(id_, entry.time)
            merged = product is not logged and product != logged
            stamp = revisions.stamp(entry.partition, entry.offset)
            revised[id_] = Revision(stamp, merged, "" if product else id_)
            # The product stays. Types are inferred in log order, which compaction changes, so
            # dropping it here would let two hosts hold different catalogs.
            if product and (misfits := schema.observe(product.fields)):
                reason = f"the product was indexed, but filters will miss it: {misfits[0]}"
                rejections.append(Rejection(entry, reason))
        if (schema.inferred, schema.overrides) != (before.inferred, before.overrides):
            self._adopt(txn, before, schema)
        self._index(txn, self._store(txn, changes, times, revised), schema, schema)
        self._note_holes(txn, batch)
        self.db.put(txn, "position", batch.position)
        return rejections

    def _last_stamp(self, txn: Transaction, id_: str, revised: Mapping[str, Revision]) -> int:
        if id_ in revised:
            return revised[id_].stamp
        number = self.number(txn, id_)
        return -1 if number is None else self.revisions.get(txn, number).stamp

    def _product(self, txn: Transaction, id_: str) -> Product | None:
        found = self.find(txn, id_)
        return found and Product(found.id, found.title, found.fields)

    def _note_holes(self, txn: Transaction, batch: Batch) -> None:
        """A hole may have been a tombstone. `resync` judges that by how stale the index was."""
        now = time.time()
        current_as_of = self.db.get(txn, "current as of", now)
        if lag(self.position_in(txn), batch.position) > len(batch.entries):
            staleness = max(now - current_as_of, self.db.get(txn, "stale for", 0))
            self.db.put(txn, "stale for", staleness)
        self.db.put(
            txn, "current as of", max([current_as_of, *(e.time for e in batch.entries[-1:])])
        )

    def forget(self, txn: Transaction, numbers: Mapping[int, str]) -> None:
        """Remove products whose tombstones it has missed."""
        revised = {
            id_: Revision(self.revisions.get(txn, n).stamp, False, id_)
            for n, id_ in numbers.items()
        }
        schema = self.schema(txn)
        self._index(txn, self._store(txn, dict.fromkeys(revised), {}, revised), schema, schema)

    def _adopt(self, txn: Transaction, before: Schema, after: Schema) -> None:
        """Store the schema, and index again any field whose treatment it changes."""
        self.db.put(txn, "schema", (after.inferred, after.overrides))
        self.db.put(txn, "schema version", self.db.get(txn, "schema version", 0) + 1)
        treated_anew = {
            name
            for name, field in after.fields.items()
            if field != before.fields.get(name)
            and (name in before.fields or name in after.overrides)
        }
        if treated_anew:
            products = ((number, Version.of(stored)) for number, stored in self.records(txn))
            affected = ((n, (p, p)) for n, p in products if treated_anew & p.fields.keys())
            while versions := dict(islice(affected, 4_096)):
                self._index(txn, versions, before, after)

    def _store(
        self,
        txn: Transaction,
        changes: Mapping[str, Product | None],
        times: Mapping[str, float],
        revised: Mapping[str, Revision],
    ) -> _Versions:
        first = self.numbered(txn)
        numbered: list[str] = []
        versions, by_number, pack = {}, {}, msgpack.Packer().pack
        known = dict(txn.cursor(self._numbers).getmulti([id_.encode() for id_ in changes]))
        for id_, product in changes.items():
            if key := known.get(id_.encode()):
                number = int.from_bytes(key)
                old = Version.of(stored) if (stored := self.record(txn, number)) else None
            elif product:
                number, old = first + len(numbered), None
                numbered.append(id_)
                txn.put(id_.encode(), number.to_bytes(8), db=self._numbers)
            else:
                continue
            versions[number] = old, Version(id_, product.title, product.fields) if product else None
            by_number[number] = revised[id_]
            if product:
                record = pack((id_, product.title, pack(product.fields)))
                txn.put(number.to_bytes(8), record, db=self._records)
            else:
                txn.delete(number.to_bytes(8), db=self._records)
        keys, added = [hashing.key(id_) for id_ in numbered], [times[id_] for id_ in numbered]
        if txn.stat(inherited := self.db.tables["first seen"])["entries"]:
            for i, key_ in enumerate(keys):
                if row := txn.pop(key_.to_bytes(8), inherited):
                    added[i] = msgpack.unpackb(row)
        self.keys.append(txn, first, np.array(keys, np.uint64))
        self.added.append(txn, first, np.array(added))
        if numbered:
            self.shelves.number(txn, first, numbered)
        self.revisions.put(txn, by_number)
        return versions

    def _index(self, txn: Transaction, versions: _Versions, before: Schema, after: Schema) -> None:
        """Write only what differs: a new price touches one page of one column, and no postings."""
        old_text, new_text, values = {}, {}, {}
        for number, (old, new) in versions.items():
            was, now = old and old.document(before), new and new.document(after)
            if was and was != now:
                old_text[number] = was
            if now and was != now:
                new_text[number] = now
            old_fields, new_fields = old.fields if old else {}, new.fields if new else {}
            if product := old or new:
                self.aliases.change(txn, product.id, aliases.of(old_fields), aliases.of(new_fields))
            for name in old_fields.keys() | new_fields.keys():
                value = after.filtered_value(name, new_fields)
                # Compared as text, because to Python 1 equals True.
                if not old or repr(value) != repr(before.filtered_value(name, old_fields)):
                    values[name, number] = value
        self.shelves.change(
            txn,
            {n: new.id for n, (old, new) in versions.items() if new and not old},
            {n: old.id for n, (old, new) in versions.items() if old and not new},
        )
        self.lexicon.change(txn, old_text, new_text)
        self.columns.change(txn, values)
