"""Folds the rows of a product's variants into one record, wherever they lie in the file."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any, NamedTuple, TypeAlias

import msgpack

from solar_stream.formats import cells
from solar_stream.formats.columns import snake

Values: TypeAlias = dict[str, Any]


class Family(NamedTuple):
    """All the rows of one product: its own and its variants'."""

    key: str
    place: int | str
    """Where its first row is in the file."""
    rows: list[Values]


class Dialect(NamedTuple):
    """Describes a shop system's export. Its functions get rows whose names are in snake case."""

    name: str
    marks: Sequence[set[str]]
    """Sets of column names. A header that has all of any one set is in this dialect."""
    roles: Mapping[str, Sequence[str]]
    """The columns that may fill each role. They are only used to report the mapping."""
    keys: Callable[[Iterable[Values]], Callable[[Values], str]]
    """Takes a first pass over the rows, and returns a function from a row to its product's id."""
    fold: Callable[[list[Values], Callable[[Values, str], Any]], Values]
    """Makes a product's title and fields from its rows, given a function that reads a number."""


def families(rows: Iterable[tuple[str, int | str, Values]]) -> Iterator[Family]:
    """Group (key, place, values) rows by key, and yield the groups in order of key.

    They are sorted on disk, so that memory stays bounded.
    """
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE rows (key, place, packed)")
        packed = ((key, place, msgpack.packb(values)) for key, place, values in rows)
        db.executemany("INSERT INTO rows VALUES (?, ?, ?)", packed)
        ordered = db.execute("SELECT * FROM rows ORDER BY key, rowid")
        for key, group in groupby(ordered, lambda row: row[0]):
            members = list(group)
            yield Family(key, members[0][1], [msgpack.unpackb(row[2]) for row in members])


def first(row: Values, *names: str) -> Any:
    """Return the value of the first of these columns that the row has, or None."""
    return next((row[name] for name in names if name in row), None)


def codes(values: Iterable[Any]) -> list[str]:
    """Return the distinct values as ids, such as SKUs or barcodes.

    The leading apostrophe that makes a spreadsheet keep one as text is removed.
    """
    texts = (cells.identifier(value).removeprefix("'") for value in values if value is not None)
    return list(dict.fromkeys(texts))


def with_options(record: Values, options: Iterable[tuple[Any, Any]]) -> Values:
    """Add a field for each option, such as Colour, that lists its values.

    Empty fields are dropped.
    """
    found: dict[str, dict[str, None]] = {}
    for name, value in options:
        if name and value is not None:
            field = snake(str(name))
            field = f"option_{field}" if field in (*record, "id", "group") else field
            found.setdefault(field, {})[str(value)] = None
    whole = record | {name: list(values) for name, values in found.items()}
    return {name: value for name, value in whole.items() if value not in (None, "", [])}
