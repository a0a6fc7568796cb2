"""Finds products for the console, and turns them into forms and back.

A form holds every value as text, which is read here. JavaScript would round a long number.
"""

import json
import re
from collections.abc import Callable
from decimal import Decimal
from itertools import islice
from typing import Any

from solar_stream.errors import InputError, NotFoundError, shown
from solar_stream.records import Product, parse_id
from solar_stream.schema import Field, Schema, as_number, fits
from solar_stream.search.drafts import Draft
from solar_stream.search.request import Request
from solar_stream.server.console import searches
from solar_stream.server.console.arguments import Arguments
from solar_stream.server.internals import result_of, schema_of
from solar_stream.store import Store

_MOST_BOXES = 200  # With more fields than this, a form has only its product's own.
_SAMPLE = 100
_OTHERS = ""  # The name of the form's box for fields that the schema has yet to meet.


def find(store: Store, given: Arguments) -> dict[str, Any]:
    """Find products by their words or their ids. No rule hides one, and each variant is listed."""
    query, ids = searches.query_of(given), given.get("ids", list[str]())
    request = Request(
        len(ids) or searches.PAGE,
        filters={"id": ids} if ids else {},
        offset=searches.offset_of(given),
        group_by=None,
        strict=True,
        prefix=bool(query),
        learning=False,
    )
    return searches.written(result_of(store, query, request, Draft(rules=())))


def form(store: Store, given: Arguments) -> dict[str, Any]:
    """Return a product's form or, with no id, an empty one."""
    if not (id_ := given.get("id", "")):
        return _form(store, Product("new")) | {"id": ""}
    if (product := store.get_product(id_)) is None:
        raise NotFoundError(f"there is no product {shown(id_)}.")
    return _form(store, product)


def save(store: Store, given: Arguments) -> dict[str, Any]:
    """Add a product, or change the fields that are given. Otherwise return each box's `problems`,
    or the `existing` product that a new one would replace."""
    schema, new, problems = schema_of(store), given.get("new", False), dict[str, str]()
    record: dict[str, Any] = {}
    for name, kind, text in given.rows("boxes", 3):
        try:
            record |= _read(schema, name, kind, text.strip() if new or name != "id" else text)
        except InputError as error:
            problems[name] = str(error)
    if problems:
        return {"problems": problems}
    if not new:
        store.update_products([record])
    elif (old := store.get_product(Product.of(record).id)) and not given.get("replace", False):
        return {"existing": _form(store, old)}
    else:
        store.add_products([{name: value for name, value in record.items() if value is not None}])
    return {"id": record["id"]}


def _form(store: Store, product: Product) -> dict[str, Any]:
    sample = list(islice(store.products(), _SAMPLE))
    boxes, fields = [], store.fields()
    if len(fields) > _MOST_BOXES:
        fields = [field for field in fields if field.name in product.fields]
    for field in fields:
        # Without a value of its own, a box takes the kind that other products' values have.
        holder = next((each for each in (product, *sample) if field.name in each.fields), None)
        if holder or "." not in field.name:
            kind = _kind(field, holder.fields[field.name] if holder else None)
            boxes.append((field.name, kind, _as_text(kind, product.fields.get(field.name))))
    return {"id": product.id, "title": product.title, "boxes": boxes}


def _kind(field: Field, value: object) -> str:
    return "json" if field.type == "object" or isinstance(value, list | dict) else field.type


def _as_text(kind: str, value: object) -> str:
    if value is None:
        return ""
    plain = isinstance(value, str) and kind != "json"
    return str(value) if plain else json.dumps(value, ensure_ascii=False)


def _read(schema: Schema, name: str, kind: str, text: str) -> dict[str, Any]:
    """Return the part of a record that one box holds. An empty box has the value None."""
    if name in ("id", "title"):
        return {name: parse_id(text) if name == "id" else Product("any", text).title}
    value = _READERS.get(kind, str)(text) if text else None
    fields = {name: value} if name != _OTHERS else {} if value is None else value
    if not isinstance(fields, dict) or fields.keys() & {"id", "title"}:
        raise InputError('give other fields than id and title, as in {"colour": "red"}.')
    for each, own in Product("any", fields=fields).fields.items():
        if own is not None and each in schema.fields and not fits(schema.fields[each].type, own):
            raise InputError(f"{each} has the type {schema.fields[each].type}, and this is not.")
    return fields


def _number(text: str) -> int | float:
    if not re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?", text):
        raise InputError("this must be a plain number, such as 59.9 or 0.5.")
    return _exactly(text, as_number)


def _exactly(text: str, parse: Callable[[str], int | float | None]) -> int | float:
    number = parse(text) if len(text) < 100 else None
    if number is None or Decimal(repr(number)) != Decimal(text) or abs(number) >= 2**63:
        raise InputError(f"{shown(text, 30)} has too many digits to keep. Keep it as text.")
    return number


def _json(text: str) -> Any:
    try:
        return json.loads(
            text,
            parse_int=lambda each: _exactly(each, int),
            parse_float=lambda each: _exactly(each, float),
        )
    except json.JSONDecodeError as error:
        raise InputError(
            f"this is not JSON from line {error.lineno}, character {error.colno}. Put names and "
            'text in straight double quotes, as in {"colour": "red"} or ["S", "M"].'
        ) from None
    except RecursionError:
        raise InputError("this is nested too deeply.") from None


_READERS: dict[str, Callable[[str], Any]] = {
    "number": _number,
    "boolean": lambda text: text == "true",
    "json": _json,
}
