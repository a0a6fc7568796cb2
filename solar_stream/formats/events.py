"""Reads events, queries and another engine's results from files of any format."""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

from solar_stream.errors import InputError, shown
from solar_stream.formats import cells, click_columns, columns
from solar_stream.formats.click_columns import Mapped
from solar_stream.formats.click_rows import ClickRows
from solar_stream.formats.inference import Types
from solar_stream.formats.joining import Joiner
from solar_stream.formats.logged import Logged
from solar_stream.formats.reading import LeftOut, Reading
from solar_stream.formats.rows import Table, Wanted
from solar_stream.records import Event, Query, query_record

_T = TypeVar("_T")

_SAMPLE = 1_000
_RANK, _RESULT = ("rank", "position", "pos"), ("query", "product")
_COUNTS = {"weight", "action", *click_columns.TOTALS}
_HITS = ("hits", "results", "ids")
_HINT = (
    "not two that are known to hold the query and the product. Name them, as in "
    "--column query=NAME --column product=NAME."
)


class EventReader:
    """Reads the events in some files, joining clicks to their searches where those are apart.

    With a `secret`, users' ids are hashed. With a `salt`, searches get ids that are new.
    """

    def __init__(self, reading: Reading, secret: bytes | None = None, salt: bytes = b"") -> None:
        self._reading, self._parser = reading, ClickRows(reading.layout, secret)
        self._wanted, self._salt = Wanted(self._parser.score, _HINT), salt
        self._last: tuple[Logged, Joiner] | None = None
        self.labels = 0
        """How many labels the headers of Extreme Classification files have declared."""

    @property
    def skus(self) -> bool:
        """Whether the event that is being converted came from a column of SKUs."""
        return self._parser.skus

    def in_format_1(self, event: Event) -> dict[str, Any] | None:
        """Return the record that format 1 had for the event that is being converted, or None.

        It made at most one event of a row, with no page or user, and with the action's worth in its
        weight. That is returned for the last of the row's events.
        """
        if self._last is None or not (event.query and event.products):
            return None
        (row, joiner), query, source = self._last, event.query, event.source
        if row.worth is None:
            return None
        if row.search and row.search.query is None:
            query, source = joiner.nearest_query(row.search), None
        elif row.search and row.search.query:  # The event may have another row's wording.
            query = row.search.query
        record = {"query": query_record(query), "products": event.products}
        if row.worth != 1:
            record["weight"] = row.worth
        if event.time is not None:
            record["time"] = event.time
        return record | {"source": source, "seq": event.seq} if source else record

    def read(self, convert: Callable[[Event], _T]) -> Iterator[_T]:
        """Yield the converted events of all the files, in order."""
        for events in self.by_file(convert):
            yield from events

    def by_file(self, convert: Callable[[Event], _T]) -> Iterator[Iterator[_T]]:
        """Yield an iterator of converted events for each file.

        A click's search may be in any of the files, so a first pass collects the searches that have
        ids, and their pages.
        """
        reading = self._reading
        with closing(sqlite3.connect("")) as db:
            joiner = Joiner(db, reading.layout.window_seconds, salt=self._salt)
            self._parser.has_page = joiner.has_page
            unmet, rows = {role: path for role, path in self._parser.named.items() if path}, 0
            for number, table in enumerate(reading.tables(self._wanted)):
                rows += self._collect(table, number, joiner, unmet)
            if rows and unmet:
                role, path = unmet.popitem()
                raise InputError(f"no row has anything at {shown(path)}, for the {role}.")
            joiner.settle()
            for number, table in enumerate(reading.tables(self._wanted)):
                yield self._events(table, number, joiner, convert)
            reading.left_out.update(dict(joiner.expire(math.inf, 0)))

    def _collect(self, table: Table, number: int, joiner: Joiner, unmet: dict[str, str]) -> int:
        """Add a table's searches to the joiner, and return how many rows were read.

        Each of the user's column paths that has a value in some row is removed from `unmet`.
        """
        reading, parser = self._reading, self._parser
        header, count = tuple(table.header or ()), 0
        joins = not table.labels and (not header or "query_id" in parser.mapped(header).roles)
        if joins:
            parser.actions.decimal = "."  # Only whether a count is 0 matters here.
            parser.look_at(islice(reading.glance(table), _SAMPLE))
        for _, row in table.rows():
            if not (joins or unmet):
                break
            if isinstance(row, InputError):
                continue
            count += 1
            for role in [r for r in unmet if columns.value_at(row, unmet[r]) is not None]:
                del unmet[role]
            try:
                search = parser.search(row, header)
            except InputError:  # The second pass reports it, if it parses every row.
                parser.has_page = None
                continue
            if search:  # The filter is for clicks and pages. Their queries need not pass it.
                wanted = search.shown is None or reading.filter.passes(row)
                joiner.add_search(search if wanted else search.without_page(), number)
        return count

    def _events(
        self, table: Table, number: int, joiner: Joiner, convert: Callable[[Event], _T]
    ) -> Iterator[_T]:
        reading, parser, layout = self._reading, self._parser, self._reading.layout
        header = None if table.header is None else tuple(table.header)
        self.labels = max(self.labels, table.labels)
        decimal: str | None = layout.decimal or "."
        weight = parser.mapped(header or ()).roles.get("weight")
        if table.untyped and weight and not columns.find([weight], click_columns.FLAGS):
            weights = ({"weight": columns.value_at(row, weight)} for row in reading.glance(table))
            decimal = Types(weights, table.delimiter, layout.decimal, lambda _: None).decimal
        parser.actions.decimal = decimal
        parser.look_at(islice(reading.glance(table), _SAMPLE))
        _check_counts(table, parser)
        shapes: dict[tuple[str, ...], None] = {}

        def events_of(row: dict[str, Any]) -> list[_T]:
            if len(shapes) < 100:
                shapes[header or tuple(row)] = None
            if table.labels and not row["products"]:
                raise LeftOut("rows with no label")
            logged, converted = parser.read(row, header), []
            events = joiner.events(logged, number) if logged.search else logged.events
            for event in events:
                self._last = (logged, joiner) if event is events[-1] else None
                converted.append(convert(event))
            return converted

        yield from chain.from_iterable(reading.each(table, events_of))
        _note(reading, table, [parser.confirmed(shape, False) for shape in shapes])


