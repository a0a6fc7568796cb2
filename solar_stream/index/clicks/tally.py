"""What shoppers did under one query: the click model's second half, and how it is stored."""

import math
from array import array
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple, Self

import msgpack

VOTES, WORTH, LOOKS, UNPLACED, DEEP, LEARNT, WIDTH = range(7)
"""The columns of a product's counts, which are:
- how many shoppers chose it;
- what their choices are worth, in clicks;
- how many are expected to have looked at it, from where it was on their pages;
- how many of the votes came with no page;
- how many came from a page on which it was below the `GUARDED` hits;
- 1 if the models learn from the pair, -1 if it was past a cap, and 0 if it has had no vote."""
ALONE = 1.25
"""Fewer votes than this are one shopper's word, and not yet evidence."""
GUARDED = 3
"""One shopper cannot change the first this many hits."""

_PRODUCTS, _SAFE = 100, 50
_NOTHING = 1e-4
# A busy query should follow its clicks sooner than the half-life would. So each shopper also takes
# 0.1% off its counts, but no faster than halving them in ten minutes, so that neither a burst nor
# the import of a sorted file can wipe out its history.
_TURNOVER, _FASTEST_HALF_LIFE = -math.log2(0.999), 600.0
_DOUBT = 1.0  # Looks that are added to every product's, so that one lucky click is not a high rate.
STRAY = 0.3
"""On pages, choices at this share of the best product's rate are taken for noise."""
_NEGLIGIBLE = 1e-3


class Votes(NamedTuple):
    """What one search, or one user in all, adds to a query's counts."""

    shoppers: float
    unplaced: float
    """How many of the shoppers came with no page."""
    counts: dict[str, list[float]]
    """The columns up to `DEEP`, for each product."""


