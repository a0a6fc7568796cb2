"""Counts one batch of events, within one write transaction of the click index."""

import math
from collections.abc import Sequence
from dataclasses import astuple
from functools import cache, partial
from itertools import starmap

import msgpack

from solar_stream import limits
from solar_stream.analysis.listings import is_listing
from solar_stream.config import ClickSettings
from solar_stream.index.clicks import positions
from solar_stream.index.clicks.calendar import Calendar
from solar_stream.index.clicks.caps import Budget, Cap, Floods
from solar_stream.index.clicks.figures import Figures, figure_of
from solar_stream.index.clicks.keys import QueryKeys
from solar_stream.index.clicks.popular import Popular
from solar_stream.index.clicks.products import History, filter_of
from solar_stream.index.clicks.searches import Part, Search
from solar_stream.index.clicks.tables import ExpiringRows, Rows
from solar_stream.index.clicks.tally import ALONE, LEARNT, LOOKS, VOTES, Row, Tally, Votes
from solar_stream.log.cursor import Accepted
from solar_stream.log.interface import Entry
from solar_stream.util import hashing
from solar_stream.util.database import Database, Transaction

SEARCH_SECONDS, USER_SECONDS = limits.SEARCH_ID_DAYS * 86_400, 90 * 86_400
"""How long a search, and a user's part in a query, are remembered after their last event."""

QUERY_CHARACTERS = 200
_REPEATS = 20  # A user's searches for one query past this many are counted towards a flood.


def key_of(name: str) -> bytes:
    """Return the key of a product's, a user's or a search's row."""
    return hashing.key(name).to_bytes(8)


def _time_of(accepted: Accepted) -> float:
    """Date an event by its own time if it has one, but no later than its append time."""
    entry, event = accepted
    return entry.time if event.time is None else min(event.time, entry.time)


