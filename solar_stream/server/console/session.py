"""Tells the page what its key allows, and how to show this catalog."""

import re
from collections.abc import Collection, Sequence
from dataclasses import asdict
from itertools import islice
from typing import Any

from solar_stream import limits
from solar_stream.records import Product
from solar_stream.schema import Field, holds_paths, scalars
from solar_stream.search.matchers import MATCHERS
from solar_stream.server.internals import matchers_of
from solar_stream.server.keys import ANYONE, Key
from solar_stream.store import Store
from solar_stream.util import field_names

_SAMPLE, _FACETS, _LONGEST_VALUE = 500, 6, 100
_IMAGE = re.compile(r"image|img|photo|picture|thumb|bild", re.IGNORECASE)
_PRICE = re.compile(r"price|preis|prix|precio|prezzo", re.IGNORECASE)


def describe(store: Store, key: Key, image_origins: Collection[str]) -> dict[str, Any]:
    """Fields get their parts from their names, and from their values in the first products."""
    fields, sample = store.fields(), list(islice(store.products(), _SAMPLE))
    returned = [field for field in fields if field.returned]
    prices = [f for f in returned if f.type == "number" and _PRICE.search(f.name)]
    price = min(prices, key=lambda field: len(field.name), default=None)
    images = (f for f in returned if _IMAGE.search(f.name) and f.type in ("text", "object"))
    held = {name for product in sample for name in product.fields}
    common = [f for f in returned if f.name in held or len(returned) <= limits.FIELDS]
    facets = [f for f in common if f.filtered and _is_facet(f, sample)]
    facets.sort(key=lambda field: not field_names.holds_labels(field.name))
    return {
        "key": None if key is ANYONE else key.name,
        "rights": sorted(key.rights),
        "empty": not sample,
        "fields": [asdict(field) for field in (fields if "catalog" in key.rights else returned)],
        "price": price and price.name,
        "images": [field.name for field in images],
        "facets": [field.name for field in facets[:_FACETS]],
        "trees": [field.name for field in facets if holds_paths(field)],
        "image_origins": list(image_origins),
        "matchers": [[n, MATCHERS[n].title, MATCHERS[n].finds] for n in matchers_of(store)],
    }


def _is_facet(field: Field, sample: Sequence[Product]) -> bool:
    """Whether a field has short values that products share, as a brand has."""
    if field.type == "boolean":
        return True
    if field.type != "text" or field.name == "group" or _IMAGE.search(field.name):
        return False
    values = [str(each) for product in sample for each in scalars(product.fields.get(field.name))]
    shared = field_names.holds_labels(field.name) or 2 * len(set(values)) <= len(values)
    return bool(values) and shared and max(map(len, values)) <= _LONGEST_VALUE
