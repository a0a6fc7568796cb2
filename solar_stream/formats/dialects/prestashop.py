"""PrestaShop's files of products: the layout of its import, and the list that its catalog exports.

The words in a heading's brackets differ between versions, so columns are found without them.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from solar_stream.analysis import markup
from solar_stream.errors import InputError
from solar_stream.formats import cells
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.parts import Offer, first
from solar_stream.formats.dialects.variants import Dialect, Family, Keys
from solar_stream.formats.reading import LeftOut

_ID = ("product_id", "id", "reference")
_PRICE = (
    *("price_tax_included", "price_tax_incl", "final_price", "price_tax_excluded"),
    *("price_tax_excl", "price_tax_excluded_or_price_tax_included", "base_price", "price"),
)
_COMBINATIONS = "attribute_name_type_position"
_NOTE = r"(_(x_y_z|0_1|0_no_1_yes|yyyy_mm_dd|name_value_position(_customized)?))?"


def _keys(_: Iterable[Values]) -> Keys:
    def keys(row: Values) -> list[str]:
        if _COMBINATIONS in row:
            raise InputError("this is a combination, which has no title. Give the products' file.")
        return [cells.identifier(first(row, *_ID))]

    return keys


def _named(row: Values, *stems: str) -> list[str]:
    return [name for stem in stems for name in row if re.fullmatch(stem + _NOTE, name)]


def _fold(family: Family, export: Export) -> list[Values]:
    row = family.rows[0]
    for _ in family.rows[1:]:
        export.count("more rows of a product, as for other shops or languages")

    def cell(*stems: str) -> Any:
        return first(row, *_named(row, *stems))

    if parts.is_off(row, *_named(row, "active", "status")):
        raise LeftOut("products that are not active")
    if parts.lower(row, "visibility") in ("none", "catalog"):
        raise LeftOut("products that are hidden from search")
    stock = export.number(row, "quantity")
    sold_anyway = str(cell("out_of_stock(_action)?", "action_when_out_of_stock")) == "1"
    for_sale = not parts.is_off(row, *_named(row, "available_for_order"))
    fixed = {
        "title": str(row.get("name", "")),
        "description": markup.text_of(row.get("description", "")),
        "short_description": markup.text_of(cell("summary", "short_description") or ""),
        "brand": cell("brand", "manufacturer"),
        "categories": parts.listed(cell("categories", "category")),
        "tags": parts.listed(cell("tags")),
        "sku": parts.codes([row.get("reference")]),
        "barcode": parts.barcodes((row.get(n) for n in ("ean13", "ean_13", "upc", "isbn")), export),
        "mpn": parts.codes([row.get("mpn")]),
        **parts.cheapest([_offer(row, export)]),
        "stock": stock,
        "in_stock": None if stock is None else for_sale and (stock > 0 or sold_anyway),
        "condition": row.get("condition"),
        "image": next(iter(parts.listed(cell("image_urls", "image"))), None),
        "url_key": cell("url_rewritten", "rewritten_url"),
    }
    return [parts.record_of(fixed, (), export.public(_features(str(cell("features?") or ""))))]


def _offer(row: Values, export: Export) -> Offer:
    price = export.number(row, *_PRICE)
    amount, percent = (export.number(row, f"discount_{n}") for n in ("amount", "percent"))
    start, end = (first(row, *_named(row, f"discount_{n}")) for n in ("from", "to"))
    if not (price and (amount or percent) and parts.is_now(start, end, export)):
        return Offer(price)
    return Offer.of(price, max(0, round(price - (amount or price * percent / 100), 2)))


def _features(text: str) -> Iterator[tuple[str, str]]:
    """Each is a name and a value, and may add its position and whether it is the product's own."""
    for each in re.split(r"[,|;](?=[^:,|;]+:(?!\d+:[01](?:[,|;]|$)))", text):
        name, _, rest = each.partition(":")
        yield name.strip(), re.sub(r"(:\d*){1,2}$", "", rest).strip()


DIALECT = Dialect(
    "PrestaShop",
    [
        {"active_0_1", "name"},
        {"name", "categories_x_y_z"},
        *({"name", "reference", name} for name in _PRICE[:6]),
        {"product_id", _COMBINATIONS},
    ],
    {"id": _ID, "title": ("name",), "sku": ("reference",), "price": _PRICE},
    _keys,
    _fold,
)
