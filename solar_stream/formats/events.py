"""Reads events, queries and another engine's results from files of any format."""

import math
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, suppress
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from solar_stream.errors import InputError, shown
from solar_stream.formats import cells, columns
from solar_stream.formats.click_rows import ClickRows, Orphan
from solar_stream.formats.inference import Types
from solar_stream.formats.joining import NO_QUERY, Joiner
from solar_stream.formats.reading import LeftOut, Reading
from solar_stream.formats.rows import Table, Wanted
from solar_stream.records import Event, Query

_T = TypeVar("_T")

_SAMPLE = 1_000
_RANK, _RESULT = ("rank", "position", "pos"), ("query", "product")
_HITS = ("hits", "results", "ids")
_HINT = (
    "not two that are known to hold the query and the product. Name them, as in "
    "--column query=NAME --column product=NAME."
)


class EventReader:
    """Reads the events in some files, joining clicks to their queries where those are apart."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._parser = reading, ClickRows(reading.layout)
        self._wanted = Wanted(self._parser.score, _HINT)
        self.labels = 0
        """How many labels the headers of Extreme Classification files have declared."""

    @property
    def skus(self) -> bool:
        """Whether the event that is being converted came from a column of SKUs."""
        return self._parser.skus

    def read(self, convert: Callable[[Event], _T]) -> Iterator[_T]:
        """Yield the converted events of all the files, in order."""
        for events in self.by_file(convert):
            yield from events

    def by_file(self, convert: Callable[[Event], _T]) -> Iterator[Iterator[_T]]:
        """Yield an iterator of converted events for each file.

        A click's query may be in any of the files, so a first pass collects the queries that have
        ids.
        """
        reading = self._reading
        with closing(sqlite3.connect("")) as db:
            joiner = Joiner(db, reading.layout.window_seconds)
            unmet, rows = dict(reading.layout.columns), 0
            for table in reading.tables(self._wanted):
                rows += self._collect(table, joiner, unmet)
            if rows and unmet:
                role, path = unmet.popitem()
                raise InputError(f"no row has anything at {shown(path)}, for the {role}.")
            for table in reading.tables(self._wanted):
                yield self._events(table, joiner, convert)
            reading.left_out.update(dict(joiner.expire(math.inf, 0)))

    def _collect(self, table: Table, joiner: Joiner, unmet: dict[str, str]) -> int:
        """Add a table's searches to the joiner, and return how many rows were read.

        Each of the user's column paths that has a value in some row is removed from `unmet`.
        """
        header, count = tuple(table.header or ()), 0
        joins = not table.labels and (not header or "query_id" in self._parser.mapped(header).roles)
        for _, row in table.rows():  # The filter is for clicks. Their queries need not pass it.
            if not (joins or unmet):
                break
            if not isinstance(row, InputError):
                count += 1
                for role in [r for r in unmet if columns.value_at(row, unmet[r]) is not None]:
                    del unmet[role]
                with suppress(InputError):  # The second pass reports it.
                    if search := self._parser.search(row):
                        joiner.add_search(search)
        return count

    def _events(self, table: Table, joiner: Joiner, convert: Callable[[Event], _T]) -> Iterator[_T]:
        reading, parser, layout = self._reading, self._parser, self._reading.layout
        self.labels = max(self.labels, table.labels)
        parser.decimal = layout.decimal or "."
        weight = parser.mapped(tuple(table.header or ())).roles.get("weight")
        if table.untyped and weight:
            weights = ({"weight": columns.value_at(row, weight)} for row in reading.glance(table))
            parser.decimal = Types(weights, table.delimiter, layout.decimal, lambda _: None).decimal
        parser.look_at(islice(reading.glance(table), _SAMPLE))
        _check_counts(table, parser)
        dialects, used = {""}, dict[str, dict[str, None]]()
        shapes: set[tuple[str, ...]] = set()

        def event_of(row: dict[str, Any]) -> _T:
            if (shape := tuple(table.header or row)) not in shapes and len(shapes) < 100:
                shapes.add(shape)
                dialects.add(parser.mapped(shape).dialect)
                for role, path in parser.roles(shape).items():
                    used.setdefault(role, {})[path] = None
            if table.labels and not row["products"]:
                raise LeftOut("rows with no label")
            search = parser.search(row)
            click = parser.click(row, table.header)
            if not isinstance(click, Orphan):
                if search:
                    joiner.use(search.id, search.time)
                return convert(click)
            if event := joiner.join(click):
                return convert(event)
            raise LeftOut(NO_QUERY)

        yield from reading.each(table, event_of)
        roles = {role: " or ".join(used[role]) for role in used}
        if roles and roles.keys().isdisjoint({"weight", "action", "purchase", "add_to_cart"}):
            roles["weight"] = "1 for each row"
        reading.note(table, max(dialects), roles)


def _check_counts(table: Table, parser: ClickRows) -> None:
    header = tuple(table.header or ())
    views = columns.find(header, ("impressions", "views"))
    if views and parser.roles(header).keys().isdisjoint({"weight", "action", "purchase"}):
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
        dialect, roles = parser.mapped(tuple(header or row))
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