def _note(reading: Reading, table: Table, mappings: Sequence[Mapped]) -> None:
    used: dict[str, dict[str, None]] = {}
    for mapped in mappings:
        for role, path in mapped.roles.items():
            used.setdefault(role, {}).update(
                dict.fromkeys(mapped.users if role == "user" else [path])
            )
    roles = {role: " or ".join(used[role]) for role in used}
    if "product" in roles and roles.keys().isdisjoint(_COUNTS):
        roles["weight"] = "1 for each row"
    reading.note(table, max((mapped.dialect for mapped in mappings), default=""), roles)


def _check_counts(table: Table, parser: ClickRows) -> None:
    header = tuple(table.header or ())
    views = click_columns.views(header, parser.named)
    if views and parser.confirmed(header, True).roles.keys().isdisjoint(_COUNTS):
        raise InputError(
            f"{table.name} counts {shown(views)}, but no column is known to count clicks. Name it, "
            "as in --column weight=NAME."
        )


def queries(reading: Reading) -> Iterator[Query]:
    """Yield each row's query. A row needs no other column."""
    parser = ClickRows(reading.layout)

    def score(names: Sequence[str]) -> int:
        path = parser.mapped(tuple(names)).roles.get("query")
        return 1 + (len(names) > 1) if path and columns.start(names, path) else 0

    def query_of(header: Sequence[str] | None, row: dict[str, Any]) -> Query:
        dialect, roles = parser.mapped(tuple(header or row))[:2]
        if (query := parser.query(row, roles)) is not None:
            return query
        if dialect or roles.keys() & {"query_id", "action"}:
            raise LeftOut("rows with no query")
        if isinstance(row.get("query"), str):
            return ""
        raise InputError("the row has no query. Name its column, as in --column query=NAME.")

    hint = "none that is known to hold the query. Name it, as in --column query=NAME."
    for table in reading.tables(Wanted(score, hint)):
        yield from reading.each(table, partial(query_of, table.header))


def results(reading: Reading) -> Iterator[tuple[Query, float, list[str]]]:
    """Yield another engine's results as (query, rank, the ids from that rank on).

    A row holds either all of a query's hits, or one.
    """
    parser = ClickRows(reading.layout)

    def roles_of(names: Sequence[str]) -> dict[str, str]:
        listed = columns.find(names, _HITS)
        return parser.mapped(tuple(names)).roles | ({"product": listed} if listed else {})

    def result_of(
        header: Sequence[str] | None, row: dict[str, Any]
    ) -> tuple[Query, float, list[str]]:
        roles = roles_of(names := header or list(row))
        if (query := parser.query(row, roles)) is None or "product" not in roles:
            raise InputError("the row needs a query, and its hits or a product_id.")
        rank = columns.find(names, _RANK)
        place = cells.number(rank, row.get(rank), ".") if rank else None
        if columns.find([roles["product"]], _HITS):
            row = row | {roles["product"]: cells.split(row.get(roles["product"]))}
        return query, place or 0, parser.products(row, roles)

    wanted = Wanted(
        lambda names: 2 * (roles_of(names).keys() >= {"query", "product"}),
        "needs a query, and its hits or a product_id.",
    )
    for table in reading.tables(wanted):
        yield from reading.each(table, partial(result_of, table.header))
        names = table.header or list(next(reading.glance(table), ()))
        roles = {role: name for role, name in roles_of(names).items() if role in _RESULT}
        reading.note(table, "", roles | {"rank": columns.find(names, _RANK) or "their order"})
