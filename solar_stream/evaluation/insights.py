"""`insights`: what shoppers searched for in a period, what came of it, and how variants compare."""

import heapq
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.typing import NDArray

from solar_stream import limits
from solar_stream.analysis import listings
from solar_stream.errors import InputError
from solar_stream.index.clicks import figures
from solar_stream.index.clicks.figures import BUCKETS, DAY, Outcome
from solar_stream.log.rules import CONTROL
from solar_stream.node import Node
from solar_stream.records import parse_time

_USUAL_DAYS = 30
_STUDENT = 2.04  # The 97.5th percentile of Student's t, with one degree fewer than `BUCKETS`.
_FEWEST_BUCKETS = 16
_RATES = {"click": "clicked", "cart": "carted", "purchase": "purchased"}
_VARIANTS = 20


@dataclass(frozen=True)
class Figures:
    """The searches of one query, one day, one variant or all.

    A rate is a share of `pages`. A purchase counts as a cart too, and a cart as a click.
    """

    name: str
    searches: float
    pages: float
    """The searches whose page is known, as they were tracked or their events gave it."""
    no_match_rate: float
    click_rate: float
    cart_rate: float
    purchase_rate: float


@dataclass(frozen=True)
class Difference:
    """A variant's rate less its baseline's, with a 95% confidence interval."""

    variant: str
    baseline: str
    rate: str
    """ "click", "cart" or "purchase"."""
    difference: float
    low: float
    """With too few users to tell, the interval is from -1 to 1."""
    high: float


@dataclass(frozen=True)
class Insights:
    """The figures of a period of whole days in UTC."""

    since: str
    until: str
    """The last day, such as "2026-01-31"."""
    overall: Figures
    """With pages of `browse`, as are `days` and `variants`."""
    days: Sequence[Figures]
    top_queries: Sequence[Figures]
    no_match: Sequence[Figures]
    """Those that most often had no match."""
    no_click: Sequence[Figures]
    """The commonest of those that had matches, and never a click."""
    listings: Sequence[Figures]
    variants: Sequence[Figures]
    differences: Sequence[Difference]
    """Each variant beside "control" or, without that, beside the first by name."""


def of(node: Node, since: object, until: object, top: int) -> Insights:
    """Report on the events that this node has counted. The default is the last 30 days."""
    limits.whole_number("top", top, 1, limits.HITS)
    end, start = parse_time(until), parse_time(since)
    last = figures.day_of(time.time() if end is None else end)
    first = max(0, last - _USUAL_DAYS + 1) if start is None else figures.day_of(start)
    if first > last:
        raise InputError("the period must start before it ends.")
    width, db = len(Outcome._fields), node.clicks.db
    by_day: dict[int, NDArray[np.float64]] = defaultdict(lambda: np.zeros(width))
    by_variant: dict[str, NDArray[np.float64]] = defaultdict(lambda: np.zeros((BUCKETS, width)))
    by_query: dict[bytes, list[float]] = {}
    texts: dict[bytes, str] = {}
    with db.read() as txn:
        for day, key, row in figures.between(db, txn, figures.VARIANTS, first, last):
            by_day[day] += row
            by_variant[key[1:].decode()][key[0]] += row
        for _, key, (*counts, text) in figures.between(db, txn, figures.DAYS, first, last):
            before, texts[key] = by_query.get(key), text
            by_query[key] = (
                [a + b for a, b in zip(before, counts, strict=True)] if before else counts
            )
    named = [(texts[key], Outcome(*own)) for key, own in by_query.items() if texts[key]]
    queries = [each for each in named if not listings.is_listing(each[0])]
    browsed = [(_listing(text), own) for text, own in named if listings.is_listing(text)]

    def most(among: Iterable[tuple[str, Outcome]], by: Callable[[Outcome], float]) -> list[Figures]:
        ranked = heapq.nsmallest(top, ((-by(own), text, own) for text, own in among if by(own) > 0))
        return [_figures(text, own) for _, text, own in ranked]

    largest = sorted(filter(None, by_variant), key=lambda name: -by_variant[name].sum())
    arms = {name: by_variant[name] for name in sorted(largest[:_VARIANTS])}
    return Insights(
        since=_date(first),
        until=_date(last),
        overall=_figures("", sum(by_day.values(), np.zeros(width)).tolist()),
        days=[_figures(_date(day), own.tolist()) for day, own in by_day.items()],
        top_queries=most(queries, lambda own: own.searches),
        no_match=most(queries, lambda own: own.no_match),
        no_click=most(queries, lambda own: (own.pages - own.no_match) * (not own.clicked)),
        listings=most(browsed, lambda own: own.searches),
        variants=[_figures(name, own.sum(axis=0).tolist()) for name, own in arms.items()],
        differences=_differences(arms),
    )


def _listing(name: str) -> str:
    return name.removeprefix(listings.MARK).strip() or "all products"


def _date(day: int) -> str:
    return datetime.fromtimestamp(day * DAY, UTC).date().isoformat()


def _figures(name: str, counts: Sequence[float]) -> Figures:
    searches, pages, *others = map(float, counts)
    return Figures(name, searches, pages, *(min(1.0, n / pages) if pages else 0.0 for n in others))


def _differences(arms: Mapping[str, NDArray[np.float64]]) -> list[Difference]:
    baseline, found = CONTROL if CONTROL in arms else min(arms, default=""), []
    for name in (each for each in arms if each != baseline):
        for rate, column in _RATES.items():
            (ours, a), (theirs, b) = (_rate(arms[each], column) for each in (name, baseline))
            gap, margin = ours - theirs, _STUDENT * math.sqrt(a + b)
            low, high = max(-1.0, gap - margin), min(1.0, gap + margin)
            found.append(Difference(name, baseline, rate, gap, low, high))
    return found


def _rate(buckets: NDArray[np.float64], column: str) -> tuple[float, float]:
    """Return a rate and its variance, by the delta method over the buckets of users."""
    pages, chosen = (buckets[:, Outcome._fields.index(name)] for name in ("pages", column))
    rate = float(chosen.sum() / pages.sum()) if pages.any() else 0.0
    if np.count_nonzero(pages) < _FEWEST_BUCKETS:
        return rate, math.inf
    spread = np.square(chosen - rate * pages).sum() * BUCKETS / (BUCKETS - 1)
    return rate, float((spread + 1) / pages.sum() ** 2)  # With the 1, a rate of 0 is not certain.
