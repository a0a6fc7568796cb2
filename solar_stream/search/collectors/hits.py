"""The hits that a search has taken so far, with one product from each group of variants."""

from collections.abc import Collection, Mapping
from typing import Any

from solar_stream.errors import InputError
from solar_stream.index.columns import group_name
from solar_stream.index.products import Stored
from solar_stream.schema import Field, Schema, check_returned
from solar_stream.search import paging
from solar_stream.search.context import Context
from solar_stream.search.request import Hit, MatchKind

Taken = tuple[Hit, bytes, int]
"""A hit, with its paging mark and its doc id."""


class Hits:
    """`besides` is a product to leave out, with its group, as if it had been shown already."""

    def __init__(self, context: Context, besides: Stored | None) -> None:
        self._context, request = context, context.request
        self._schema = context.products.schema
        self._returned = returned(self._schema, request.fields)
        field = grouping(self._schema, request.group_by)
        self.group_by = field.name if field else None
        self.needs_fields = bool(field or self._returned is None or self._returned)
        self._secret = b"" if field is None or field.returned else context.opener.secret
        # What `related` searches for can change between two pages, so its token names the product.
        self._query = f"related {besides.id}".encode() if besides else context.key
        self.earlier = paging.read(self._query, request.page_token)
        """The marks of the hits on earlier pages."""
        self.seen = set(self.earlier)
        """Those, and the marks of all else that may not be taken."""
        if besides:
            self.seen.add(self.mark(besides.id, besides.fields))
        self.taken: list[Taken] = []

    def mark(self, id_: str, fields: Mapping[str, Any]) -> bytes:
        """Return the paging mark of the product's group, or of the product if it has no group."""
        if self.group_by and (group := group_name(self._schema.value_of(self.group_by, fields))):
            return paging.mark(group, self._secret)
        return paging.marks_of([id_])[0]

    def shown(self, fields: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return the fields that a hit has."""
        return self._schema.converted(self._schema.visible(fields, self._returned))

    def claim(self, doc_id: int, score: float, match: MatchKind) -> Taken | None:
        """Make a product's hit and mark it as seen, unless it is gone or its group was seen."""
        if (product := self._context.catalog.record(self._context.txn, doc_id)) is None:
            return None
        fields = product.fields if self.needs_fields else {}
        if (mark := self.mark(product.id, fields)) in self.seen:
            return None
        self.seen.add(mark)
        return Hit(product.id, score, product.title, self.shown(fields), {}, match), mark, doc_id

    def token(self, marks: list[bytes]) -> str:
        """Return the token for the page after the one with these marks."""
        return paging.write(self._query, self.earlier + marks)


def grouping(schema: Schema, name: str | None) -> Field | None:
    """Return the field to group by, if any. The default, `group`, may be used even if it is neither
    returned nor filtered."""
    if name is None or name == "group":
        return schema.fields.get(name or "")
    if not ((field := schema.field(name)).returned or field.filtered):
        raise InputError(
            f"the field {name!r} is neither returned nor filtered, so hits cannot be grouped by "
            "it. See `solar-stream set-field`."
        )
    return field


def returned(schema: Schema, asked: Collection[str] | None) -> Collection[str] | None:
    """Return the names of the fields to put in hits, or None for all. Asking for a hidden field is
    an error."""
    if asked is None:
        return schema.returned
    for name in asked:
        if name not in ("id", "title"):
            field = schema.field(name)
            if name not in schema.fields:
                raise InputError(f"{name!r} is a path into a field. Ask for the whole field.")
            check_returned(field)
    return frozenset(asked)
