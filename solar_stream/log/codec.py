"""Records as the log holds them. We write msgpack, and read msgpack or UTF-8 JSON."""

import json
from typing import Any

import msgpack

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.log.interface import Entry, Message
from solar_stream.records import Event, Product, parse_id
from solar_stream.schema import check_override

_MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])
# Marks a field's settings in the products topic. No id can start with it, as it is not UTF-8.
_OVERRIDE = b"\xff"


def encode_product(given: object) -> Message:
    """From a Product, or from a record, which is checked."""
    product = given if isinstance(given, Product) else Product.from_record(given)
    return Message(product.id.encode(), pack(product.to_record()))


def encode_removal(id_: str) -> Message:
    return Message(parse_id(id_).encode(), None)


def encode_override(name: str, override: dict[str, Any]) -> Message:
    return Message(_OVERRIDE + name.encode(), pack({"field": name, "settings": override}))


def decode_override(entry: Entry) -> tuple[str, dict[str, Any]] | None:
    """A field's name and what a user set for it, if that is what the entry holds."""
    if not (entry.key or b"").startswith(_OVERRIDE):
        return None
    record = unpack(entry.value)
    if not isinstance(record, dict) or "field" not in record:
        raise InputError("the key is not UTF-8.")
    return record["field"], check_override(record["field"], record.get("settings"))


def encode_event(given: object) -> Message:
    """The source is the key, which sends all of its events to one partition."""
    event = Event.of(given)
    return Message(event.source.encode() if event.source else None, pack(event.to_record()))


def decode_product(entry: Entry) -> tuple[str, Product | None]:
    """The id that changes, and its new product, or None to remove it."""
    try:
        id_ = parse_id((entry.key or b"").decode(), "the key")
    except UnicodeDecodeError:
        raise InputError("the key is not UTF-8.") from None
    if entry.value is None:
        return id_, None
    product = Product.from_record(unpack(entry.value))
    if product.id != id_:  # Compaction goes by key, and would drop the wrong product.
        raise InputError(f"the key {shown(id_)} differs from the id {shown(product.id)}.")
    return id_, product


def decode_event(entry: Entry) -> Event:
    return Event.from_record(unpack(entry.value))


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise InputError(f"not valid JSON: {cause} at column {error.colno}.") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or holds too long a number.") from None


def pack(record: dict[str, Any]) -> bytes:
    value: bytes = msgpack.packb(record)
    limits.at_most("the record", len(value), limits.RECORD_BYTES, "bytes")
    return value


def unpack(value: bytes | None) -> Any:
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
