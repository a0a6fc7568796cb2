"""One search, put together from its events, and one user's searches for a query."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Self

import msgpack

from solar_stream import limits
from solar_stream.index.clicks.tally import GUARDED, VOTES, Votes
from solar_stream.records import ACTIONS, Event, Query, parse_query, query_record

_USERS_PRODUCTS = 100


@dataclass(slots=True)
class Search:
    """All that is known of one search. Its page and its clicks may arrive in either order."""

    time: float
    query: Query = ""
    shown: Sequence[str] | None = None
    user: str | None = None
    weight: float = 1.0
    """How many shoppers saw the page."""
    chosen: dict[str, Sequence[float]] = field(default_factory=dict)
    """The votes and the worth of each product that was chosen."""
    unchecked: dict[str, Sequence[float]] = field(default_factory=dict)
    """The same, from events that gave only the search's id. They count if they are on the page."""
    looks: Sequence[float] | None = None
    """The looks that were counted for the page's places. None until the search has been counted."""
    lessons: Sequence[Sequence[float]] = ()
    """What it taught the model of positions, place by place, so that that can be taken back."""
    turnover: float = 0.0
    """The query's turnover when it was counted."""
    variant: str | None = None
    matches: int | None = None
    pinned: Sequence[str] = ()
    later_page: bool = False

    def take(self, event: Event) -> None:
        """Merge an event in. The first query, page and user stand, and repeats do not add up."""
        self.query, self.user = self.query or event.query, self.user or event.user
        if self.shown is None and event.shown is not None:
            self.shown, self.weight = event.shown, event.weight
            self.matches, self.pinned, self.later_page = (
                event.matches,
                event.pinned,
                event.later_page,
            )
        self.variant = self.variant or event.variant
        worth = event.weight * ACTIONS[event.action]
        into, amounts = self.chosen if event.query else self.unchecked, (event.weight, worth)
        for id_ in event.products:
            if into.get(id_, (0, 0))[1] < worth and (
                id_ in into or len(into) < limits.EVENT_PRODUCTS
            ):
                into[id_] = amounts

    def choices(self) -> dict[str, Sequence[float]]:
        """Return the votes and the worth of each chosen product. A user has one vote at most."""
        found = dict(self.chosen)
        for id_, amounts in self.unchecked.items():
            if (self.shown is None or id_ in self.shown) and amounts[1] > found.get(id_, (0, 0))[1]:
                found[id_] = amounts
        if self.user:
            return {id_: (min(1, n), worth / max(1, n)) for id_, (n, worth) in found.items()}
        return found

    def deepest_action(self) -> int:
        """Return 1 for a click, 2 for a cart, 3 for a purchase, and 0 if nothing was chosen."""
        worth = max((worth / n for n, worth in self.choices().values() if n), default=0)
        return sum(worth > each - 0.5 for each in ACTIONS.values())

    def votes(self) -> Votes:
        """Return what the search adds to its query's counts. A pinned product adds nothing."""
        seen, choices = min(1, self.weight) if self.user else self.weight, self.choices()
        counts = {id_: [n, worth, 0.0, n, 0.0] for id_, (n, worth) in choices.items()}
        if self.shown is None:
            shoppers = max((n for n, _ in choices.values()), default=0.0)
            return Votes(shoppers, shoppers, counts)
        for rank, (id_, look) in enumerate(zip(self.shown, self.looks or (), strict=True)):
            n, worth = choices.get(id_, (0.0, 0.0))
            counts[id_] = [n, worth, max(seen, n) * look, 0.0, n * (rank >= GUARDED)]
        for id_ in self.pinned:
            counts.pop(id_, None)
        return Votes(seen, 0.0, counts)

    def pack(self) -> bytes:
        time, query, *rest = _SEARCH_FIELDS(self)
        return bytes(msgpack.packb([time, query_record(query), *rest]))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        time, query, *rest = msgpack.unpackb(packed)
        return cls(time, parse_query(query), *rest)


_SEARCH_FIELDS: Any = attrgetter(*Search.__slots__)


@dataclass(slots=True)
class Part:
    """The sums of one user's searches for one query.

    The query counts their mean. So a user weighs as one shopper however often they come back, and
    a product's rate of being chosen stays what it was.
    """

    time: float = 0.0
    """When the mean was last added to the query."""
    turnover: float = 0.0
    searches: int = 0
    shoppers: float = 0.0
    unplaced: float = 0.0
    sums: dict[str, list[float]] = field(default_factory=dict)
    """For each product, the columns of `Votes.counts`, and then how many searches it was in."""

    def add(self, votes: Votes, sign: int) -> None:
        """Add a search's votes, or with the sign -1 take them back."""
        self.searches += sign
        self.shoppers += sign * votes.shoppers
        self.unplaced += sign * votes.unplaced
        for id_, amounts in votes.counts.items():
            if own := self.sums.get(id_):
                own[:] = [max(0, a + sign * b) for a, b in zip(own, (*amounts, 1), strict=True)]
                if not own[-1]:
                    del self.sums[id_]
            elif sign > 0 and self._make_room(chosen=amounts[VOTES] > 0):
                self.sums[id_] = [*amounts, 1]

    def _make_room(self, *, chosen: bool) -> bool:
        """Return whether one more product fits. One that was chosen takes the place of the last
        that was only shown."""
        if chosen and len(self.sums) >= _USERS_PRODUCTS:
            for id_ in reversed(self.sums):
                if not self.sums[id_][VOTES]:
                    del self.sums[id_]
                    break
        return len(self.sums) < _USERS_PRODUCTS

    def votes(self) -> dict[str, float]:
        """Return the user's one vote for each product that they have ever chosen."""
        return {id_: min(1.0, own[VOTES]) for id_, own in self.sums.items() if own[VOTES]}

    def mean(self) -> Votes:
        if self.searches <= 0:
            return Votes(0.0, 0.0, {})
        counts = {id_: [n / own[-1] for n in own[:-1]] for id_, own in self.sums.items()}
        return Votes(self.shoppers / self.searches, self.unplaced / self.searches, counts)

    def pack(self) -> bytes:
        own = self.time, self.turnover, self.searches, self.shoppers, self.unplaced, self.sums
        return bytes(msgpack.packb(own))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*msgpack.unpackb(packed))
