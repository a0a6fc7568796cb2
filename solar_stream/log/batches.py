"""Decodes a batch of the products topic. It is checked as a whole, in a few passes over all of its
values, and a record at a time only if that finds anything unusual."""

import math
from collections.abc import Sequence
from itertools import chain, repeat
from typing import Any

import msgpack

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.log import codec
from solar_stream.log.codec import Change
from solar_stream.log.interface import Entry
from solar_stream.records import Product, parse_field_name

_JSON = {str, int, float, bool, type(None), list, dict}
_FEW = 16


def decode_products(entries: Sequence[Entry]) -> Sequence[Change | InputError | None]:
    """Return what `codec.decode_product` gives or raises for each entry, or None for a setting."""
    return (_as_a_whole(entries) if len(entries) > _FEW else None) or [*map(_alone, entries)]


def _alone(entry: Entry) -> Change | InputError | None:
    try:
        return None if codec.is_setting(entry) else codec.decode_product(entry)
    except InputError as error:
        return error


def _as_a_whole(entries: Sequence[Entry]) -> list[Change] | None:
    """Return None unless each entry is a valid product in msgpack that needs no converting."""
    *_, keys, values = zip(*entries, strict=True)
    try:
        if max(map(len, values)) > limits.RECORD_BYTES:
            return None
        records = [*map(msgpack.unpackb, values)]
        ids = [*map(dict.pop, records, repeat("id"))]
        titles = [*map(dict.pop, records, repeat("title"), repeat(""))]
        for name in set().union(*records):
            parse_field_name(name)
        is_valid = (
            tuple(map(str.encode, ids)) == keys
            and max(map(len, keys)) <= limits.ID_BYTES
            and all(map(str.strip, ids))
            and max(map(str.__len__, titles)) <= limits.TITLE_CHARACTERS
            and max(map(len, records)) <= limits.FIELDS
            and _are_json([*chain.from_iterable(map(dict.values, records))], 1)
        )
    except (InputError, KeyError, TypeError, ValueError, OverflowError, msgpack.UnpackException):
        return None
    return [*map(Change, ids, map(_unchecked, ids, titles, records))] if is_valid else None


def _are_json(values: list[Any], depth: int) -> bool:
    kinds = set(map(type, values))

    def of(kind: type) -> list[Any]:
        return [each for each in values if type(each) is kind] if kind in kinds else []

    floats, ints, lists, objects = map(of, (float, int, list, dict))
    if not (kinds <= _JSON and math.isfinite(sum(floats)) and max(ints, default=0) < 2**63):
        return False
    return not (lists or objects) or (
        depth <= limits.NESTING
        and set(map(type, chain.from_iterable(objects))) <= {str}
        and _are_json([*chain(*lists, *map(dict.values, objects))], depth + 1)
    )


def _unchecked(id_: str, title: str, fields: dict[str, Any]) -> Product:
    product, assign = object.__new__(Product), object.__setattr__
    assign(product, "id", id_)
    assign(product, "title", title)
    assign(product, "fields", fields)
    return product
