"""BigCommerce's product export, in the present layout or the legacy ones.

A product's row is followed by those of its variants, images and rules.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from solar_stream.analysis import markup
from solar_stream.errors import InputError
from solar_stream.formats import cells
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.parts import Offer, first, lower
from solar_stream.formats.dialects.variants import Dialect, Family, Keys
from solar_stream.formats.reading import LeftOut

_ID, _NAME = ("id", "product_id"), ("name", "product_name")
_SKU = ("sku", "product_code_sku", "product_sku", "code")
_STOCK = ("current_stock", "current_stock_level", "stock_level")
_IMAGE = ("internal_image_url_export", "image_url_import", "product_image_url_1")
_OPTION = re.compile(r"Name=(.*?)\|Value=(.*?)(?:\[[^\]]*\])?\s*(?=Type=|$)", re.DOTALL)
_LEGACY_OPTION = re.compile(r"\[\w+\]([^=]+)=(.*?)(?::#[#\w|]+)?(?=,\[|$)")
_CUSTOM = re.compile(r'"([^"=]+)=([^"]*)"|([^;"=]+)=([^;]*)')


def _kind(row: Values) -> str:
    return lower(row, "item", "item_type") or ("product" if row.keys() & set(_NAME) else "")


def _keys(_: Iterable[Values]) -> Keys:
    last = ""

    def keys(row: Values) -> list[str]:
        nonlocal last
        if not row or _kind(row) == "product":
            last = ""
            last = cells.identifier(first(row, *_ID, *_SKU, *_NAME))
        elif not last:
            raise InputError("the row does not follow its product's.")
        return [last]

    return keys


def _fold(family: Family, export: Export) -> list[Values]:
    head, *others = family.rows
    if parts.is_off(head, "is_visible", "product_visible"):
        raise LeftOut("products that are not visible")
    variants = [row for row in others if _kind(row) in ("variant", "sku")]
    images = [row for row in others if _kind(row) == "image"]
    images.sort(key=lambda row: lower(row, "image_is_thumbnail") != "true")
    for row in others:
        if _kind(row) not in ("variant", "sku", "image"):
            export.count("rows of rules, videos and repeated products")
    own = _offer(head, Offer(None), export)
    categories = _categories(head)
    fixed = {
        "title": str(first(head, *_NAME) or ""),
        "description": markup.text_of(first(head, "description", "product_description") or ""),
        "brand": first(head, "brand_name", "brand"),
        "category_ids" if "".join(categories).isdigit() else "categories": categories,
        "keywords": parts.listed(head.get("search_keywords")),
        "sku": parts.codes(first(row, *_SKU) for row in (head, *variants)),
        "variant_id": parts.codes(first(row, *_ID) for row in variants),
        "barcode": parts.barcodes(
            (
                first(row, "upc_ean", "product_upc_ean", "global_trade_number")
                for row in (head, *variants)
            ),
            export,
        ),
        "mpn": parts.codes(row.get("manufacturer_part_number") for row in (head, *variants)),
        **parts.cheapest([_offer(row, own, export) for row in variants] or [own]),
        **_stock(head, variants, export),
        "condition": head.get("product_condition"),
        "image": first(images[0] if images else head, *_IMAGE),
        "url": head.get("product_url"),
    }
    options = [pair for row in variants for pair in _options(row)]
    return [parts.record_of(fixed, options, export.public(_custom_fields(head)))]


def _offer(row: Values, inherited: Offer, export: Export) -> Offer:
    """A variant without a price has its product's."""
    if _kind(row) == "sku":  # In the legacy layout, only rules change a variant's price.
        return inherited
    price, sale = export.number(row, "price"), export.number(row, "sale_price")
    if price is None and not sale:
        return inherited
    return Offer.of(inherited.usual or inherited.price if price is None else price, sale)


def _stock(head: Values, variants: list[Values], export: Export) -> Values:
    tracking = lower(head, "inventory_tracking", "track_inventory", "product_inventoried")
    for_sale = not parts.is_off(head, "allow_purchases")
    if tracking in ("none", "n", "false"):
        return {"in_stock": for_sale}
    counted = [head] if tracking.endswith("product") or not variants else variants
    stock = parts.total(export.number(row, *_STOCK) for row in counted)
    return {"stock": stock, "in_stock": None if stock is None else for_sale and stock > 0}


def _categories(head: Values) -> list[str]:
    paths = re.findall(r"Category Path: *([^|]+)", str(head.get("category_details", "")))
    paths += re.split(r"(?<!\\);", str(first(head, "categories", "category") or ""))
    split = (re.split(r"(?<!\\)/", each.strip()) for each in paths if each.strip())
    return [" > ".join(path).replace("\\/", "/") for path in split]


def _options(row: Values) -> list[tuple[str, str]]:
    if "options" in row:
        return _OPTION.findall(str(row["options"]))
    return _LEGACY_OPTION.findall(str(first(row, *_NAME) or ""))


def _custom_fields(head: Values) -> Iterator[tuple[str, Any]]:
    given = cells.structured(str(first(head, "custom_fields", "product_custom_fields") or ""))
    if isinstance(given, str):
        yield from (((a or c).strip(), b or d) for a, b, c, d in _CUSTOM.findall(given))
    else:
        pairs = (each for each in given if isinstance(each, dict))
        yield from ((str(each.get("name", "")), str(each.get("value", ""))) for each in pairs)


DIALECT = Dialect(
    "BigCommerce",
    [
        *({"item", "name", mark} for mark in ("inventory_tracking", "is_visible", "cost_price")),
        *({"item_type", "product_name", m} for m in ("product_code_sku", "product_visible")),
        {"product_id", "product_visible", "cost_price"},
    ],
    {"id": _ID, "title": _NAME, "sku": _SKU, "price": ("price",)},
    _keys,
    _fold,
)
