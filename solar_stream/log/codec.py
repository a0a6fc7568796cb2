"""Encodes and decodes the log's records. We write msgpack, and read msgpack or UTF-8 JSON."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgpack

from solar_stream import limits
from solar_stream.analysis.query_keys import plain_key
from solar_stream.analysis.synonyms import Rule as Synonyms
from solar_stream.errors import InputError, shown
from solar_stream.log.interface import Entry, Message
from solar_stream.log.rules import Rule
from solar_stream.records import Event, Product, parse_id
from solar_stream.schema import check_override
from solar_stream.util import hashing, pseudonyms

_MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
# Marks a field's settings in the products topic. No id can start with it, as it is not UTF-8.
_OVERRIDE = b"\xff"
_SYNONYM = b"\xfe"  # The same, for a rule of synonyms.
_RULE = b"\xfd"  # And for a merchandising rule.
_PATCH = ""  # No field can have this name.
_FORMAT_1_KEYS = frozenset(["query", "products", "weight", "time", "source", "seq"])
_CHOSEN = "chosen"


class Patch(NamedTuple):
    """Says which fields an update changed.

    It is logged with the whole updated product, so that views can merge updates that raced; see
    `index.revisions`.
    """

    after: int
    """The writer had read the topic up to this `revisions.stamp`."""
    names: Sequence[str]


class Change(NamedTuple):
    """A decoded record of the products topic: a product's new state, or its removal."""

    id: str
    product: Product | None
    """None if the product was removed."""
    patch: Patch | None = None


def encode_product(given: object) -> Message:
    """Encode a Product, or check and encode a product's record."""
    product = Product.of(given)
    return Message(product.id.encode(), pack(product.to_record()))


def with_patch(message: Message, patch: Patch) -> Message:
    """Add a patch to a product's message, unless that would take it past the size limit."""
    value = msgpack.packb(unpack(message.value) | {_PATCH: patch})
    return message._replace(value=value) if len(value) <= limits.RECORD_BYTES else message


def encode_removal(id_: str) -> Message:
    return Message(parse_id(id_).encode(), None)


def is_setting(entry: Entry) -> bool:
    """Return whether an entry of the products topic has the key of an override or of a rule."""
    return (entry.key or b"").startswith((_OVERRIDE, _SYNONYM, _RULE))


def encode_override(name: str, override: dict[str, Any]) -> Message:
    """Encode a user's settings for a field, as a message for the products topic."""
    return Message(_OVERRIDE + name.encode(), pack({"field": name, "settings": override}))


def decode_override(entry: Entry) -> tuple[str, dict[str, Any]] | None:
    """Return a field's name and a user's settings for it, or None for any other entry."""
    if not (entry.key or b"").startswith(_OVERRIDE):
        return None
    record = unpack(entry.value)
    if not isinstance(record, dict) or "field" not in record:
        raise InputError("the key is not UTF-8.")
    return record["field"], check_override(record["field"], record.get("settings"))


def encode_synonym(rule: Synonyms, *, removed: bool = False) -> Message:
    """Encode a rule of synonyms or its removal, as a message for the products topic.

    A removal is no tombstone, which would expire, and leave the rule on a host that was away.
    """
    key = _SYNONYM + hashing.key(str(rule)).to_bytes(8)
    return Message(key, pack({"synonyms": None if removed else str(rule)}))


def decode_synonym(entry: Entry) -> tuple[bytes, Synonyms | None] | None:
    """Return a rule's key and the rule, unless it was removed. Return None for any other entry."""
    if not entry.key or not entry.key.startswith(_SYNONYM):
        return None
    record = unpack(entry.value)
    if not isinstance(record, dict) or "synonyms" not in record or len(entry.key) != 9:
        raise InputError("the key is not UTF-8.")
    return entry.key, None if record["synonyms"] is None else Synonyms.parse(record["synonyms"])


def encode_rule(id_: str, rule: Rule | None) -> Message:
    """Encode a merchandising rule or, as for synonyms, its removal."""
    return Message(_RULE + id_.encode(), pack({"id": id_, "rule": rule and rule.to_record()}))


def decode_rule(entry: Entry) -> tuple[str, Rule | None] | None:
    """Return a rule's id and the rule, unless it was removed. Return None for any other entry."""
    if not entry.key or not entry.key.startswith(_RULE):
        return None
    record = unpack(entry.value)
    if not isinstance(record, dict) or "rule" not in record:
        raise InputError("the key is not UTF-8.")
    rule = None if record["rule"] is None else Rule.of(record["rule"])
    return rule.id if rule else parse_id(record.get("id")), rule


