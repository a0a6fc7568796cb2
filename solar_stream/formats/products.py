"""Reads product records from catalog files of any format."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from solar_stream.errors import InputError, shown
from solar_stream.formats import cells, columns
from solar_stream.formats.columns import snake
from solar_stream.formats.dialects import CATALOGS, merchant, variants
from solar_stream.formats.dialects.export import Export, Values
from solar_stream.formats.dialects.variants import Dialect, Family
from solar_stream.formats.inference import Types
from solar_stream.formats.reading import LeftOut, Reading
from solar_stream.formats.rows import Table, Wanted
from solar_stream.schema import Field, FieldType
from solar_stream.util import field_names

_logger = logging.getLogger(__name__)
_T = TypeVar("_T")

_IDS = ("id", "product_id", "item_id", "sku", "product_sku", "object_id", "handle", "url_handle")
_USUAL = {
    "id": _IDS,
    "title": ("title", "name", "product_name", "product_title", "item_name"),
    "group": ("group", "item_group_id", "group_id"),
}
_LISTS = ("tags", "categories", "skus")
_SAMPLE = 1_000


class ProductReader:
    """Reads the products in some files.

    `met` is called with each id, even if its row then turns out to be bad.
    """

    def __init__(
        self, reading: Reading, fields: Mapping[str, Field], met: Callable[[str], object]
    ) -> None:
        self._reading, self._fields, self._met = reading, fields, met
        self._given = reading.layout.columns

    def read(self, convert: Callable[[Values], _T]) -> Iterator[_T]:
        """Yield each converted product record. A dialect's variant rows are folded into one."""
        hint = "none that is known to hold an id. Name it, as in --column id=NAME."
        for table in self._reading.tables(Wanted(self._score, hint)):
            names = table.header or list(
                dict.fromkeys(name for row in islice(_readable(table), _SAMPLE) for name in row)
            )
            for role, path in self._given.items():
                if names and not columns.start(names, path):
                    raise InputError(
                        f"{table.name} has no column {shown(path)} for the {role}, only "
                        f"{shown(names, 200)}."
                    )
            if dialect := _dialect(names, headed=bool(table.header)):
                yield from self._folded(table, names, dialect, convert)
            elif names and not self._score(names):
                raise InputError(f"{table.name} has the keys {shown(names, 200)}, but {hint}")
            else:
                yield from self._plain(table, names, convert)

    def _roles(self, names: Sequence[str]) -> dict[str, str]:
        free = [name for name in names if not columns.find(self._given.values(), [name])]
        found = {role: columns.find(free, usual) for role, usual in _USUAL.items()}
        given = {role: columns.find(names, [path]) or path for role, path in self._given.items()}
        return {role: name for role, name in (found | given).items() if name}

    def _score(self, names: Sequence[str]) -> int:
        found = [role for role, path in self._roles(names).items() if columns.start(names, path)]
        own = len(found) + (len(names) > 1) if "id" in found else 0
        return own + bool(_dialect(names, headed=True))

    def _types(
        self, table: Table, rows: Iterator[Values], known: Callable[[str], FieldType | None]
    ) -> Types:
        return Types(rows, table.delimiter, self._reading.layout.decimal, known)

    def _folded(
        self, table: Table, names: Sequence[str], dialect: Dialect, convert: Callable[[Values], _T]
    ) -> Iterator[_T]:
        reading, types = self._reading, self._types(table, _readable(table), lambda _: None)
        roles = {role: columns.find(names, usual) for role, usual in dialect.roles.items()}
        used = {role: name for role, name in roles.items() if name}
        reading.note(table, dialect.name, used | dict(self._given))
        export = Export(names, types, reading.leave_out)
        for family in variants.families(self._keyed(table, dialect, export)):
            family, ids = family._replace(rows=[*map(export.watched, family.rows)]), [family.key]
            try:
                records = self._records(family, dialect, export)
                ids = [record["id"] for record in records]
                converted = list(map(convert, records))
            except LeftOut as reason:
                reading.leave_out(str(reason))
                continue
            except InputError as error:
                reading.refuse(table, family.place, error)
                if "group" in dialect.roles:  # Its variants are records, which --replace must keep.
                    ids += [str(row["sku"]) for row in family.rows if "sku" in row]
            else:
                yield from converted
            for id_ in ids:
                self._met(id_)
        named = {columns.start(names, path) for path in self._given.values()}
        reading.note_columns([name for name in export.left_out() if name not in named])

    def _keyed(
        self, table: Table, dialect: Dialect, export: Export
    ) -> Iterator[tuple[str, int | str, Values]]:
        reading, keys = self._reading, dialect.keys(map(export.watched, _readable(table)))
        unreadable = reading.unreadable
        for place, values in reading.rows(table, filtered=False):
            if unreadable != (unreadable := reading.unreadable):
                with suppress(InputError):  # Or its variants would join the product before it.
                    keys({})
            try:
                row = export.watched(values)
                yield from [(key, place, dict(row)) for key in keys(row)]
            except LeftOut as reason:
                reading.leave_out(str(reason))
            except InputError as error:
                reading.refuse(table, place, error)

    def _records(self, family: Family, dialect: Dialect, export: Export) -> list[Values]:
        # The product's own row comes first, and its variants fill in the blanks.
        ordered = sorted(family.rows, key=partial(dialect.is_variant, family.key))
        whole = {name: value for row in reversed(ordered) for name, value in row.items()}
        if not self._reading.filter.passes(whole):
            raise LeftOut("products that fail --where")
        records = dialect.fold(family, export)
        # Where each row is a record, a column that the user names is taken from that row.
        sources = family.rows if 1 < len(records) == len(family.rows) else [whole] * len(records)
        for record, source in zip(records, sources, strict=True):
            named = {role: columns.value_at(whole | source, p) for role, p in self._given.items()}
            record |= {role: value for role, value in named.items() if value}
            record["id"] = cells.identifier(record.get("id", family.key))
        return records

    def _plain(
        self, table: Table, names: Sequence[str], convert: Callable[[Values], _T]
    ) -> Iterator[_T]:
        roles = self._roles(names)
        is_feed = table.untyped and merchant.MARKS.issubset(map(snake, names))
        self._reading.note(table, "Google Merchant" * is_feed, roles)
        moved = {path: role for role, path in roles.items() if role != path}
        stored = {snake(name): name for name in self._fields}

        def field_of(name: str) -> str:
            """Return the field that a column is stored as.

            An `id` or `title` that another column has displaced is kept under a longer name.
            """
            field = moved.get(name) or (
                name if name in self._fields or not table.untyped else snake(name)
            )
            if name not in moved and field in moved.values():
                return f"{field}_in_file"
            return stored.get(field, field) if table.untyped else field

        def known(name: str) -> FieldType | None:
            field = field_of(name)
            found = self._fields.get(field)
            return "text" if field in _USUAL else found.type if found else None

        types = self._types(table, self._reading.glance(table), known) if table.untyped else None
        paths = {role: path for role, path in roles.items() if path not in names}

        export = types and Export(names, types, self._reading.leave_out)
        for name in filter(field_names.holds_costs, () if is_feed else map(field_of, names)):
            if name not in self._fields:
                _logger.warning(
                    "Searchers will see the field %s. If they should not, `solar-stream set-field "
                    "--no-returned --no-searched --no-filtered` hides it",
                    shown(name),
                )

        def record_of(row: Values) -> _T:
            if moved or types:
                extracted = {role: columns.value_at(row, path) for role, path in paths.items()}
                source, row = row, {field_of(name): value for name, value in row.items()}
                row |= {role: value for role, value in extracted.items() if value is not None}
            if row.get("id") is None:
                raise InputError(f"the row has no {shown(roles.get('id', 'id'))}.")
            row["id"] = id_ = cells.identifier(row["id"])
            self._met(id_)
            if types:
                row = _typed(row, {field_of(n): partial(types.convert, n) for n in source})
            if is_feed and export:
                kept = {role: row[role] for role in self._given if role in row}
                others = (pair for pair in row.items() if pair[0] not in kept)
                row = merchant.tidied(dict(export.public(others)) | kept, source, export)
            return convert(row)

        yield from self._reading.each(table, record_of)
        self._reading.note_columns(export.left_out() if export else [])


def _readable(table: Table) -> Iterator[Values]:
    return (values for _, values in table.rows() if not isinstance(values, InputError))


def _dialect(names: Sequence[str], *, headed: bool) -> Dialect | None:
    present = set(map(snake, names))
    for dialect in CATALOGS:
        if (headed or not dialect.needs_header) and any(map(present.issuperset, dialect.marks)):
            return dialect
    return None


def _typed(row: Values, converters: Mapping[str, Callable[[Any], Any]]) -> Values:
    typed = {}
    for name, value in row.items():
        if name in _USUAL:
            typed[name] = str(value) if isinstance(value, int | float) else value
        elif name in _LISTS:
            typed[name] = cells.split(str(value) if isinstance(value, int | float) else value)
        elif (value := converters[name](value) if name in converters else value) is not None:
            typed[name] = value
    return typed
