"""Magento's product export, of version 2 or 1.

A configurable or grouped product lists its variants' SKUs. A product's row may be followed by one
for each store view, and in version 1 by rows with no SKU that hold more of its values.
"""

import re
from collections import defaultdict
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
from solar_stream.util import field_names

_VIEW = ("store_view_code", "store")
_NOT_ALONE, _NOT_IN_SEARCH = ("not visible individually", "1"), ("catalog", "2")
_ATTRIBUTE = re.compile(r'(?:^|,)\s*(\w+)=(?:"((?:[^"]|""|"\|")*)"|(.*?))(?=,\s*\w+=|$)', re.DOTALL)
# Magento's own columns and attributes, which say how to run the shop. Any other is the shop's own.
_INTERNAL = re.compile(
    r"sku|name|(short_)?description|price|status|visibility|store|type|websites|category|categories"
    r"|(.*_)?(ids?|images?|thumbnail|qty|increments|backorders|stock|layout|position)(_labels?)?"
    r"|(use_config|meta|url|map|msrp|tax|attribute_set|store|bundle|super|configurable|associated"
    r"|related|cross_?sell|upsell|links|downloadable|media|tier|group_price|special_(price|from|to)"
    r"|news?_(from|to)|additional|notify|root|custom_(design|layout|options?)|gift_(message|wrapping)"
    r"|samples|ts|quantity_and_stock|deferred_stock|enable_google\w*)(_.*)?"
    r"|product_(type|websites|online|name|options_container)|(price|sku|weight|shipment)_(type|view)"
    r"|(created|updated)_at|(has|required)_options|options_container|display_product_options_in"
    r"|is_(qty_decimal|decimal_divided|returnable|recurring)|hide_from_product_page|minimal_price"
)


def _is_translation(row: Values) -> bool:
    return lower(row, *_VIEW) not in ("", "admin")


def _children(row: Values) -> list[str]:
    found = re.findall(r"(?:^|[|,])sku=([^,|]+)", str(row.get("configurable_variations", "")))
    found += [each.partition("=")[0] for each in parts.listed(row.get("associated_skus"))]
    found += [str(row[name]) for name in ("super_products_sku", "associated_sku") if name in row]
    return [each.strip() for each in found]


def _keys(rows: Iterable[Values]) -> Keys:
    parents, hidden, sku = defaultdict[str, dict[str, None]](dict), set(), ""
    for row in rows:
        sku = str(row.get("sku", sku))
        for child in _children(row):
            parents[child][sku] = None
        if not _is_translation(row) and lower(row, "visibility") in _NOT_ALONE:
            hidden.add(sku)
    last = ""

    def keys(row: Values) -> list[str]:
        nonlocal last
        continues = bool(row) and ("name" not in row or _is_translation(row))
        before, last = last, ""
        last = cells.identifier(row.get("sku", before if continues else None))
        around = [cells.identifier(each) for each in parents.get(last, ()) if each != last]
        return around if around and last in hidden else [last, *around]

    return keys


def _fold(family: Family, export: Export) -> list[Values]:
    by_sku, sku = defaultdict[str, list[Values]](list), family.key
    for row in family.rows:
        by_sku[sku := cells.identifier(row.get("sku", sku))].append(row)
    if not (own := by_sku.pop(family.key, None)):
        raise InputError("the product's own row cannot be read.")
    head = _main(own)
    for row in own:
        if row is not head and _is_translation(row):
            export.count("rows of other store views")
    if not _is_enabled(head):
        raise LeftOut("products that are disabled")
    if lower(head, "visibility") in (*_NOT_ALONE, *_NOT_IN_SEARCH):
        raise LeftOut("products that are hidden from search")
    variants = [row for row in map(_main, by_sku.values()) if _is_enabled(row)]
    sold, plain = (
        variants or [head],
        [row for row in own if row is head or not _is_translation(row)],
    )
    flags = [not parts.is_off(row, "is_in_stock") for row in sold if "is_in_stock" in row]
    skus = parts.codes([family.key, *(row.get("sku") for row in variants)])
    fixed = {
        "title": markup.without_tags(str(head.get("name", ""))),
        **{n: markup.text_of(head.get(n, "")) for n in ("description", "short_description")},
        "categories": [path for row in plain for path in _categories(row)],
        "sku": skus if variants else None,
        **parts.cheapest(_offer(row, export) for row in sold),
        "stock": parts.total(export.number(row, "qty") for row in sold),
        "in_stock": any(flags) and not parts.is_off(head, "is_in_stock") if flags else None,
        "image": first(head, "base_image", "image", "small_image"),
        "url_key": head.get("url_key"),
    }
    options = [pair for row in plain for pair in _options(row, skus)]
    attributes = (pair for row in (head, *variants) for pair in _attributes(row, export))
    return [parts.record_of(fixed, options, export.public(attributes))]


def _main(rows: list[Values]) -> Values:
    """Return the default store view's row or, in the export of one view, that view's."""
    return min(rows, key=lambda row: ("sku" not in row, _is_translation(row), "name" not in row))


def _is_enabled(row: Values) -> bool:
    return lower(row, "product_online", "status") not in ("0", "2", "disabled", "no", "false")


def _offer(row: Values, export: Export) -> Offer:
    sale = export.number(row, "special_price")
    start, end = (
        first(row, f"special_price_{n}_date", f"special_{n}_date") for n in ("from", "to")
    )
    return Offer.of(export.number(row, "price"), sale and parts.is_now(start, end, export) and sale)


def _categories(row: Values) -> list[str]:
    """Every path of version 2 begins with a root, which shoppers never see."""
    if "categories" not in row:
        return [str(row["category"]).replace("/", " > ")] if "category" in row else []
    paths = [
        re.split(r"(?<!\\)/", each) for each in re.split(r",(?=\S)|\|", str(row["categories"]))
    ]
    kept = (path[len(path) > 1 or path == ["Default Category"] :] for path in paths)
    return [" > ".join(path).replace("\\/", "/") for path in kept if path]


def _options(row: Values, skus: list[str]) -> Iterator[tuple[str, Any]]:
    if "super_attribute_code" in row:
        yield row["super_attribute_code"], row.get("super_attribute_option")
    for variation in re.split(r"\|(?=\w+=)", str(row.get("configurable_variations", ""))):
        pairs = {name: quoted or value for name, quoted, value in _ATTRIBUTE.findall(variation)}
        if pairs.pop("sku", None) in skus or len(skus) == 1:
            yield from (pair for pair in pairs.items() if not _INTERNAL.fullmatch(pair[0]))


def _attributes(row: Values, export: Export) -> Iterator[tuple[str, Any]]:
    for name in row:
        if not (_INTERNAL.fullmatch(name) or field_names.holds_costs(name)):
            yield name, export.typed(row, name)
    for name, quoted, value in _ATTRIBUTE.findall(str(row.get("additional_attributes", ""))):
        if _INTERNAL.fullmatch(name):
            export.drop(name)
        else:
            items = re.split(r'"?\|"?', markup.without_tags(quoted.replace('""', '"') or value))
            yield name, items if len(items) > 1 else items[0]


DIALECT = Dialect(
    "Magento",
    [
        *({"sku", name} for name in ("attribute_set_code", "store_view_code", "product_online")),
        {"sku", "attribute_set", "type", "visibility"},
    ],
    {"id": ("sku",), "title": ("name",), "variants": ("configurable_variations",)},
    _keys,
    _fold,
    lambda key, row: str(row.get("sku")) != key or _is_translation(row),
)
