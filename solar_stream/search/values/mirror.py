"""Keeps the columns that searches use in memory, and reads again only the pages that change."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, takewhile, zip_longest
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from solar_stream import limits
from solar_stream.analysis import text
from solar_stream.analysis.filters import path_of
from solar_stream.index import columns
from solar_stream.index.catalog import Catalog
from solar_stream.index.columns import PAGE
from solar_stream.index.products import Stored
from solar_stream.kernels import columns as kernels
from solar_stream.kernels.arrays import DocIds
from solar_stream.kernels.columns import Bits, Cells, Counted
from solar_stream.schema import Field, Schema, as_text, scalars
from solar_stream.util.database import Transaction

_T = TypeVar("_T")

LEVEL = re.compile(r"(.+)\.lvl(\d)")
"""Names one level of a text field of category paths, as in `category.lvl0`."""
_KEPT = 64  # Columns.
_SORTED_BY = "S32"


@dataclass(frozen=True)
class Column:
    """One version of one field's values. It never changes, so threads share it."""

    versions: bytes
    cells: Cells
    labels: dict[int, str] = field(default_factory=dict)
    """How the newest product that has a value spells it, for those that were asked for."""
    holders: dict[int, int] = field(default_factory=dict)
    """The doc id of that product, so that the label can be kept while its page stays the same."""
    derived: dict[object, Any] = field(default_factory=dict)


class Mirror:
    """The columns that were used last. It is safe to share between threads."""

    def __init__(self) -> None:
        self.columns: dict[str, Column] = {}
        self.texts: dict[tuple[str, bool], tuple[bytes, NDArray[np.bytes_]]] = {}


