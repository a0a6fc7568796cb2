"""Shopify's product export, with its older headers or its newer ones.

A product is a handle. Its first row has the title, and the others are variants or more images.
"""

from collections.abc import Callable
from typing import Any

from solar_stream.analysis import markup
from solar_stream.errors import InputError
from solar_stream.formats import cells
from solar_stream.formats.dialects.variants import Dialect, Values, codes, first, with_options
from solar_stream.formats.reading import LeftOut

_ROLES = {
    "id": ("handle", "url_handle"),
    "title": ("title",),
    "description": ("body_html", "description"),
    "sku": ("variant_sku", "sku"),
    "price": ("variant_price", "price"),
}


def _handle(row: Values) -> str:
    return cells.identifier(first(row, *_ROLES["id"]))


def _fold(rows: list[Values], number: Callable[[Values, str], Any]) -> Values:
    def numbers(*names: str) -> list[Any]:
        return [n for row in rows for name in names if (n := number(row, name)) is not None]

    if (head := next((row for row in rows if "title" in row), None)) is None:
        raise InputError("no row with this handle has a title.")
    published = str(first(head, "published", "published_on_online_store")).lower()
    if str(head.get("status", "active")).lower() != "active" or published in ("false", "0"):
        raise LeftOut("products that are not published")
    stock = numbers("variant_inventory_qty", "inventory_quantity")
    barcodes = ("variant_barcode", "barcode", "variant_barcodes", "barcodes")
    record = {  # Cost per item is left out, as every searcher would be shown it.
        "title": str(head["title"]),
        "description": markup.text_of(first(head, *_ROLES["description"]) or ""),
        "vendor": head.get("vendor"),
        "type": first(head, "type", "custom_product_type"),
        "category": head.get("product_category"),
        "tags": cells.split(str(head.get("tags", ""))),
        "sku": codes(first(row, *_ROLES["sku"]) for row in rows),
        "variant_id": codes(row.get("variant_id") for row in rows),
        "barcode": _barcodes([first(row, *barcodes) for row in rows]),
        "price": min(numbers(*_ROLES["price"]), default=None),
        "compare_at_price": min(
            numbers("variant_compare_at_price", "compare_at_price"), default=None
        ),
        "stock": sum(stock) if stock else None,
        "image": first(head, "image_src", "product_image_url"),
    }
    options = (
        (head.get(f"option{n}_name"), row.get(f"option{n}_value"))
        for n in (1, 2, 3)
        for row in rows
    )
    return with_options(record, (each for each in options if each[1] != "Default Title"))


def _barcodes(values: list[Any]) -> list[str]:
    """Return the barcodes, except any that a spreadsheet has rounded.

    That happens often, and the product is still of use without them.
    """
    return codes(value for value in values if "E+" not in str(value))


_TELLING = ("body_html", "variant_sku", "variant_price", "option1_value")
_MARKS = [{"url_handle", "title"}, *({"handle", "title", name} for name in _TELLING)]

DIALECT = Dialect("Shopify", _MARKS, _ROLES, lambda _: _handle, _fold)
