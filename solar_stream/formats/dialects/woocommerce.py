"""WooCommerce's product export. A variation names its parent by SKU, or as id:123."""

import re
from collections.abc import Iterable

from solar_stream.analysis import markup
from solar_stream.errors import InputError, shown
from solar_stream.formats import cells
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.parts import codes, first
from solar_stream.formats.dialects.variants import Dialect, Family, Keys
from solar_stream.formats.reading import LeftOut

_GTIN = ("gtin_upc_ean_or_isbn", "meta_global_unique_id", "gtin", "ean")


def _is_variation(row: Values) -> bool:
    return "variation" in str(row.get("type", "")).lower()


def _is_published(row: Values) -> bool:
    return str(row.get("published", 1)).lower() in ("1", "true")


def _is_on_sale(row: Values, export: Export) -> bool:
    start, end = (row.get(f"date_sale_price_{n}") for n in ("starts", "ends"))
    return "sale_price" in row and parts.is_now(start, end, export)


def _keys(rows: Iterable[Values]) -> Keys:
    variable = (row for row in rows if "variable" in str(row.get("type", "")).lower())
    parents = {str(row["sku"]): row["id"] for row in variable if "sku" in row and "id" in row}

    def key(row: Values) -> list[str]:
        if not _is_variation(row):
            return [cells.identifier(first(row, "id", "sku"))]
        if not (parent := str(row.get("parent", ""))):
            raise InputError("the variation has no parent.")
        return [cells.identifier(parents.get(parent, parent.removeprefix("id:")))]

    return key


def _fold(family: Family, export: Export) -> list[Values]:
    rows, number = family.rows, export.number
    if (head := next((row for row in rows if not _is_variation(row)), None)) is None:
        raise InputError(f"the variation's parent {shown(rows[0]['parent'])} is not in the file.")
    if not _is_published(head):
        raise LeftOut("products that are not published")
    if str(head.get("visibility_in_catalog")).lower() in ("hidden", "catalog"):
        raise LeftOut("products that are hidden from search")
    variations = [row for row in rows if _is_variation(row) and _is_published(row)]
    live = [head, *variations]
    priced = ((row, "sale_price" if _is_on_sale(row, export) else "regular_price") for row in live)
    prices = [number(row, column) for row, column in priced]
    stock = [number(row, "stock") for row in live if row.get("stock", "parent") != "parent"]
    available = [
        not parts.is_off(row, "in_stock") for row in variations or [head] if "in_stock" in row
    ]
    record = {
        "title": markup.text_of(head.get("name", "")),
        "description": _text(head.get("description", "")),
        "short_description": _text(head.get("short_description", "")),
        **{n: cells.split(str(head.get(n, ""))) for n in ("categories", "tags", "brands")},
        "sku": codes(row.get("sku") for row in live),
        "gtin": parts.barcodes((first(row, *_GTIN) for row in live), export),
        "variant_id": codes(row.get("id") for row in variations),
        "price": min((price for price in prices if price is not None), default=None),
        "stock": sum(filter(None, stock)) if stock else None,
        "in_stock": any(available) if available else None,  # A backorder can be bought too.
        "image": next(iter(cells.split(str(head.get("images", "")))), None),
    }
    options = (
        (row[name], value)
        for row in live
        for name in row
        if re.fullmatch(r"attribute_\d+_name", name)
        and str(row.get(name.replace("name", "visible"))) != "0"
        for value in cells.split(str(row.get(name.replace("name", "value_s"), "")))
    )
    return [parts.record_of(record, options)]


def _text(html: object) -> str:
    """Return a description's text. The exporter writes a line break as a backslash and an n."""
    return markup.text_of(str(html).replace("\\n", " "))


DIALECT = Dialect(
    "WooCommerce",
    [{"type", "name", "published", mark} for mark in ("regular_price", "parent", "is_featured")],
    {"id": ("id", "sku"), "title": ("name",), "sku": ("sku",), "variants": ("parent",)},
    _keys,
    _fold,
    lambda _, row: "parent" in row,
)
