"""Finds the events of users, of a query or of a product in the log, for `rollback` and `forget`.

The events of one search share its query and its user, though only one of them may say what those
are. So the log is read twice: first for the searches that matter, and then for all their events.
"""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from solar_stream.errors import InputError
from solar_stream.log import codec
from solar_stream.log.interface import Entry, Position, lag
from solar_stream.node import Node
from solar_stream.records import pseudonymised
from solar_stream.util.progress import Progress


@dataclass(frozen=True)
class Selector:
    """Matches the events that have all of the parts that are given."""

    users: Set[str] = frozenset()
    """Their pseudonyms. Any one of them matches."""
    query: str | None = None
    product: str | None = None
    """It must have been chosen, and not just shown."""


class Found(NamedTuple):
    """As much of an event as is needed to select it and undo it."""

    entry: Entry
    """Without its key and value."""
    user: str | None
    query: bytes | None
    search_id: str | None
    products: Sequence[str]
    has_page: bool


class _Owner(NamedTuple):
    """Whose a search is, and the key of its query. The first of each stands, as in the index."""

    user: str | None = None
    query: bytes | None = None


def find(
    node: Node, selector: Selector, start: Position, end: Position, progress: Progress
) -> list[Found]:
    """Return the valid events between two positions that match, whether or not they count."""
    finder = _Finder(node, selector, start, end, progress)
    if (selector.users or selector.query) and not finder.find_searches():
        return []
    return [each for each in finder.candidates() if finder.matches(each)]


class _Finder:
    def __init__(
        self, node: Node, selector: Selector, start: Position, end: Position, progress: Progress
    ) -> None:
        self._node, self._start, self._end, self._progress = node, start, end, progress
        self._users, self._product = selector.users, selector.product
        self._key_of = lru_cache(maxsize=1 << 14)(node.analyzer.key)
        self._query = self._key_of(selector.query) if selector.query else None
        self._secret = node.cluster.secret
        self._owners: dict[str, _Owner] = {}

    def find_searches(self) -> bool:
        """Note each search that may match. Return whether any event may."""
        any_found, partial = False, lag({}, self._start) > 0
        for _, record in self._records():
            search_id = codec.name_in(record, "search_id")
            if self._may_match(record):
                any_found = True
                if search_id:
                    self._owners.setdefault(search_id, _Owner())
            if partial and search_id and not record.get("query"):
                self._recall(search_id)
        return any_found or bool(self._owners)

    def _recall(self, search_id: str) -> None:
        """Ask the click index about a search whose page may lie before the start."""
        with self._node.clicks.db.read() as txn:
            search = self._node.clicks.search(txn, search_id)
        if search and search.query:
            owner = _Owner(search.user, self._key_of(search.query))
            if owner.user in self._users or owner.query == self._query:
                self._owners[search_id] = owner

    def candidates(self) -> list[Found]:
        """Return the events that may match, and settle whose each of their searches is."""
        found = []
        for entry, record in self._records():
            if codec.name_in(record, "search_id") in self._owners or self._may_match(record):
                with suppress(InputError):
                    found.append(self._read(entry))
        return found

    def _read(self, entry: Entry) -> Found:
        event = pseudonymised(codec.decode_event(entry), self._secret)
        query = self._key_of(event.query) if event.query else None
        if event.search_id and (owner := self._owners.get(event.search_id)):
            self._owners[event.search_id] = _Owner(owner.user or event.user, owner.query or query)
        bare, has_page = entry._replace(key=None, value=None), event.shown is not None
        return Found(bare, event.user, query, event.search_id, event.products, has_page)

    def matches(self, found: Found) -> bool:
        owner = self._owners.get(found.search_id or "", _Owner())
        if found.query and found.query != owner.query:  # The id was used again.
            owner = _Owner()
        return (
            (not self._users or found.user in self._users or owner.user in self._users)
            and self._query in (None, found.query or owner.query)
            and self._product in (None, *found.products)
        )

    def _may_match(self, record: dict[str, Any]) -> bool:
        """Look at one part of a record, which is much faster than checking all of it."""
        if self._users:
            return codec.user_of(record, self._secret) in self._users
        if self._query:
            return isinstance(query := record.get("query"), str) and self._is_the_query(query)
        return isinstance(ids := record.get("products"), list) and self._product in [*map(str, ids)]

    def _is_the_query(self, text: str) -> bool:
        try:
            return self._key_of(text) == self._query
        except UnicodeEncodeError:  # JSON can hold half of a surrogate pair.
            return False

    def _records(self) -> Iterator[tuple[Entry, dict[str, Any]]]:
        for batch in self._node.log.scan("events", self._start, self._end, self._progress):
            for entry in batch.entries:
                try:
                    record = codec.unpack_event(entry.value)
                except InputError:
                    continue
                if isinstance(record, dict) and entry.is_before(self._end):
                    yield entry, record
