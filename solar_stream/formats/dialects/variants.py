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
    key: str
    place: int | str
    """Of its first row."""
    rows: list[Values]


class Dialect(NamedTuple):
    """A shop system's export. Its functions get rows whose names are in snake case."""

    name: str
    marks: Sequence[set[str]]
    """A header that has all the names of any one set is this dialect's."""
    roles: Mapping[str, Sequence[str]]
    """The columns that may hold each part, for telling the user."""
    keys: Callable[[Iterable[Values]], Callable[[Values], str]]
    """From a first pass, makes the function that gives a row's product's id."""
    fold: Callable[[list[Values], Callable[[Values, str], Any]], Values]
    """A product's title and fields from its rows, given a way to read a number."""


def families(rows: Iterable[tuple[str, int | str, Values]]) -> Iterator[Family]:
    """In order of key. They are sorted on disk, so that memory stays bounded."""
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE rows (key, place, packed)")
        packed = ((key, place, msgpack.packb(values)) for key, place, values in rows)
        db.executemany("INSERT INTO rows VALUES (?, ?, ?)", packed)
        ordered = db.execute("SELECT * FROM rows ORDER BY key, rowid")
        for key, group in groupby(ordered, lambda row: row[0]):
            members = list(group)
            yield Family(key, members[0][1], [msgpack.unpackb(row[2]) for row in members])


def first(row: Values, *names: str) -> Any:
    return next((row[name] for name in names if name in row), None)


def codes(values: Iterable[Any]) -> list[str]:
    """Without repeats, and without the apostrophe that keeps a barcode text in a spreadsheet."""
    texts = (cells.identifier(value).removeprefix("'") for value in values if value is not None)
    return list(dict.fromkeys(texts))


def with_options(record: Values, options: Iterable[tuple[Any, Any]]) -> Values:
    """Each option, such as Colour, becomes a field that lists its values. Empty fields go."""
    found: dict[str, dict[str, None]] = {}
    for name, value in options:
        if name and value is not None:
            field = snake(str(name))
            field = f"option_{field}" if field in (*record, "id", "group") else field
            found.setdefault(field, {})[str(value)] = None
    whole = record | {name: list(values) for name, values in found.items()}
    return {name: value for name, value in whole.items() if value not in (None, "", [])}
