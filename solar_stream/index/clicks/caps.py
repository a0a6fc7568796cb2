"""Caps on how much of the models' training one product or one user can make up, and a record of
whoever runs into a cap, which is how a flood is noticed."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Any, Literal, TypeAlias

Kind: TypeAlias = Literal["product", "query", "user"]

_BURST, _BURST_MEMORY = 12.0, 1_000  # The second is a half-life, in turns.
_LEAST_SHARE, _TIMES_THE_MEAN = 0.01, 5.0
_MAJORITY = 100  # By how many events one query may outnumber all others before it is a flood.
_WATCHED, _FLOOD, _FLOOD_SECONDS = 32, 50, 86_400


@dataclass(slots=True)
class Budget:
    """A token bucket for one product or user. Each *turn* is an event that pairs a query with a
    product for the first time."""

    spent: float = 0.0
    turn: int = 0


@dataclass(slots=True)
class Cap:
    """The rule for the budgets of all products, or of all users.

    In a file that is sorted by product or by user, every one comes in a burst. In a flood only one
    does. So the more of them have had a burst of late, the larger a burst may be.
    """

    bursts: float = 0.0
    turn: int = 0

    def allows(self, budget: Budget, cost: float, turn: int, rivals: int, usual: float = 0) -> bool:
        """Spend on a new pair, unless that would be more than a fair share of the recent ones.

        That share is 1%, or five times the mean if there are few `rivals`, or the `usual` share
        that it has had so far.
        """
        self.bursts, self.turn = self.bursts * 0.5 ** ((turn - self.turn) / _BURST_MEMORY), turn
        share = max(_LEAST_SHARE, _TIMES_THE_MEAN / max(rivals, 1), usual)
        most = _BURST * max(1, self.bursts)
        spent, budget.turn = max(0.0, budget.spent - share * (turn - budget.turn)), turn
        allowed = spent + cost <= most
        # A refused turn refills nothing, so a flood cannot pay for itself.
        budget.spent = spent + (cost if allowed else min(cost, share))
        self.bursts += spent < _BURST / 2 <= budget.spent
        return allowed


@dataclass(frozen=True)
class Flood:
    """A product, query or user with far more events than its share."""

    kind: Kind
    name: str
    """The product's id, the start of the query, or the user's pseudonym."""
    events: int
    """How many were past a cap."""
    since: float
    """Seconds since 1970."""
    until: float


class Floods:
    """Counts the events that were past a cap, for the few names that have most."""

    def __init__(self, stored: Sequence[Any] | None) -> None:
        watched, leader, lead = stored or ((), "", 0)
        self._leader, self._lead = str(leader), int(lead)
        self._watched = {(kind, name): Flood(kind, name, *rest) for kind, name, *rest in watched}

    def excess(self, kind: Kind, name: str, time: float) -> None:
        known = self._watched.get((kind, name))
        if known is None or known.until < time - _FLOOD_SECONDS:
            known = Flood(kind, name, 0, time, time)
        self._watched[kind, name] = Flood(kind, name, known.events + 1, known.since, time)
        if len(self._watched) > _WATCHED:
            others = (each for key, each in self._watched.items() if key != (kind, name))
            weakest = min(others, key=lambda f: (f.until >= time - _FLOOD_SECONDS, f.events))
            del self._watched[weakest.kind, weakest.name]

    def query(self, query: str, time: float) -> None:
        """Watch for one query that has most of the events, by Boyer and Moore's majority vote."""
        if not self._lead:
            self._leader = query
        self._lead += 1 if query == self._leader else -1
        if self._lead > _MAJORITY:
            self._lead = _MAJORITY
            self.excess("query", query, time)

    def forget(self, user: str) -> None:
        self._watched.pop(("user", user), None)

    def forget_queries(self, erased: Callable[[str], bool]) -> None:
        for kind, name in list(self._watched):
            if kind == "query" and erased(name):
                del self._watched[kind, name]
        if erased(self._leader):
            self._leader, self._lead = "", 0

    def recent(self, now: float) -> list[Flood]:
        """Return the floods of the last day, largest first."""
        found = (f for f in self._watched.values() if f.until >= now - _FLOOD_SECONDS)
        return sorted((f for f in found if f.events >= _FLOOD), key=lambda f: -f.events)

    def to_record(self) -> list[Any]:
        return [list(map(astuple, self._watched.values())), self._leader, self._lead]