@dataclass(frozen=True)
class Values:
    """The fields' values as of one transaction."""

    mirror: Mirror
    catalog: Catalog
    txn: Transaction
    schema: Schema
    count: int
    """How many doc ids are in use."""

    def field(self, name: str) -> Field:
        """Return a field, a path into one, or a level of one."""
        if (level := self._level(name)) is None:
            return self.schema.field(name)
        return replace(self.schema.fields[level[0]], name=name)

    def _level(self, name: str) -> tuple[str, int] | None:
        found = LEVEL.fullmatch(name) if name not in self.schema.fields else None
        whole = found and self.schema.fields.get(found[1])
        return (whole.name, int(found[2])) if found and whole and whole.type == "text" else None

    def column(self, name: str) -> Column:
        if level := self._level(name):
            return self.paths(*level)
        versions, old = self._versions(name), self.mirror.columns.get(name)
        if old and old.versions == versions:
            return old
        sizes, parts = [np.zeros(1, np.int64)], [np.empty(0, np.uint64)]
        changes = _changes(versions, old.versions if old else b"")
        for page, changed in enumerate(changes):
            if changed or not old:
                cells = self.catalog.columns.page(self.txn, name, page)
                sizes.append(np.bincount(cells["doc_id"] % PAGE, minlength=PAGE))
                parts.append(cells["bits"][np.argsort(cells["doc_id"], stable=True)])
            else:
                starts = old.cells[0][page * PAGE : (page + 1) * PAGE + 1]
                sizes.append(np.diff(starts))
                parts.append(old.cells[1][starts[0] : starts[-1]])
        starts = np.concatenate(sizes, dtype=np.uint32, casting="unsafe").cumsum(dtype=np.uint32)
        made = Column(versions, (starts, np.concatenate(parts)))
        for bits, doc_id in list(old.holders.items()) if old else ():
            if old and doc_id // PAGE < len(changes) and not changes[doc_id // PAGE]:
                made.labels[bits], made.holders[bits] = old.labels[bits], doc_id
        self.mirror.columns = _with(self.mirror.columns, name, made)
        return made

    def _versions(self, name: str) -> bytes:
        return self.catalog.columns.versions(self.txn, name).ljust(
            4 * -(-self.count // PAGE), b"\0"
        )

    def present(self) -> NDArray[np.bool_]:
        """Return, for each doc id, whether it has a product. Do not change the array."""
        return self.having(columns.GROUPS)

    def doc_ids(self) -> DocIds:
        """Return the doc id of every product, in order. Do not change the array."""
        column = self.column(columns.GROUPS)
        return _once(column, "doc ids", lambda: np.flatnonzero(self.present()).astype(np.uint32))

    def having(self, name: str) -> NDArray[np.bool_]:
        column = self.column(name)
        return _once(column, "having", lambda: np.diff(column.cells[0]) > 0)[: self.count]

    def census(self, column: Column) -> Counted:
        """Count a column over all products. The values are sorted."""

        def count() -> Counted:
            doc_ids = np.arange(len(column.cells[0]) - 1, dtype=np.uint32)
            values, counts, lasts = kernels.counted(column.cells, doc_ids, doc_ids)
            order = np.argsort(values)
            return values[order], counts[order], lasts[order]

        return _once(column, "census", count)

    def labels(self, name: str, wanted: Bits) -> list[str]:
        """Return the text of each of some values that the field has."""
        column, listed = self.column(name), wanted.tolist()
        if missing := sorted(set(listed).difference(column.labels)):
            values, _, lasts = self.census(column)
            holders = lasts[np.searchsorted(values, np.array(missing, np.uint64))]
            for bits, doc_id in zip(missing, holders.tolist(), strict=True):
                items = self._items(name, self.catalog.record(self.txn, doc_id))
                column.labels[bits] = next(
                    as_text(i) for i in items if columns.bits(i) == bits
                ).strip()
                column.holders[bits] = doc_id
        return [column.labels[bits] for bits in listed]

    def distinct(self, name: str) -> tuple[Bits, list[str]]:
        """Return all of a text field's values in order of their bits, and their text."""

        def read() -> tuple[Bits, list[str]]:
            values, _, _ = self.census(column)
            limits.at_most(f"the field {name!r}", len(values), limits.SEARCHED_VALUES, "values")
            return values, self.labels(name, values)

        return _once(column := self.column(name), "distinct", read)

    def paths(self, name: str, level: int | None = None) -> Column:
        """Return a column of the categories that the field's paths lead through, at one level or at
        all of them."""

        def derive() -> Column:
            (values, texts), (starts, bits) = self.distinct(name), whole.cells
            chosen = slice(None) if level is None else slice(level, level + 1)
            found = [_ancestors(each)[chosen] for each in texts]
            labels = {columns.bits(each): each for own in reversed(found) for each in own}
            flat = np.array([columns.bits(each) for own in found for each in own], np.uint64)
            sizes, at = np.array([*map(len, found)], np.int64), np.searchsorted(values, bits)
            ends = np.concatenate([[0], sizes[at].cumsum()])
            offsets = np.repeat((sizes.cumsum() - sizes)[at] - ends[:-1], sizes[at])
            cells = ends[starts].astype(np.uint32), flat[offsets + np.arange(ends[-1])]
            return Column(whole.versions, cells, labels)

        return _once(whole := self.column(name), ("paths", level), derive)

    def sort_keys(self, name: str, *, last: bool) -> NDArray[np.bytes_]:
        """Return the start of each product's text or title, without case or accents. Of a list, it
        takes the first in order, or the `last`."""
        versions = self._versions(name if (level := self._level(name)) is None else level[0])
        before, old = self.mirror.texts.get((name, last), (b"", np.empty(0, _SORTED_BY)))
        if before == versions:
            return old
        keys = np.zeros(len(versions) // 4 * PAGE, _SORTED_BY)
        keys[: len(old)] = old[: len(keys)]
        for page in np.flatnonzero(_changes(versions, before)).tolist():
            keys[page * PAGE : (end := (page + 1) * PAGE)] = b""
            records = self.catalog.records(self.txn, page * PAGE)
            for doc_id, product in takewhile(lambda row, end=end: row[0] < end, records):  # type: ignore[misc]
                items = map(as_text, self._items(name, product))
                own = [" ".join(text.words(each)) or each for each in items]
                keys[doc_id] = (max if last else min)(own, default="").encode()
        self.mirror.texts = _with(self.mirror.texts, (name, last), (versions, keys))
        return keys

    def _items(self, name: str, product: Stored | None) -> list[Any]:
        if product is None:
            return []
        if level := self._level(name):
            paths = map(as_text, self._items(level[0], product))
            found = (_ancestors(each)[level[1] :][:1] for each in paths)
            return [each for own in found for each in own]
        value = product.title if name == "title" else self.schema.value_of(name, product.fields)
        return [each for each in scalars(value) if str(each).strip()]


def _ancestors(category: str) -> list[str]:
    path = path_of(category)
    return [" > ".join(path[:end]) for end in range(1, len(path) + 1)]


def _changes(versions: bytes, before: bytes) -> Sequence[bool]:
    now, then = (memoryview(each).cast("I") for each in (versions, before))
    return [a != b for a, b in islice(zip_longest(now, then), len(now))]


def _once(column: Column, key: object, make: Callable[[], _T]) -> _T:
    if key not in column.derived:
        column.derived[key] = make()
    found: _T = column.derived[key]
    return found


def _with(kept: dict[Any, _T], key: object, value: _T) -> dict[Any, _T]:
    """Return a copy with one more item, and without the oldest if there are too many."""
    others = [item for item in kept.items() if item[0] != key]
    return dict([*others[1 - _KEPT :], (key, value)])
