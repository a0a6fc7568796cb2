"""The view of the products topic: each product, its doc id, and every index over them."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import msgpack
import numpy as np

from solar_stream.config import Config
from solar_stream.errors import InputError
from solar_stream.index import (
    aliases,
    columns,
    lexicon,
    revisions,
    rules,
    synonyms,
    vectors,
    versions,
)
from solar_stream.index.buckets import BucketIndex
from solar_stream.index.pages import PagedTable
from solar_stream.index.products import Stored, Unpacked, indexed
from solar_stream.index.revisions import Revision
from solar_stream.index.view import View
from solar_stream.log import codec
from solar_stream.log.batches import decode_products
from solar_stream.log.cursor import Rejection
from solar_stream.log.interface import Batch, Entry, Position, lag
from solar_stream.records import Product
from solar_stream.schema import Schema
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction
from solar_stream.util.progress import Progress, silent

_FORMAT = 2
IDS, RECORDS = "numbers", "records"
PASSED_OVER = "passed over by format 1"
_COVERED_AT_ONCE = 16_384


_Changes: TypeAlias = Mapping[int, tuple[Unpacked | None, Unpacked | None]]
"""For each doc id, the product before a change and after it."""


class Catalog(View):
    """The products, and every index over them.

    The table `numbers` maps a product's id to its doc id, which it keeps even after removal. The
    table `records` maps a doc id to its product, for as long as the product exists.
    """

    topic = "products"
    batch = 16_384  # Each batch rewrites most common terms' postings, so larger is cheaper.

    def __init__(self, folder: Path, config: Config) -> None:
        tables = [IDS, RECORDS, "keys", "added", "first seen", "rejected", columns.TABLE]
        tables += [*lexicon.TABLES, revisions.TABLE, aliases.TABLE, synonyms.TABLE, rules.TABLE]
        tables += [*versions.TABLES, *vectors.TABLES]
        super().__init__(Database.open(folder, tables, _FORMAT))
        self._doc_ids, self._records = self.db.tables[IDS], self.db.tables[RECORDS]
        self.keys = PagedTable(self.db.tables["keys"], np.uint64)
        """The `hashing.key` of each doc id's product id, which is its key in the click counts."""
        self.added = PagedTable(self.db.tables["added"], np.float64)
        """The append time of each doc id's first record."""
        self.versions = versions.IndexVersions(self.db, config)
        self.revisions = revisions.Revisions(self.db)
        self.lexicon = lexicon.Lexicon(self.db)
        self.columns = columns.Columns(self.db)
        self.aliases = aliases.Aliases(self.db)
        self.synonyms = synonyms.Synonyms(self.db)
        self.rules = rules.Rules(self.db)
        self.vectors = vectors.Vectors(self.db)
        self._schema = (0, Schema({}, {}))
        try:
            with self.db.read() as txn:
                current = self.lexicon.language(txn) is not None
            if not current:  # It is new, or of format 1.
                self.adopt_language(config)
        except BaseException:
            self.close()
            raise

    def adopt_language(
        self, config: Config, progress: Progress = silent, *, rebuilding: bool = False
    ) -> None:
        """Index every product again, if the config's language is not the one of the index.

        It takes one transaction, so searches go on meanwhile, and writes wait. A rebuild runs
        ahead of the live config, so only another rebuild can undo its change.
        """
        changes = len(config.former_languages)

        def is_due(txn: Transaction) -> bool:
            outdated = not rebuilding and changes < self.db.get(txn, "changes of language", 0)
            return self.lexicon.language(txn) != config.catalog_language and not outdated

        with self.db.read() as txn:
            if not is_due(txn):
                return
        with self.db.write() as txn:
            if is_due(txn):
                if self.lexicon.language(txn) is None and self.db.get(txn, "rejected"):
                    self.db.put(txn, PASSED_OVER, True)
                self.db.put(txn, "changes of language", changes)
                self.lexicon.clear(txn, config.catalog_language)
                txn.drop(self.db.tables[columns.TABLE], delete=False)
                schema, records = self.schema(txn), self.records(txn)
                while part := {n: (None, Unpacked.of(p)) for n, p in islice(records, self.batch)}:
                    self._index_values(txn, part, schema, schema)
                    progress("Indexing words", max(part) + 1, self.doc_id_count(txn))

    def buckets(self, txn: Transaction, model: str) -> BucketIndex | None:
        """Return the model's bucket index, or None if it is missing or incomplete."""
        return self.versions.complete(txn, model, self.doc_id_count(txn))

    def complete_buckets(self, config: Config, live: str, progress: Progress = silent) -> None:
        """Build whatever is missing of the bucket index for the config's model.

        It uses short transactions, so that other writers get their turn. `live` is the id of the
        live model, whose index is never dropped to make room.
        """
        model = config.model_id
        while True:
            with self.db.read() as txn:
                if self.buckets(txn, model):
                    return
            with self.db.write() as txn:
                version, count = self.versions.make_room(txn, config, live), self.doc_id_count(txn)
                doc_ids = range(version.covered, min(count, version.covered + _COVERED_AT_ONCE))
                present = {n: found.id for n in doc_ids if (found := self.record(txn, n))}
                ids = [present.get(n) or self.revisions.get(txn, n).removed_id for n in doc_ids]
                self.versions.add_codes(txn, doc_ids.start, ids, only=model)
                self.versions.index(model, version).add(txn, present)
            progress("Indexing buckets", doc_ids.stop, count)

    def inherit_ages(self, keys: Sequence[int], times: Sequence[float]) -> None:
        """Take the times at which products were first added from another node's checkpoint.

        It does nothing once the catalog has indexed a product. Compaction keeps only a product's
        last record, so without these times every product with a new price would look new.
        """
        with self.db.write() as txn:
            if not self.doc_id_count(txn):
                rows = sorted(zip(keys, map(msgpack.packb, times), strict=True))
                table = txn.cursor(self.db.tables["first seen"])
                table.putmulti((key.to_bytes(8), row) for key, row in rows)

    def size(self, txn: Transaction) -> int:
        """Return the number of products."""
        return txn.stat(self._records)["entries"]

    def doc_id_count(self, txn: Transaction) -> int:
        """Return how many doc ids have been assigned, those of removed products included."""
        return txn.stat(self._doc_ids)["entries"]

    def doc_id(self, txn: Transaction, id_: str) -> int | None:
        """Return the doc id of a product's id, even if the product has been removed."""
        key = txn.get(id_.encode(), db=self._doc_ids)
        return None if key is None else int.from_bytes(key)

    def present(self, txn: Transaction, ids: Sequence[str]) -> dict[str, int]:
        """Map those ids that are in the catalog to their doc ids, in the order given."""
        assigned = txn.cursor(self._doc_ids).getmulti([id_.encode() for id_ in ids])
        if not assigned:
            return {}
        records = txn.cursor(self._records)
        return {id_.decode(): int.from_bytes(key) for id_, key in assigned if records.set_key(key)}

    def record(self, txn: Transaction, doc_id: int) -> Stored | None:
        """Return the product that has this doc id, or None if there is none now."""
        packed = txn.get(doc_id.to_bytes(8), db=self._records)
        return None if packed is None else Stored(*msgpack.unpackb(packed))

    def find(self, txn: Transaction, id_: str) -> Stored | None:
        """Return the product that has this id, or None if there is none now."""
        doc_id = self.doc_id(txn, id_)
        return None if doc_id is None else self.record(txn, doc_id)

    def records(self, txn: Transaction, start: int = 0) -> Iterator[tuple[int, Stored]]:
        """Yield each doc id from `start` on with its product, skipping removed ones."""
        cursor = txn.cursor(self._records)
        for key, packed in cursor if cursor.set_range(start.to_bytes(8)) else ():
            yield int.from_bytes(key), Stored(*msgpack.unpackb(packed))

    def products(self) -> Iterator[Product]:
        """Yield every product, with its values in their fields' types.

        It reads a page at a time, so that a slow caller holds no transaction open.
        """
        start = 0
        while True:
            with self.db.read() as txn:
                page, schema = list(islice(self.records(txn, start), 1_024)), self.schema(txn)
            if not page:
                return
            yield from (stored.product(schema) for _, stored in page)
            start = page[-1][0] + 1

    def get(self, id_: str) -> Product | None:
        """Return a product with its values in their fields' types, or None if there is none."""
        with self.db.read() as txn:
            found = self.find(txn, id_)
            return found and found.product(self.schema(txn))

    def schema(self, txn: Transaction) -> Schema:
        """Return the schema. Readers share the one object, so copy it before calling `observe`."""
        cached, version = self._schema, self.db.get(txn, "schema version", 0)
        if cached[0] != version:
            inferred, overrides = self.db.get(txn, "schema", ({}, {}))
            self._schema = cached = version, Schema(inferred, overrides, cached[1])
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
        for entry, change in zip(batch.entries, decode_products(batch.entries), strict=True):
            if change is None:
                try:
                    schema = self._apply_setting(txn, entry, schema)
                    continue
                except InputError as error:
                    change = error
            if isinstance(change, InputError):
                rejections.append(Rejection(entry, str(change)))
                continue
            id_, product, patch = change
            logged = product
            if patch and product and self._last_stamp(txn, id_, revised) >= patch.after:
                found = self.find(txn, id_)
                current = changes.get(id_, found and found.product())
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
        self._index(txn, self._store(txn, changes, times, revised), schema)
        self._note_holes(txn, batch)
        self.db.put(txn, "position", batch.position)
        return rejections

    def _apply_setting(self, txn: Transaction, entry: Entry, schema: Schema) -> Schema:
        if override := codec.decode_override(entry):
            return schema.overridden(*override)
        if synonym := codec.decode_synonym(entry):
            self.synonyms.change(txn, *synonym)
        elif rule := codec.decode_rule(entry):
            self.rules.change(txn, *rule)
        return schema

    def apply_settings(self, txn: Transaction, entries: Iterable[Entry]) -> None:
        """Apply records of settings out of their turn. Bad ones have been counted already."""
        before = schema = self.schema(txn)
        for entry in entries:
            with suppress(InputError):
                schema = self._apply_setting(txn, entry, schema)
        if schema.overrides != before.overrides:
            self._adopt(txn, before, schema)

    def _last_stamp(self, txn: Transaction, id_: str, revised: Mapping[str, Revision]) -> int:
        if id_ in revised:
            return revised[id_].stamp
        doc_id = self.doc_id(txn, id_)
        return -1 if doc_id is None else self.revisions.get(txn, doc_id).stamp

    def _note_holes(self, txn: Transaction, batch: Batch) -> None:
        """Record how stale the index was if the batch skipped any offsets.

        A skipped offset may have held a tombstone that has expired, and `resync` judges that from
        the staleness.
        """
        now = time.time()
        current_as_of = self.db.get(txn, "current as of", now)
        if lag(self.position_in(txn), batch.position) > len(batch.entries):
            staleness = max(now - current_as_of, self.db.get(txn, "stale for", 0))
            self.db.put(txn, "stale for", staleness)
        newest = max([current_as_of, *(entry.time for entry in batch.entries[-1:])])
        self.db.put(txn, "current as of", newest)

    def remove_doc_ids(self, txn: Transaction, doc_ids: Mapping[int, str]) -> None:
        """Remove products whose tombstones the index missed. `doc_ids` maps each to its id."""
        revised = {
            id_: Revision(self.revisions.get(txn, n).stamp, False, id_)
            for n, id_ in doc_ids.items()
        }
        schema = self.schema(txn)
        self._index(txn, self._store(txn, dict.fromkeys(revised), {}, revised), schema)

    def _adopt(self, txn: Transaction, before: Schema, after: Schema) -> None:
        """Store the new schema, and reindex the products whose fields' settings it changes."""
        self.db.put(txn, "schema", (after.inferred, after.overrides))
        self.db.put(txn, "schema version", self.db.get(txn, "schema version", 0) + 1)
        treated_anew = {
            name
            for name, field in after.fields.items()
            if (field != (old := before.fields.get(name)) or field.weight != old.weight)
            and (name in before.fields or name in after.overrides)
        }
        if treated_anew:
            products = ((doc_id, Unpacked.of(stored)) for doc_id, stored in self.records(txn))
            treated_anew |= {name[:at] for name in treated_anew for at in _dots(name)}
            affected = ((n, (p, p)) for n, p in products if treated_anew & p.fields.keys())
            while changed := dict(islice(affected, 4_096)):
                self._index_values(txn, changed, before, after)

    def _store(
        self,
        txn: Transaction,
        changes: Mapping[str, Product | None],
        times: Mapping[str, float],
        revised: Mapping[str, Revision],
    ) -> _Changes:
        first = self.doc_id_count(txn)
        assigned: list[str] = []
        changed, by_doc_id, rows, pack = {}, {}, [], msgpack.Packer().pack
        known = dict(txn.cursor(self._doc_ids).getmulti([id_.encode() for id_ in changes]))
        for id_, product in changes.items():
            if known and (key := known.get(id_.encode())):
                doc_id = int.from_bytes(key)
                old = Unpacked.of(stored) if (stored := self.record(txn, doc_id)) else None
            elif product:
                doc_id, old = first + len(assigned), None
                assigned.append(id_)
            else:
                continue
            changed[doc_id] = old, Unpacked(id_, product.title, product.fields) if product else None
            by_doc_id[doc_id] = revised[id_]
            if product:
                rows.append((doc_id.to_bytes(8), pack((id_, product.title, pack(product.fields)))))
            else:
                txn.delete(doc_id.to_bytes(8), db=self._records)
        txn.cursor(self._records).putmulti(rows)
        numbered = enumerate(assigned, first)
        txn.cursor(self._doc_ids).putmulti([(id_.encode(), n.to_bytes(8)) for n, id_ in numbered])
        keys, added = [hashing.key(id_) for id_ in assigned], [times[id_] for id_ in assigned]
        if txn.stat(inherited := self.db.tables["first seen"])["entries"]:
            for i, key_ in enumerate(keys):
                if row := txn.pop(key_.to_bytes(8), inherited):
                    added[i] = msgpack.unpackb(row)
        self.keys.append(txn, first, np.array(keys, np.uint64))
        self.added.append(txn, first, np.array(added))
        if assigned:
            self.versions.add_codes(txn, first, assigned)
        self.revisions.put(txn, by_doc_id)
        return changed

    def _index(self, txn: Transaction, changed: _Changes, schema: Schema) -> None:
        """Update the indexes, writing only what differs."""
        names = set().union(*[each.fields for pair in changed.values() for each in pair if each])
        for old, new in changed.values() if any(map(aliases.are_in, names)) else ():
            if product := old or new:
                before, after = (aliases.of(each.fields if each else {}) for each in (old, new))
                self.aliases.change(txn, product.id, before, after)
        self.versions.change(
            txn,
            {n: new.id for n, (old, new) in changed.items() if new and not old},
            {n: old.id for n, (old, new) in changed.items() if old and not new},
        )
        self._index_values(txn, changed, schema, schema)

    def _index_values(
        self, txn: Transaction, changed: _Changes, before: Schema, after: Schema
    ) -> None:
        """Update the lexicon, the columns and the vectors. A new price touches one page of one
        column, and nothing else."""
        old_text, old_values = indexed({n: old for n, (old, _) in changed.items() if old}, before)
        new_text, values = indexed({n: new for n, (_, new) in changed.items() if new}, after)
        for doc_id in [n for n, text in old_text.items() if new_text.get(n) == text]:
            del old_text[doc_id], new_text[doc_id]
        titled = {
            doc_id // columns.PAGE
            for doc_id, (old, new) in changed.items()
            if not (old and new) or old.title != new.title
        }
        self.lexicon.change(txn, old_text, new_text, self.doc_id_count(txn))
        self.columns.change(txn, columns.differences(old_values, values))
        self.columns.touch(txn, columns.TITLES, titled)
        if reached := self.vectors.state(txn).reached:
            passed = {n: new for n, (_, new) in changed.items() if n < reached}
            self.vectors.change(txn, {n: p.summary(after) if p else "" for n, p in passed.items()})


def _dots(name: str) -> list[int]:
    return [at for at, char in enumerate(name) if char == "."]