@dataclass(slots=True)
class Tally:
    """One query's counts, as of `time`."""

    time: float = 0.0
    first: tuple[int, int] | None = None
    """The partition and offset of the event that the models first learnt it from, if known."""
    turnover: float = 0.0
    """How many times its own traffic has halved its counts."""
    shoppers: float = 0.0
    unplaced: float = 0.0
    counts: dict[str, list[float]] = field(default_factory=dict)
    _scale: float = 1.0
    """What the counts have yet to be multiplied by. It saves touching all of them on each event."""

    def shrink(self, factor: float) -> None:
        self._scale *= factor
        if self._scale < _NOTHING:
            self.settle()

    def turn_over(self, shoppers: float, seconds: float) -> None:
        """Make room for more shoppers, who came this long after the last."""
        if (halvings := min(_TURNOVER * min(shoppers, 1), seconds / _FASTEST_HALF_LIFE)) > 0:
            self.turnover += halvings
            self.shrink(math.exp2(-halvings))

    def add(self, votes: Votes, factor: float) -> None:
        """Add votes times a factor, which is negative to take them back."""
        factor /= self._scale
        self.shoppers = max(0.0, self.shoppers + factor * votes.shoppers)
        self.unplaced = max(0.0, self.unplaced + factor * votes.unplaced)
        for id_, amounts in votes.counts.items():
            if (own := self.counts.get(id_)) is None:
                own = self.counts[id_] = [0.0] * WIDTH
            for column, amount in enumerate(amounts):
                if amount:
                    own[column] = max(0.0, own[column] + factor * amount)

    def count(self, id_: str, column: int) -> float:
        return own[column] * self._scale if (own := self.counts.get(id_)) else 0.0

    def make_room(self, newest: Collection[str], before: int) -> None:
        """Drop the weakest products but the `newest`, so that a newcomer always gets to gather
        votes. It keeps 100, or as many as the largest event has named. The strongest 50 others stay
        in any case, or one long page would wipe out the query's history."""
        if (excess := len(self.counts) - max(_PRODUCTS, len(newest), before)) > 0:
            others = [(c[WORTH] + c[LOOKS], i) for i, c in self.counts.items() if i not in newest]
            for _, id_ in sorted(others)[:-_SAFE][:excess]:
                del self.counts[id_]

    def settle(self) -> Self:
        """Apply the pending factor, so that the counts can be read directly."""
        if (scale := self._scale) != 1:
            self.shoppers, self.unplaced = self.shoppers * scale, self.unplaced * scale
            for own in self.counts.values():
                own[:LEARNT] = [count * scale for count in own[:LEARNT]]
            self._scale = 1.0
        return self

    def answers(self) -> dict[str, float]:
        """Return the products that the models should learn for this query, each with a strength of
        up to 1. It is the product's appeal as a share of the best one's."""
        self.settle()
        appeals = {
            id_: c[WORTH] / (chances(c[VOTES], c[LOOKS], c[UNPLACED], *self._traffic) + _DOUBT)
            for id_, c in self.counts.items()
            if c[LEARNT] > 0 and c[VOTES] > 0
        }
        if not (best := max(appeals.values(), default=0.0)):
            return {}
        noise = STRAY * (1 - self.unplaced / self.shoppers) if self.shoppers else 0.0
        strengths = ((id_, (each / best - noise) / (1 - noise)) for id_, each in appeals.items())
        return {id_: strength for id_, strength in strengths if strength >= _NEGLIGIBLE}

    def worths(self) -> dict[str, float]:
        """Return what the choices of each product are worth, leaving out those past a cap."""
        return {i: c[WORTH] for i, c in self.settle().counts.items() if c[LEARNT] > 0 and c[VOTES]}

    def exposure(self, id_: str) -> float:
        """Return the share of the shoppers who had the chance to choose a product."""
        own = self.settle().counts.get(id_) or [0.0] * WIDTH
        had = chances(own[VOTES], own[LOOKS], own[UNPLACED], *self._traffic)
        return min(1.0, had / self.shoppers) if self.shoppers else 1.0

    def refused(self, ids: Collection[str]) -> bool:
        """Whether there are products, and all of them were past a cap."""
        return bool(ids) and all((own := self.counts.get(id_)) and own[LEARNT] < 0 for id_ in ids)

    @property
    def _traffic(self) -> tuple[float, float]:
        return self.shoppers, self.unplaced

    def pack(self) -> bytes:
        kept = {i: c for i, c in self.settle().counts.items() if c[VOTES] or c[LOOKS] > _NOTHING}
        counts = array("f", chain.from_iterable(kept.values())).tobytes()
        row = Row(self.time, self.first, self.turnover, *self._traffic, list(kept), counts)
        return bytes(msgpack.packb(row))

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        row = Row.unpack(packed)
        values = array("f", row.counts).tolist()
        counts = {id_: values[WIDTH * n : WIDTH * (n + 1)] for n, id_ in enumerate(row.ids)}
        return cls(row.time, row.first, row.turnover, row.shoppers, row.unplaced, counts)


class Row(NamedTuple):
    """A `Tally` as it is stored, and as a search reads it."""

    time: float
    first: tuple[int, int] | None
    turnover: float
    shoppers: float
    unplaced: float
    ids: list[str]
    counts: bytes
    """[ids, WIDTH] as float32."""

    @classmethod
    def unpack(cls, packed: bytes) -> "Row":
        if len(items := msgpack.unpackb(packed)) == len(cls._fields):
            return cls(*items)
        time, clicks = items  # Format 1 has one count for each product, from events with no page.
        counts = array("f", chain.from_iterable((n, n, 0, n, 0, 1) for n in clicks.values()))
        total = float(sum(clicks.values()))
        return cls(time, None, 0.0, total, total, list(clicks), counts.tobytes())


def chances(votes: float, looks: float, unplaced: float, shoppers: float, pageless: float) -> float:
    """Return how many shoppers had the chance to choose a product.

    Those are the ones who looked at it on a page, and all who came with no page. Nothing says who
    could have cast the votes that have no page, so those are set against all of the shoppers.
    """
    known = looks + pageless
    return known + unplaced / votes * max(0.0, shoppers - known) if unplaced and votes else known
