"""Shopify's product export, with its older headers or its newer ones.

A product is a handle. Its first row has the title, and the others are variants or more images.
"""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from solar_stream.analysis import markup
from solar_stream.errors import InputError
from solar_stream.formats import cells
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.parts import first
from solar_stream.formats.dialects.variants import Dialect, Family
from solar_stream.formats.reading import LeftOut
from solar_stream.schema import scalars
from solar_stream.util import field_names

_ROLES = {
    "id": ("handle", "url_handle"),
    "title": ("title",),
    "description": ("body_html", "description"),
    "sku": ("variant_sku", "sku"),
    "price": ("variant_price", "price"),
}
_QUANTITY = ("variant_inventory_qty", "inventory_quantity")
_TRACKER = ("variant_inventory_tracker", "inventory_tracker")
_POLICY = ("variant_inventory_policy", "continue_selling_when_out_of_stock", "inventory_policy")
_BARCODE = ("variant_barcode", "barcode", "variant_barcodes", "barcodes")
# "Material (product.metafields.custom.material)", the same without a label, or as Matrixify has it.
_METAFIELD = re.compile(
    r"(?:(.+) \()?\w+\.metafields\.([\w:$-]+)\.([\w-]+)\)?"
    r"|(?:Variant )?Metafield: ([\w:$-]+)\.([\w-]+).*",
    re.IGNORECASE,
)
_LONGEST_ITEM = 60  # A longer text with a semicolon is prose, and no list.


def _fold(family: Family, export: Export) -> list[Values]:
    rows = family.rows

    def lowest(*names: str) -> Any:
        numbers = (export.number(row, *names) for row in rows)
        return min((each for each in numbers if each is not None), default=None)

    if (head := next((row for row in rows if "title" in row), None)) is None:
        raise InputError("no row with this handle has a title.")
    if parts.lower(head, "status") not in ("", "active") or parts.is_off(
        head, "published", "published_on_online_store"
    ):
        raise LeftOut("products that are not published")
    fixed = {
        "title": str(head["title"]),
        "description": markup.text_of(first(head, *_ROLES["description"]) or ""),
        "vendor": head.get("vendor"),
        "type": first(head, "type", "custom_product_type"),
        "category": head.get("product_category"),
        "tags": cells.split(str(head.get("tags", ""))),
        "sku": parts.codes(first(row, *_ROLES["sku"]) for row in rows),
        "variant_id": parts.codes(row.get("variant_id") for row in rows),
        "barcode": parts.barcodes([first(row, *_BARCODE) for row in rows], export),
        "price": lowest(*_ROLES["price"]),
        "compare_at_price": lowest("variant_compare_at_price", "compare_at_price"),
        **_stock(rows, export),
        "image": first(head, "image_src", "product_image_url"),
    }
    options = (
        (head.get(f"option{n}_name"), row.get(f"option{n}_value"))
        for n in (1, 2, 3)
        for row in rows
    )
    real = (each for each in options if each[1] != "Default Title")
    return [parts.record_of(fixed, real, _metafields(rows, export))]


def _stock(rows: list[Values], export: Export) -> Values:
    """A variant that is not tracked has a quantity that means nothing, and can always be bought."""
    says_tracker = not export.headings.keys().isdisjoint(_TRACKER)
    variants = [row for row in rows if row.keys() & {*_ROLES["price"], *_QUANTITY, *_POLICY}]
    tracked = [row for row in variants if not says_tracker or first(row, *_TRACKER)]
    counts = [export.number(row, *_QUANTITY) for row in tracked]
    if not (says_tracker or export.headings.keys() & set(_POLICY)):
        return {"stock": parts.total(counts)}
    sold_anyway = [parts.lower(row, *_POLICY) in ("continue", "true") for row in variants]
    available = (
        len(tracked) < len(variants) or any(sold_anyway) or any((n or 0) > 0 for n in counts)
    )
    # With several locations, the export has no quantities.
    known = available or (counts and None not in counts)
    return {"stock": parts.total(counts), "in_stock": available if known else None}


def _metafields(rows: list[Values], export: Export) -> Iterator[tuple[str, Any]]:
    """Yield those that describe the product. Some name other products, or belong to an app."""
    for row in rows:
        for column in (name for name in row if "metafield" in name):
            heading = export.headings.get(column, column)
            if not (found := _METAFIELD.fullmatch(unicodedata.normalize("NFKC", heading))):
                continue
            space, key = found[2] or found[4], found[3] or found[5]
            name = found[1] or key
            if "recommendation" in space.lower() or field_names.holds_costs(
                f"{name} {space} {key}"
            ):
                continue
            if "gid://" in str(value := export.typed(row, column)):
                export.drop(heading)
            else:
                yield name, _plain(value)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):  # Rich text, a rating or a measure.
        return " ".join(_texts(value))
    if isinstance(value, str):
        items = [each.strip() for each in re.split(r"[;\n]", markup.without_tags(value))]
        is_list = len(items) > 1 and max(map(len, items)) <= _LONGEST_ITEM
        return [each for each in items if each] if is_list else markup.without_tags(value)
    return scalars(value) if isinstance(value, list) else value


def _texts(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        yield from (str(node[name]) for name in ("value", "unit") if name in node)
        for child in node["children"] if isinstance(node.get("children"), list) else ():
            yield from _texts(child)


def _handle(row: Values) -> list[str]:
    return [cells.identifier(first(row, *_ROLES["id"]))]


_TELLING = ("body_html", "variant_sku", "variant_price", "option1_value")
_MARKS = [{"url_handle", "title"}, *({"handle", "title", name} for name in _TELLING)]
DIALECT = Dialect("Shopify", _MARKS, _ROLES, lambda _: _handle, _fold)
