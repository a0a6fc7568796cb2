"""What the models learn. Events only say which queries to look at again. The answers come from the
click index, which has corrected them for position and capped them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from solar_stream.analysis.listings import is_listing
from solar_stream.errors import UnavailableError
from solar_stream.index.clicks.tally import ALONE, VOTES, Tally
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Position, lag
from solar_stream.node import Node, sync
from solar_stream.records import Event, Query
from solar_stream.util.database import Transaction

_ATTEMPTS = 10


class Lesson(NamedTuple):
    """A query, and all that now answers it."""

    query: Query
    normalised: Query
    """The query as the models take it."""
    key: bytes
    """What the query shares with its other spellings."""
    answers: Mapping[str, float]
    """The strength of each product, up to 1."""
    event: Accepted
    """The first event of the batch that has this query."""
    first: tuple[int, int] | None
    """The partition and offset of the event that gave the query its first answer, if known."""
    tally: Tally | None = None
    """The counts that the answers come from."""

    def is_new_at(self, position: Position) -> bool:
        """Whether the query had no answer before this position."""
        return self.first is not None and self.first[1] >= position.get(self.first[0], 0)


class Teacher:
    """Turns events into lessons.

    It brings this node's click index up to date as far as it needs, so a host that only trains can
    do without an indexer.
    """

    def __init__(self, node: Node) -> None:
        self._node, self._clicks = node, node.clicks
        self._reader = node.log.reader("events")

    def lessons(self, events: Sequence[Accepted], until: Position) -> list[Lesson]:
        """Return one lesson for each wording of a query in the events, which lie before `until`."""
        if not events:
            return []
        for _ in range(_ATTEMPTS):  # A rollback may take the index back at any moment.
            with self._clicks.db.read() as txn:
                cursor, undone = self._clicks.cursor(txn), self._node.cluster.rolled_back
                if not lag(cursor.position, until) and not cursor.counted_any_of(undone):
                    return self._read(txn, events)
            sync.follow_clicks(self._node)
            self._clicks.read_until(self._reader, until, self._node.log.stall_detector("events"))
        raise UnavailableError("the click index keeps going back, so nothing can be learnt yet.")

    def _read(self, txn: Transaction, events: Sequence[Accepted]) -> list[Lesson]:
        found: dict[Query, Lesson] = {}
        analyzer = self._node.analyzer
        full = self._clicks.queries(txn) >= self._node.config.clicks.queries
        floods = self._clicks.floods(txn, events[0].entry.time)
        flooding = {flood.name for flood in floods if flood.kind == "product"}
        for accepted in events:
            event = accepted.event
            if not event.weight or not (query := self._clicks.query_of(txn, event)):
                continue
            if query in found or is_listing(query):
                continue
            read = query, analyzer.normalised(query), analyzer.key(query)
            if tally := self._clicks.tally(txn, query):
                # Training on a query again would shake the models, for no gain.
                if not (tally.refused(event.products) or _only_floods(tally, event, flooding)):
                    found[query] = Lesson(*read, tally.answers(), accepted, tally.first, tally)
            elif full and event.user is None and event.shown is None and not event.search_id:
                # The index had no room for the query, and the event needs no correction.
                found[query] = Lesson(*read, dict.fromkeys(event.products, 1.0), accepted, None)
        return list(found.values())

    def close(self) -> None:
        self._reader.close()


def _only_floods(tally: Tally, event: Event, flooding: set[str]) -> bool:
    """Whether the event is one shopper's click on a flooding product, for a query with other
    answers. Such clicks got in under the cap only because the flood had yet to be noticed."""
    if not (event.products and flooding.issuperset(event.products)):
        return False
    alone = all(tally.count(id_, VOTES) < ALONE for id_ in event.products)
    return alone and not flooding.issuperset(tally.answers())
