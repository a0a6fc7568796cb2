"""A product as the catalog stores it, and as it hands it to its indexes."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack

from solar_stream.analysis import codes, markup
from solar_stream.index import columns
from solar_stream.index.lexicon import Document
from solar_stream.records import Product
from solar_stream.schema import Field, Schema, converted
from solar_stream.util import field_names

_SUMMARY = 400  # Characters. The encoder reads no further.


class Stored(NamedTuple):
    """A product as the index stores it: already checked, with its values as they were sent."""

    id: str
    title: str
    packed_fields: bytes
    """The fields, packed separately so that a search that returns none need not unpack them."""

    @property
    def fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgpack.unpackb(self.packed_fields)
        return fields

    def product(self, schema: Schema | None = None) -> Product:
        """Return it as a Product. With a schema, each value is converted to its field's type."""
        fields = schema.converted(self.fields) if schema else self.fields
        return Product(self.id, self.title, fields)


class Unpacked(NamedTuple):
    """A product, unpacked once for all the indexes."""

    id: str
    title: str
    fields: Mapping[str, Any]

    @classmethod
    def of(cls, stored: Stored) -> "Unpacked":
        return cls(stored.id, stored.title, stored.fields)

    def summary(self, schema: Schema) -> str:
        """Return the text that the semantic matcher encodes: the title, and the searched text that
        is no code. Weightier fields come first, and among equals, prose comes before lists."""
        found = []
        for field, value in schema.flattened(self.fields):
            if field.searched and not field_names.holds_codes(field.name):
                items = [i for i in schema.searched_values(field, value) if "://" not in i]
                found.append((-field.weight, len(items), -len(text := ", ".join(items)), text))
        texts = [self.title, *(each[-1] for each in sorted(found))]
        parts = (" ".join(markup.without_tags(text).split()) for text in texts)
        return ". ".join(filter(None, parts))[:_SUMMARY]


def indexed(
    products: Mapping[int, Unpacked], schema: Schema
) -> tuple[dict[int, Document], columns.Values]:
    """Return what the lexicon and the columns hold for some products, which are by doc id.

    It works a field at a time, so that a field's settings are looked at once for the whole batch.
    """
    texts: dict[int, list[tuple[int, str]]] = {n: [] for n in products}
    own_codes: dict[int, list[str]] = defaultdict(list)
    values: dict[str, Mapping[int, Any]] = {}
    if products:
        values[columns.GROUPS] = {n: columns.group_value(p.fields) for n, p in products.items()}
    for field, given in _by_field(products, schema):
        if field.filtered:
            values[field.name] = {**values.get(field.name, {}), **converted(field.type, given)}
        if field.searched:
            weight, holds_codes = field.weight, field_names.holds_codes(field.name)
            for n, value in given.items():
                items = [value] if type(value) is str else schema.searched_values(field, value)
                # Two spaces, so that a number does not take the next item for its unit.
                texts[n].append((weight, markup.without_tags("  ".join(items))))
                if holds_codes:
                    own_codes[n] += items
    documents = {
        n: Document(
            markup.without_tags(title), texts[n], codes.of_product(id_, own_codes.get(n, ()))
        )
        for n, (id_, title, _) in products.items()
    }
    return documents, values


def _by_field(
    products: Mapping[int, Unpacked], schema: Schema
) -> list[tuple[Field, dict[int, Any]]]:
    """Return each field and path with the products' values of it, in an order that does not
    depend on the batch."""
    by_name: dict[str, dict[int, Any]] = defaultdict(dict)
    for n, product in products.items():
        for name, value in product.fields.items():
            by_name[name][n] = value
    found: dict[tuple[str, str], tuple[Field, dict[int, Any]]] = {}
    for name in sorted(by_name.keys() & schema.fields.keys()):
        if (field := schema.fields[name]).type != "object":
            found[name, name] = field, by_name[name]
        else:
            for n, value in by_name[name].items():
                for path, items in schema.flattened({name: value}):
                    found.setdefault((name, path.name), (path, {}))[1][n] = items
    return [found[key] for key in sorted(found)]