def encode_event(given: object, *, leave_room: bool = False) -> Message:
    """Encode an Event, or check and encode an event's record.

    The key is the event's source, or else its search's id, or else its query's key, so that those
    events share a partition and every host reads them in one order. `leave_room` keeps space under
    the size limit for a source that `with_source` adds later.

    A host of format 1 ignores keys that it does not know, and would take a cart, or a bot's
    thousandth click, for a plain click. So an event with such keys has its products under another
    name, and that host passes over it.
    """
    event = Event.of(given)
    name = event.source or event.search_id
    key = name.encode() if name else plain_key(event.query)
    record = event.to_record()
    if not _FORMAT_1_KEYS.issuperset(record):
        record[_CHOSEN] = record.pop("products")
    value = pack(record)
    limits.at_most("the record", len(value) + 128 * leave_room, limits.RECORD_BYTES, "bytes")
    return Message(key, value)


def with_source(message: Message, source: str, seq: int) -> Message:
    """Add a source that we generated, and a seq, to an event's message.

    The key is the source's hash, as its long name would waste space there.
    """
    value = pack(unpack(message.value) | {"source": source, "seq": seq})
    return Message(hashing.key(source).to_bytes(8), value)


def decode_product(entry: Entry) -> Change:
    """Decode and check a product's entry. A tombstone is a removal."""
    try:
        id_ = parse_id((entry.key or b"").decode(), "the key")
    except UnicodeDecodeError:
        raise InputError("the key is not UTF-8.") from None
    if entry.value is None:
        return Change(id_, None)
    record, patch = unpack(entry.value), None
    if isinstance(record, dict) and _PATCH in record:
        match record[_PATCH]:
            case [int(after), list(names)] if all(isinstance(name, str) for name in names):
                patch = Patch(after, names)
                del record[_PATCH]
    product = Product.from_record(record)
    if product.id != id_:  # Compaction goes by key, and would drop the wrong product.
        raise InputError(f"the key {shown(id_)} differs from the id {shown(product.id)}.")
    return Change(id_, product, patch)


def decode_event(entry: Entry) -> Event:
    """Decode and check an event's entry.

    Format 1 ignored the keys that came after it, so a producer may use their names for something
    else. Such a record goes on counting as it did then.
    """
    record = unpack_event(entry.value)
    try:
        return Event.from_record(record)
    except InputError:
        if not isinstance(record, dict) or not (record.get("query") and record.get("products")):
            raise
        return Event.from_record({key: record.get(key) for key in _FORMAT_1_KEYS})


def unpack_event(value: bytes | None) -> Any:
    """Decode an event's record without checking it. Whichever name its products were logged under,
    they are under `products`."""
    record = unpack(value)
    if isinstance(record, dict) and record.get("products") is None and _CHOSEN in record:
        record["products"] = record.pop(_CHOSEN)
    return record


def name_in(record: object, key: str) -> str | None:
    """Return the user or the search's id of a record that has not been checked, if it has one."""
    if not isinstance(record, dict) or (name := record.get(key)) is None:
        return None
    try:
        return parse_id(name)
    except InputError:
        return None


def user_of(record: object, secret: bytes) -> str | None:
    """Return the pseudonym of the user of a record that has not been checked, if it has one."""
    return (user := name_in(record, "user")) and pseudonyms.of(user, secret)


def parse_json(text: str) -> Any:
    """Parse JSON, raising InputError if it is not valid."""
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise InputError(f"not valid JSON: {cause} at column {error.colno}.") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or holds too long a number.") from None


def pack(record: dict[str, Any]) -> bytes:
    """Encode a record as msgpack, refusing one that is past the size limit."""
    value: bytes = msgpack.packb(record)
    limits.at_most("the record", len(value), limits.RECORD_BYTES, "bytes")
    return value


def unpack(value: bytes | None) -> Any:
    """Decode a record from msgpack or UTF-8 JSON, whichever its first byte shows it to be."""
    if not value:
        raise InputError("the record is empty.")
    limits.at_most("the record", len(value), limits.RECORD_BYTES, "bytes")
    try:
        if value[0] in _MSGPACK_MAPS:
            return msgpack.unpackb(value, timestamp=1)
        text = value.decode("utf-8-sig")
    except (ValueError, TypeError, msgpack.UnpackException):
        raise InputError("the record is neither a msgpack map nor UTF-8 JSON.") from None
    return parse_json(text)
