"""Folds the rows of a product's variants into records, wherever they lie in the file."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import NamedTuple, TypeAlias

import msgpack

from solar_stream.formats.dialects.export import Export, Values

Keys: TypeAlias = Callable[[Values], Sequence[str]]
"""Gives the keys of the families that a row belongs to. It is called on the rows in order, with an
empty one in place of any that cannot be read."""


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
    """Sets of column names. A file that has all of any one set is in this dialect."""
    roles: Mapping[str, Sequence[str]]
    """The columns that may fill each role. They are only used to report the mapping."""
    keys: Callable[[Iterable[Values]], Keys]
    """Takes a first pass over the rows, if it needs one."""
    fold: Callable[[Family, Export], list[Values]]
    """Makes a family's records. One that has no id gets the family's key."""
    is_variant: Callable[[str, Values], bool] = lambda key, row: False
    """Needed only if a variant's row can come before its product's."""
    needs_header: bool = True


def families(rows: Iterable[tuple[str, int | str, Values]]) -> Iterator[Family]:
    """Group (key, place, values) rows by key, and yield the groups in order of key.

    They are sorted on disk, so that memory stays bounded.
    """
    with closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE rows (key, place, packed)")
        packed = ((key, place, _packed(values)) for key, place, values in rows)
        db.executemany("INSERT INTO rows VALUES (?, ?, ?)", packed)
        ordered = db.execute("SELECT * FROM rows ORDER BY key, rowid")
        for key, group in groupby(ordered, lambda row: row[0]):
            members = list(group)
            unpacked = [msgpack.unpackb(row[2], unicode_errors="surrogatepass") for row in members]
            yield Family(key, members[0][1], unpacked)


def _packed(values: Values) -> bytes:
    """What no product may hold, such as a huge number, is kept for its check to refuse."""
    packed: bytes = msgpack.packb(values, default=str, unicode_errors="surrogatepass")
    return packed
