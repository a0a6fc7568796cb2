"""Metarank's events: of items for the catalog, and of rankings and interactions for the clicks."""

from collections.abc import Set

from solar_stream.errors import InputError
from solar_stream.formats import cells, columns
from solar_stream.formats.dialects import parts
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.variants import Dialect, Family
from solar_stream.formats.reading import LeftOut
from solar_stream.records import parse_time


def roles_of(names: Set[str], usual: dict[str, str]) -> dict[str, str] | None:
    """Return the column for each role in a Metarank event, or None if the row is not one."""
    if {"event", "id", "timestamp", "item", "type"} <= names:
        return usual | {"action": "type"}
    if {"event", "id", "timestamp", "items", "fields"} <= names and "query" not in usual:
        return usual | {"query": "fields.query", "query_id": "id", "shown": "items"}
    return None


def _keys(row: Values) -> list[str]:
    if row and parts.lower(row, "event") not in ("item", "metadata"):  # Its former name.
        raise LeftOut("Metarank's events that describe no item")
    return [cells.identifier(row.get("item"))]


def _fold(family: Family, export: Export) -> list[Values]:
    """An item's later events change only the fields that they name."""
    fields: Values = {}
    for row in sorted(family.rows, key=_time):
        given = row.get("fields") or []
        given = cells.structured(given) if isinstance(given, str) else given
        if isinstance(given, list) and all(isinstance(e, dict) and e.get("name") for e in given):
            given = {str(each["name"]): each.get("value") for each in given}
        if not isinstance(given, dict):
            raise InputError('the fields must be a list of {"name", "value"} objects.')
        fields |= export.public(given.items())
    title = fields.pop(columns.find(fields, ("title", "name", "product_name")) or "", "")
    fields |= {"id_in_file": fields.pop("id")} if "id" in fields else {}
    return [{n: v for n, v in ({"title": title} | fields).items() if v not in (None, "")}]


def _time(row: Values) -> float:
    return parse_time(cells.moment(row.get("timestamp"), None)) or 0.0


DIALECT = Dialect(
    "Metarank",
    [{"event", "fields", "item"}, {"event", "fields", "items"}, {"event", "fields", "timestamp"}],
    {"id": ("item",)},
    lambda _: _keys,
    _fold,
    needs_header=False,
)
