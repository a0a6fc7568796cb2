"""A product as the catalog stores it, and as it hands it to its indexes."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgpack

from solar_stream.analysis import codes, markup
from solar_stream.index import columns
from solar_stream.index.lexicon import Document
from solar_stream.records import Product
from solar_stream.schema import Schema, convert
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

    def indexed(self, schema: Schema) -> tuple[Document, dict[str, Any]]:
        """Return what the lexicon holds for this product, and its value for each column."""
        texts, own_codes = dict[int, str](), list[str]()
        values: dict[str, Any] = {columns.GROUPS: columns.group_value(self.fields)}
        for field, value in schema.flattened(self.fields) if self.fields else ():
            if field.filtered:
                values[field.name] = convert(field.type, value)
            if field.searched:
                items = schema.searched_values(field, value)
                # Two spaces, so that a number does not take the next item for its unit.
                text = markup.without_tags("  ".join(items))
                texts[field.weight] = f"{texts.get(field.weight, '')}  {text}"
                own_codes += items if field_names.holds_codes(field.name) else ()
        title = markup.without_tags(self.title)
        return Document(title, tuple(texts.items()), codes.of_product(self.id, own_codes)), values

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
