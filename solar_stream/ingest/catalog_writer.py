"""Catalog changes: checked against the schema, appended to the log, and applied to the index."""

import itertools
import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from solar_stream import limits
from solar_stream.analysis.synonyms import Rule as Synonyms
from solar_stream.errors import InputError, NotFoundError, UnavailableError, shown
from solar_stream.index import resync, revisions
from solar_stream.index.catalog import Catalog
from solar_stream.ingest import bulk
from solar_stream.log import codec
from solar_stream.log.embedded import EmbeddedLog
from solar_stream.log.interface import Message, lag
from solar_stream.log.rules import Rule
from solar_stream.node import Node
from solar_stream.records import Product
from solar_stream.schema import Field, Schema, check_override, fits
from solar_stream.util import files, hashing
from solar_stream.util.database import Transaction
from solar_stream.util.progress import Progress, silent


class CatalogWriter:
    """Writes catalog changes to the log, and applies them to this node's index.

    The writers of one node take turns, so that none merges into a product that another has just
    replaced.
    """

    def __init__(self, node: Node) -> None:
        self._node = node
        self._catalog = node.catalog
        self._reader = node.log.reader("products")

    @contextmanager
    def _turn(self, progress: Progress = silent) -> Iterator[None]:
        # Begun before queueing, so that in an outage the writers time out together. Those ahead
        # of us leave their own changes in the index.
        log, position = self._node.log, self._catalog.position()
        end, stall = log.checked_end("products", position), log.stall_detector("products")
        stall.watch(lag(position, end))
        with files.lock(self._node.path / "locks/catalog"):
            self._catalog.read_until(self._reader, end, stall, progress)
            yield

    def catch_up(self, progress: Progress = silent) -> None:
        """Apply the whole log to the catalog, and resync it if it may have missed removals."""
        with self._turn(progress):
            resync.if_needed(self._catalog, self._node.log, progress)

    def _append(self, messages: list[Message]) -> None:
        if messages:
            end = (log := self._node.log).append("products", messages)
            self._catalog.read_until(self._reader, end, log.stall_detector("products"))
            if isinstance(log.raw, EmbeddedLog):
                with self._catalog.db.read() as txn:
                    ids = self._catalog.doc_id_count(txn)
                with suppress(UnavailableError):  # On a full disk, the write itself has succeeded.
                    log.raw.compact(ids, len(messages))

    def checker(self, *, merge: bool, must_exist: bool = False) -> "Checker":
        """Return a `Checker` with its own copy of the up-to-date schema."""
        self._node.check_declared()
        with self._turn(), self._catalog.db.read() as txn:
            return Checker(self._node, self._catalog.schema(txn).copy(), merge, must_exist)

    def write(self, checked: Iterable[Message], *, merge: bool, progress: Progress = silent) -> int:
        """Write a `Checker`'s messages once all have passed, and return how many it was given."""
        return bulk.in_batches(self._node, checked, self.batch_writer(merge=merge), progress)

    def batch_writer(self, *, merge: bool) -> Callable[[list[Message]], None]:
        """Return a function that writes one batch of a `Checker`'s messages.

        It leaves out those that would change nothing. With `merge`, each is merged into the current
        product.
        """

        def write_batch(batch: list[Message]) -> None:
            with self._turn():
                with self._catalog.db.read() as txn:
                    changes = list(self._changes(txn, batch, merge))
                self._append(changes)
                while merge and changes:
                    with self._catalog.db.read() as txn:
                        changes = list(self._repairs(txn, changes))
                    self._append(changes)

        return write_batch

    def _changes(self, txn: Transaction, batch: list[Message], merge: bool) -> Iterator[Message]:
        written: dict[bytes | None, Message] = {}
        ids = [(message.key or b"").decode() for message in batch]
        present = self._catalog.present(txn, ids)
        for id_, message in zip(ids, batch, strict=True):
            if earlier := written.get(message.key):
                current = codec.unpack(earlier.value)
            else:
                current = _current(self._node, txn, id_) if id_ in present else None
            if merge:
                change = codec.unpack(message.value)
                message = codec.encode_product(_merged(current, change))
            if current is None or not _same(current, codec.unpack(message.value)):
                written[message.key] = message
                racing = merge and current is not None
                yield self._as_patch(txn, message, change.keys() - {"id"}) if racing else message

    def _as_patch(self, txn: Transaction, message: Message, names: Iterable[str]) -> Message:
        if not self._node.config.kafka.servers:  # There is no other host to race with.
            return message
        after = revisions.stamp_of(self._catalog.position_in(txn))
        return codec.with_patch(message, codec.Patch(after, sorted(names)))

    def _repairs(self, txn: Transaction, written: list[Message]) -> Iterator[Message]:
        """Yield a record of each product where the index merged our update with another node's.

        The result must be logged, because compaction will keep only the last record.
        """
        for id_ in {(message.key or b"").decode() for message in written}:
            doc_id = self._catalog.doc_id(txn, id_)
            if doc_id is not None and self._catalog.revisions.get(txn, doc_id).merged:
                if current := _current(self._node, txn, id_):
                    yield self._as_patch(txn, codec.encode_product(current), [])
                else:
                    yield codec.encode_removal(id_)

    def log_again(self, progress: Progress = silent) -> int:
        """Append the products and settings that the log has lost, and return how many."""
        with self._turn(progress):
            logged = resync.logged_keys(self._node.log, self._node.log.end("products"), progress)

            def lost() -> Iterator[Message]:
                with self._catalog.db.read() as txn:
                    for message in settings_of(self._catalog, txn):
                        if hashing.key(message.key or b"") not in logged:
                            yield message
                    for _, found in self._catalog.records(txn):
                        if hashing.key(found.id) not in logged:
                            yield codec.encode_product(found.product())

            return bulk.in_batches(self._node, lost(), self._append, progress)

    def remove(self, ids: Iterable[str]) -> int:
        """Remove the products that have these ids, and return how many existed."""
        self._node.check_declared()
        with self._turn():
            with self._catalog.db.read() as txn:
                present = self._catalog.present(txn, list(ids))
            self._append([codec.encode_removal(id_) for id_ in present])
        return len(present)

    def set_field(self, name: str, change: dict[str, Any]) -> Field:
        """Change a field's type, weight or flags, and return the field.

        A type that some product's value does not fit is refused.
        """
        check_override(name, change)
        self._node.check_declared()
        with self._turn():
            with self._catalog.db.read() as txn:
                schema = self._catalog.schema(txn)
                for _, product in self._catalog.records(txn) if "type" in change else ():
                    if not fits(change["type"], value := schema.value_of(name, product.fields)):
                        raise InputError(
                            f"{name!r} cannot have the type {change['type']}: the product "
                            f"{shown(product.id)} has {shown(value)} there."
                        )
            override = schema.overrides.get(name, {}) | change
            self._append([codec.encode_override(name, override)])
        return schema.overridden(name, override).fields[name]

    def change_synonyms(
        self, added: Collection[Synonyms] = (), removed: Collection[Synonyms] | None = ()
    ) -> int:
        """Add and remove rules, and return how many of those given made a difference. If `removed`
        is None, all others go."""
        self._node.check_declared()
        _check_replacement(added, removed)
        with self._turn():
            with self._catalog.db.read() as txn:
                present = set(self._catalog.synonyms.rules(txn))
            if missing := sorted(set(removed or ()) - present):
                raise NotFoundError(
                    f"there is no rule {shown(str(missing[0]))}. See `solar-stream synonyms`."
                )
            new, gone = (
                set(added) - present,
                present - set(added) if removed is None else set(removed),
            )
            count = len(present) + len(new) - len(gone)
            limits.at_most("the store", count, limits.SYNONYMS, "rules of synonyms with these")
            messages = [
                codec.encode_synonym(rule, removed=rule in gone) for rule in sorted(new | gone)
            ]
            self._append(messages)
        return len(new) + len(set(removed or ()))

    def change_rules(
        self, added: Collection[Rule] = (), removed: Collection[str] | None = ()
    ) -> int:
        """Add or replace some rules, remove others by their ids, and return how many were given. If
        `removed` is None, all others go."""
        self._node.check_declared()
        _check_replacement(added, removed)
        new = {rule.id: rule for rule in added}
        if len(new) < len(added):
            (twice, _), *_ = Counter(rule.id for rule in added).most_common(1)
            raise InputError(f"two rules have the id {shown(twice)}.")
        with self._turn():
            with self._catalog.db.read() as txn:
                present = {rule.id for rule in self._catalog.rules.all(txn)}
                for rule in added:
                    rule.check_fields(self._catalog.schema(txn))
            if missing := sorted(set(removed or ()) - present):
                raise NotFoundError(
                    f"there is no rule {shown(missing[0])}. See `solar-stream rules`."
                )
            gone = present - new.keys() if removed is None else set(removed)
            count = len(new.keys() | present - gone)
            limits.at_most("the store", count, limits.RULES, "rules with these")
            self._append([codec.encode_rule(id_, new.get(id_)) for id_ in [*sorted(gone), *new]])
        return len(new) + len(set(removed or ()))

    def close(self) -> None:
        self._reader.close()


