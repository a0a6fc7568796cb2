"""Records as the log holds them. We write msgpack, and read msgpack or UTF-8 JSON."""

import json
from typing import Any

import msgpack

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.log.interface import Entry, Message
from solar_stream.records import Event, Product, parse_id

_MSGPACK_MAPS = frozenset([*range(0x80, 0x90), 0xDE, 0xDF])


def encode_product(given: object) -> Message:
    """From a Product, or from a record, which is checked."""
    product = given if isinstance(given, Product) else Product.from_record(given)
    return Message(product.id.encode(), _pack(product.to_record()))


def encode_removal(id_: str) -> Message:
    return Message(parse_id(id_).encode(), None)


def encode_event(given: object) -> Message:
    """The source is the key, which sends all of its events to one partition."""
    event = given if isinstance(given, Event) else Event.from_record(given)
    return Message(event.source.encode() if event.source else None, _pack(event.to_record()))


def decode_product(entry: Entry) -> tuple[str, Product | None]:
    """The id that changes, and its new product, or None to remove it."""
    try:
        id_ = parse_id((entry.key or b"").decode(), "the key")
    except UnicodeDecodeError:
        raise InputError("the key is not UTF-8.") from None
    if entry.value is None:
        return id_, None
    product = Product.from_record(_unpack(entry.value))
    if product.id != id_:  # Compaction goes by key, and would drop the wrong product.
        raise InputError(f"the key {shown(id_)} differs from the id {shown(product.id)}.")
    return id_, product


def decode_event(entry: Entry) -> Event:
    return Event.from_record(_unpack(entry.value))


def parse_json(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").lower()
        raise InputError(f"not valid JSON: {cause} at column {error.colno}.") from None
    except (RecursionError, ValueError):
        raise InputError("the JSON is nested too deeply, or holds too long a number.") from None


def _pack(record: dict[str, Any]) -> bytes:
    value: bytes = msgpack.packb(record)
    limits.at_most("the record", len(value), limits.RECORD_BYTES, "bytes")
    return value


def _unpack(value: bytes | None) -> Any:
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
