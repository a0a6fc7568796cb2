"""Vendure's file of products. A row with no name is another variant of the product above it.

Vendure searches variants, so each is a record, and its product's slug is its `group`.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from solar_stream.analysis import markup
from solar_stream.errors import InputError
from solar_stream.formats import cells
from solar_stream.formats.columns import snake
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.variants import Dialect, Family, Keys

_LANGUAGE = r"(_[a-z]{2}(_[a-z]{2,4})?)?"
_CUSTOM = re.compile(r"(product|variant):(\w+)(:\w+)?")

_TELLING = ("optionvalues", "optionvalues_en", "variantfacets", "variant_facets", "variantassets")


def _cell(row: Values, name: str) -> Any:
    """Of a column that is there in several languages, as name:en is, the first is read."""
    return next((row[n] for n in row if re.fullmatch(name + _LANGUAGE, n)), None)


def _keys(_: Iterable[Values]) -> Keys:
    last = ""

    def keys(row: Values) -> list[str]:
        nonlocal last
        name, last = _cell(row, "name"), last if row else ""
        if name is not None:
            last = ""
            last = cells.identifier(_cell(row, "slug") or snake(str(name)).replace("_", "-"))
        elif not last:
            raise InputError("the variant does not follow its product's row.")
        return [last]

    return keys


def _fold(family: Family, export: Export) -> list[Values]:
    records, head = [], family.rows[0]
    for row in family.rows:
        head = row if _cell(row, "name") is not None else head
        if parts.is_off(head, "enabled") or parts.is_off(row, "enabled"):
            export.count("variants that are disabled")
            continue
        if "sku" not in row:
            raise InputError("a variant of this product has no SKU.")
        tracked = not parts.is_off(row, "trackinventory", "track_inventory")
        stock = export.number(row, "stockonhand", "stock_on_hand") if tracked else None
        images = _items(row, "variant_?assets") + _items(head, "assets")
        fixed = {
            "id": cells.identifier(row["sku"]),
            "title": str(_cell(head, "name")),
            "group": family.key,
            "description": markup.text_of(_cell(head, "description") or ""),
            "price": export.number(row, "price"),
            "stock": stock,
            "in_stock": not tracked or (None if stock is None else stock > 0),
            "image": next(iter(images), None),
        }
        groups = (each.partition(":")[0] for each in _items(head, "option_?groups"))
        options = zip(groups, _items(row, "option_?values"), strict=False)
        facets = (
            f.partition(":")[::2] for f in _items(head, "facets") + _items(row, "variant_?facets")
        )
        attributes = [*options, *facets, *_custom_fields(head, row, export)]
        records.append(parts.record_of(fixed, (), export.public(attributes)))
    return records


def _items(row: Values, name: str) -> list[str]:
    given = _cell(row, name)
    return [] if given is None else [each.strip() for each in str(given).split("|") if each.strip()]


def _custom_fields(head: Values, row: Values, export: Export) -> Iterator[tuple[str, Any]]:
    found: dict[str, Any] = {}
    for column, heading in export.headings.items():
        if (custom := _CUSTOM.fullmatch(heading)) and custom[2] not in found:
            own = head if custom[1] == "product" else row
            if column in own:
                value = export.typed(own, column)
                found[custom[2]] = (
                    value.split("|") if isinstance(value, str) and "|" in value else value
                )
    for name, value in found.items():
        yield re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower(), value


DIALECT = Dialect(
    "Vendure",
    [
        *({"sku", mark} for mark in _TELLING),
        *({"sku", "stockonhand", mark} for mark in ("taxcategory", "trackinventory")),
    ],
    {"id": ("sku",), "title": ("name", "name_en"), "group": ("slug", "slug_en")},
    _keys,
    _fold,
)
