"""Takes forgotten users out of the click index, and keeps their earlier events from coming back.

`forget` writes an erasure to every partition, so the index meets one copy before any later event of
the user. That copy deletes all that is known of them, and leaves a *tombstone*. The tombstone turns
away their earlier events in partitions that are read later, and makes the other copies do nothing.
"""

from collections.abc import Collection, Sequence, Set
from dataclasses import dataclass, field
from typing import Self

import msgpack

from solar_stream.config import ClickSettings
from solar_stream.errors import InputError
from solar_stream.index.clicks.calendar import Calendar
from solar_stream.index.clicks.counting import QUERY_CHARACTERS, SEARCH_SECONDS, Counting, key_of
from solar_stream.index.clicks.keys import QueryKeys
from solar_stream.index.clicks.searches import Part
from solar_stream.index.clicks.tables import Rows
from solar_stream.index.clicks.tally import LEARNT, LOOKS, VOTES, Tally
from solar_stream.log import codec
from solar_stream.log.cursor import Accepted, Cursor, Rejection
from solar_stream.log.erasures import Erasure
from solar_stream.log.interface import Entry, Position, furthest, lag
from solar_stream.util import pseudonyms
from solar_stream.util.database import Database, Transaction

TOMBSTONES = "tombstones"

_USER, _SEARCH = b"u", b"s"  # The first byte of a tombstone's key.
_ROUNDING = 1e-3  # What is left of a count is nothing if it is under this share of what was taken.
_ERASED = "it named a user who has been forgotten."


@dataclass(slots=True)
class _Tombstone:
    """The events of one user or one search are ignored before this position."""

    time: float = 0.0
    before: Position = field(default_factory=dict)

    def pack(self) -> bytes:
        return bytes(msgpack.packb((self.time, self.before)))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed, strict_map_key=False))