class Counting:
    """Call `count` with the batch's events, and then `save`."""

    def __init__(
        self,
        db: Database,
        txn: Transaction,
        settings: ClickSettings,
        calendar: Calendar,
        now: float,
        keys: QueryKeys,
    ) -> None:
        self._db, self._txn, self._settings, self._calendar = db, txn, settings, calendar
        self._tallies = Rows(db, txn, "queries", Tally.unpack, Tally.pack)
        self._products = Rows(db, txn, "products", History.unpack, History.pack)
        self._searches = ExpiringRows(db, txn, "searches", Search.unpack, Search.pack, now)
        self._parts = ExpiringRows(db, txn, "parts", Part.unpack, Part.pack, now)
        self._users = ExpiringRows(db, txn, "users", _unpack_budget, _pack_budget, now)
        self._figures, self._popular = Figures(db, txn), Popular(db, txn, now)
        self._now = now
        self._leads: dict[bytes, bytes] = {}
        self._positions = positions.Positions(db.get(txn, "positions"))
        self._floods = Floods(db.get(txn, "floods"))
        # Format 1 counted no turns, but each of its queries has had one.
        turns: tuple[int, int] = db.get(txn, "turns") or (self._tallies.size, self._tallies.size)
        self._turns, self._nameless_turns = turns
        self._product_cap, self._user_cap = starmap(Cap, db.get(txn, "caps", ((), ())))
        self._query_key, self._filter_of = cache(partial(keys.of, txn)), cache(filter_of)
        self._key_of, self._decay = cache(key_of), cache(calendar.decay)

    def count(self, accepted: Sequence[Accepted]) -> None:
        weighty = [each for each in accepted if each.event.weight]
        self._calendar.add(map(_time_of, weighty))
        self._decay.cache_clear()
        for each in weighty:
            self._count(each)

    def _count(self, accepted: Accepted) -> None:
        """Merge an event into its search, and count the search again in place of what it was."""
        entry, event = accepted
        search = fresh = Search(_time_of(accepted))
        if event.search_id:
            search = self._searches.get(key_of(event.search_id), lambda: fresh)
        named = event.query and search.looks is not None
        if named and self._query_key(event.query) != self._query_key(search.query):
            search = fresh  # The id was used again, for another search.
        counted = search.looks is not None
        before = self._withdraw(search) if counted else {}
        name = event.search_id or f"{entry.partition} {entry.offset}"
        if counted:
            self._report(search, name, -1)
        search.take(event)
        if not search.query:
            return
        tally = self._tallies.get(key := self._query_key(search.query), Tally)
        self._report(search, name, 1)
        passed, size = search.time - tally.time, len(tally.counts)
        if passed > 0:
            tally.shrink(self._calendar.decay(tally.time, search.time))
            tally.time = search.time
        part = self._parts.get(key_of(search.user) + key, Part) if search.user else None
        # A user who repeats a query adds no shopper to it, and teaches nothing about positions.
        repeat = part is not None and part.searches > 0
        self._place(search, tally, teach=not repeat)
        votes = search.votes()
        if not (counted or repeat):
            tally.turn_over(votes.shoppers, passed)
        search.turnover = tally.turnover
        if part is None:
            tally.add(votes, self._left(tally, search))
            after = _votes_in(votes)
        else:
            before = part.votes() | before
            votes, after = self._change_part(tally, part, votes, 1, search.time), part.votes()
        gains = {id_: gain for id_, n in after.items() if (gain := n - before.get(id_, 0)) > 0}
        if not (listing := is_listing(search.query)):  # Models learn nothing from a listing.
            self._credit(entry, search, tally, gains)
        tally.make_room(votes.counts, size)
        if not (counted or listing) and isinstance(search.query, str):
            self._floods.query(_start_of(search), entry.time)
            if search.user and not repeat and search.matches != 0 and search.shown != ():
                self._popular.add_user(key, search.query)
        if search.user and part and part.searches > _REPEATS and not listing:
            self._floods.excess("user", search.user, entry.time)

    def _report(self, search: Search, name: str, sign: int) -> None:
        key = self._query_key(search.query)
        self._figures.add(figure_of(search, name), key, _start_of(search), sign)

    def _place(self, search: Search, tally: Tally, *, teach: bool) -> None:
        """Work out the looks of a search's page, and let the model of positions learn from it."""
        search.looks, search.lessons = [], []
        if shown := search.shown:
            model, chosen = self._positions, search.choices()
            places = positions.places(shown, chosen)
            search.looks = list(map(model.look, places))
            votes, looks = ([tally.count(id_, c) for id_ in shown] for c in (VOTES, LOOKS))
            page_appeal = sum(votes) / (sum(looks) + 1)
            for id_, place, *own in zip(shown, places, votes, looks, strict=True) if teach else ():
                say, predicted = model.lesson(own[0], own[1], page_appeal)
                if say and id_ not in search.pinned:
                    model.learn(place, made := say * (id_ in chosen), predicted)
                    search.lessons.append((place, made, predicted))

    def _withdraw(self, search: Search) -> dict[str, float]:
        """Take back all that a search has added, and return the votes that its shopper had."""
        self._positions.unlearn(search.lessons)
        votes, key = search.votes(), self._query_key(search.query)
        if (tally := self._tallies.find(key)) is None:
            return _votes_in(votes)
        if not search.user:
            tally.add(votes, -self._left(tally, search))
        elif part := self._parts.find(key_of(search.user) + key):
            before = part.votes()
            self._change_part(tally, part, votes, -1, part.time)
            return before
        return _votes_in(votes)

    def _change_part(self, tally: Tally, part: Part, votes: Votes, sign: int, time: float) -> Votes:
        """Change a user's part, put its new mean in place of the old one, and return that mean."""
        tally.add(part.mean(), -self._left(tally, part))
        part.add(votes, sign)
        part.time, part.turnover = max(part.time, time), tally.turnover
        tally.add(mean := part.mean(), self._left(tally, part))
        return mean

    def _left(self, tally: Tally, counted: Search | Part) -> float:
        """Return how much is left of what was added to a query's counts."""
        turned = math.exp2(min(0.0, counted.turnover - tally.turnover))
        return turned * self._calendar.decay(counted.time, tally.time)

    def _credit(self, entry: Entry, search: Search, tally: Tally, gains: dict[str, float]) -> None:
        """Add the votes that are new to their products' histories, unless they are past a cap."""
        if not gains:
            return
        fresh = any(not tally.counts[id_][LEARNT] for id_ in gains)
        allowed = fresh and self._user_may_teach(search.user, entry.time)
        # A product that is one of many answers takes up little of an example.
        cost, lead = len(gains) ** -2, _start_of(search).encode()
        decay = self._decay
        for id_, gain in gains.items():
            own, history = tally.counts[id_], self._products.get(key := self._key_of(id_), History)
            if own[LEARNT] <= 0:
                seconded = own[LEARNT] < 0 and tally.count(id_, VOTES) >= ALONE
                if not (seconded or (allowed and self._product_may(id_, history, cost, entry))):
                    own[LEARNT] = -1
                    continue
                if tally.first is None and not any(c[LEARNT] > 0 for c in tally.counts.values()):
                    tally.first = entry.place
                own[LEARNT] = 1
                history.add_query(self._filter_of(search.query))
            if search.time > history.time:
                if history.popularity:
                    history.popularity *= decay(history.time, search.time)
                history.time = search.time
            history.popularity += gain * decay(search.time, history.time)
            history.events += 1
            if lead:
                self._leads[key] = lead

    def _user_may_teach(self, user: str | None, time: float) -> bool:
        self._turns += 1
        if user is None:
            self._nameless_turns += 1
            return True
        budget = self._users.get(key_of(user), Budget)
        rivals = self._users.size + self._nameless_turns
        if not (allowed := self._user_cap.allows(budget, 1, self._turns, rivals)):
            self._floods.excess("user", user, time)
        return allowed

    def _product_may(self, id_: str, history: History, cost: float, entry: Entry) -> bool:
        turns, rivals = self._turns, self._products.size
        usual = history.queries / turns
        if not (allowed := self._product_cap.allows(history.budget, cost, turns, rivals, usual)):
            self._floods.excess("product", id_, entry.time)
        return allowed

    def save(self) -> None:
        db, txn, settings, calendar = self._db, self._txn, self._settings, self._calendar

        def of_query(packed: bytes) -> float:
            row = Row.unpack(packed)
            return row.shoppers * calendar.decay(row.time, calendar.now)

        def of_product(packed: bytes) -> float:
            history = History.unpack(packed)
            return history.popularity * calendar.decay(history.time, calendar.now)

        txn.cursor(db.tables["leads"]).putmulti(sorted(self._leads.items()))
        self._tallies.save(settings.queries, of_query)
        for key in self._products.save(settings.products, of_product):
            txn.delete(key, db=db.tables["leads"])
        self._searches.expire(settings.searches, SEARCH_SECONDS)
        self._parts.expire(settings.searches, USER_SECONDS)
        self._users.expire(settings.searches, USER_SECONDS)
        self._figures.save(settings.queries, self._now)
        self._popular.save(settings.queries, USER_SECONDS)
        db.put(txn, "calendar", calendar.spans)
        db.put(txn, "positions", self._positions.to_record())
        db.put(txn, "floods", self._floods.to_record())
        db.put(txn, "turns", (self._turns, self._nameless_turns))
        db.put(txn, "caps", (astuple(self._product_cap), astuple(self._user_cap)))


def _votes_in(votes: Votes) -> dict[str, float]:
    return {id_: amounts[VOTES] for id_, amounts in votes.counts.items() if amounts[VOTES]}


def _start_of(search: Search) -> str:
    return search.query[:QUERY_CHARACTERS] if isinstance(search.query, str) else ""


def _pack_budget(budget: Budget) -> bytes:
    return bytes(msgpack.packb(astuple(budget)))


def _unpack_budget(packed: bytes) -> Budget:
    return Budget(*msgpack.unpackb(packed))