class Checker:
    """Checks the products of one call in order, as the schema will see them, and encodes them."""

    def __init__(self, node: Node, schema: Schema, merge: bool, must_exist: bool) -> None:
        self._node, self._schema = node, schema
        self._merge, self._must_exist = merge, must_exist

    def fields(self) -> dict[str, Field]:
        return dict(self._schema.fields)

    def __call__(self, given: object) -> Message:
        product = Product.of(given)
        if misfits := self._schema.observe(product.fields):
            raise InputError(misfits[0])
        record = product.to_record()
        if self._merge:
            if isinstance(given, Mapping) and "title" in given:  # Naming it as empty clears it.
                record["title"] = product.title
            with self._node.catalog.db.read() as txn:
                current = _current(self._node, txn, product.id)
            if current is None and self._must_exist:
                raise NotFoundError(f"there is no product {shown(product.id)} to update.")
            codec.encode_product(_merged(current, record))  # The whole must be within the limits.
        return Message(product.id.encode(), codec.pack(record))


def _check_replacement(added: Collection[object], removed: object) -> None:
    if removed is None and not added:  # As a failed export would.
        raise InputError("the files hold no rule, so replacing would remove them all.")


def settings_of(catalog: Catalog, txn: Transaction) -> list[Message]:
    """Return the messages that set a catalog's overrides, synonyms and rules."""
    overrides = itertools.starmap(codec.encode_override, catalog.schema(txn).overrides.items())
    rules = (codec.encode_rule(rule.id, rule) for rule in catalog.rules.all(txn))
    return [*overrides, *map(codec.encode_synonym, catalog.synonyms.rules(txn)), *rules]


def _current(node: Node, txn: Transaction, id_: str) -> dict[str, Any] | None:
    found = node.catalog.find(txn, id_)
    return found and {"id": id_, **({"title": found.title} if found.title else {}), **found.fields}


def _merged(current: Mapping[str, Any] | None, change: Mapping[str, Any]) -> dict[str, Any]:
    """Apply a change to a product's record. A null in the change removes that field."""
    merged = {**(current or {}), **change}
    return {name: v for name, v in merged.items() if v is not None or name not in change}


def _same(a: object, b: object) -> bool:
    """Return whether two records are equal, also as JSON, because to Python 1 equals True."""
    return a == b and json.dumps(a, sort_keys=True) == json.dumps(b, sort_keys=True)