class Erasing(Counting):
    """Counts a batch that may hold erasures, or events of users who were erased.

    Call `erase` with each of the batch's erasures before `count`. Their place within the batch does
    not matter, as each says which events came before it.
    """

    def __init__(
        self,
        db: Database,
        txn: Transaction,
        settings: ClickSettings,
        calendar: Calendar,
        cursor: Cursor,
        secret: bytes,
        keys: QueryKeys,
    ) -> None:
        super().__init__(db, txn, settings, calendar, cursor.time, keys)
        self._cursor, self._secret = cursor, secret
        self._tombstones = Rows(db, txn, TOMBSTONES, _Tombstone.unpack, _Tombstone.pack)

    def erase(self, erasure: Erasure) -> None:
        users = {user for user in erasure.users if self._bury(_USER + key_of(user), erasure.before)}
        if not users:
            return
        self._erase_searches(users, erasure.before)
        unshared: set[bytes] = set()
        for user in users:
            self._users.take(own := key_of(user))
            self._floods.forget(user)
            for key, part in self._parts.take(own).items():
                self._popular.remove_user(query := key.removeprefix(own))
                if not self._erase_part(query, part):
                    unshared.add(query)
        self._erase_floods(unshared)
        self._erase_rejected(users)

    def count(self, accepted: Sequence[Accepted]) -> None:
        if self._tombstones.size:
            for entry, event in accepted:  # A search's other events need not name its user.
                if event.search_id and (tombstone := self._buried(_USER, event.user, entry)):
                    self._erase_if_nameless(key_of(event.search_id), tombstone.before)
            accepted = [
                Accepted(entry, event)
                for entry, event in accepted
                if not self._buried(_USER, event.user, entry)
                and (event.user or not self._buried(_SEARCH, event.search_id, entry))
            ]
        super().count(accepted)

    def blanked(self, rejection: Rejection) -> Rejection:
        """Return a bad record as it may be kept, which is empty if its user has been forgotten."""
        entry = rejection.entry
        if self._tombstones.size and self._buried(_USER, self._user_in(entry.value), entry):
            return Rejection(entry._replace(key=None, value=None), _ERASED)
        return rejection

    def save(self) -> None:
        super().save()
        position, oldest = self._cursor.position, self._cursor.time - SEARCH_SECONDS

        def needed(packed: bytes) -> bool:
            # Age alone would not do: while the index catches up, one partition may be weeks ahead.
            tombstone = _Tombstone.unpack(packed)
            unread = any(position.get(p, 0) <= offset for p, offset in tombstone.before.items())
            return unread or tombstone.time >= oldest

        self._tombstones.save(self._tombstones.size, needed, least=1)

    def _bury(self, key: bytes, before: Position) -> bool:
        """Leave a tombstone, and return False if there was one that said as much already."""
        tombstone = self._tombstones.get(key, _Tombstone)
        if new := bool(lag(tombstone.before, before)):
            tombstone.time, tombstone.before = (
                self._cursor.time,
                furthest([tombstone.before, before]),
            )
        return new

    def _buried(self, kind: bytes, name: str | None, entry: Entry) -> _Tombstone | None:
        tombstone = self._tombstones.find(kind + key_of(name)) if name else None
        return tombstone if tombstone and entry.is_before(tombstone.before) else None

    def _erase_searches(self, users: Set[str], before: Position) -> None:
        # Nothing indexes searches by user, and looking at bytes is far faster than unpacking them.
        named = (
            key
            for key, packed in self._searches.scan()
            if not users.isdisjoint(pseudonyms.within(packed))
        )
        for key in list(named):
            if (search := self._searches.find(key)) and search.user in users:
                self._positions.unlearn(search.lessons)
                self._searches.delete(key)
                self._bury(_SEARCH + key, before)

    def _erase_if_nameless(self, key: bytes, before: Position) -> None:
        """Erase a search that turns out to be a forgotten user's, unless it is someone else's."""
        if (search := self._searches.find(key)) and search.user:
            return
        if search and search.looks is not None:
            self._positions.unlearn(search.lessons)
            part = Part(search.time, search.turnover)
            part.add(search.votes(), 1)
            if not self._erase_part(query := self._query_key(search.query), part):
                self._erase_floods({query})
        self._searches.delete(key)
        self._bury(_SEARCH + key, before)

    def _erase_part(self, query: bytes, part: Part) -> bool:
        """Take a part out of its query and its products. Return whether the query has others."""
        mean, tally = part.mean(), self._tallies.find(query) or Tally(part.time)
        left, credited = self._left(tally, part), part.votes()
        tally.add(mean, -left)
        tally.settle()
        for id_, amounts in mean.counts.items():
            own = tally.counts[id_]
            learnt = own[LEARNT] > 0
            # Answers are shares of the best one, so even a rounding error could be a whole answer.
            if own[VOTES] <= _ROUNDING * left * amounts[VOTES]:
                own[:] = [n if column == LOOKS else 0.0 for column, n in enumerate(own)]
            if own[LOOKS] <= _ROUNDING * left * amounts[LOOKS]:
                own[LOOKS] = 0.0
            if amounts[VOTES] and not own[VOTES]:
                self._erase_lead(id_, query)
            if amounts[VOTES] and learnt:
                self._discredit(id_, credited[id_], part.time, last=not own[VOTES])
        if not any(own[LEARNT] > 0 for own in tally.counts.values()):
            tally.first = None
        if not (others := tally.shoppers > _ROUNDING * left * mean.shoppers):
            self._tallies.delete(query)
        return others

    def _discredit(self, id_: str, votes: float, time: float, *, last: bool) -> None:
        """Take votes out of a product's history. With `last`, their query no longer leads to it."""
        if history := self._products.find(key := key_of(id_)):
            taken = votes * self._calendar.decay(time, history.time)
            history.popularity = max(0.0, history.popularity - taken)
            history.events = max(1, history.events - 1)
            history.queries -= last
            if history.queries <= 0:
                self._products.delete(key)
                self._txn.delete(key, db=self._db.tables["leads"])

    def _erase_lead(self, id_: str, query: bytes) -> None:
        key, leads = key_of(id_), self._db.tables["leads"]
        if self._is_among(self._txn.get(key, b"", leads).decode(), {query}):
            self._txn.delete(key, db=leads)

    def _erase_floods(self, queries: Collection[bytes]) -> None:
        """Erase the text of queries that nobody else has searched for."""
        self._figures.erase(queries)
        self._floods.forget_queries(lambda start: self._is_among(start, queries))

    def _is_among(self, start: str, queries: Collection[bytes]) -> bool:
        """Return whether this may be the start of one of the queries that have these keys."""
        return bool(queries) and (
            len(start) >= QUERY_CHARACTERS or self._query_key(start) in queries
        )

    def _erase_rejected(self, users: Set[str]) -> None:
        table = self._db.tables["rejected"]
        for number, row in list(self._txn.cursor(table)):
            *place, _, value, _ = msgpack.unpackb(row)
            if self._user_in(value) in users:
                self._txn.put(number, msgpack.packb((*place, None, None, _ERASED)), db=table)

    def _user_in(self, value: bytes | None) -> str | None:
        """Return the pseudonym of a bad record's user, if that much of it can be read."""
        try:
            return codec.user_of(codec.unpack(value), self._secret)
        except InputError:
            return next(iter(pseudonyms.within(value or b"")), None)
