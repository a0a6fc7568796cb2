"""Compares engines on the same queries, with paired confidence intervals."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.query_keys import plain_key
from solar_stream.errors import InputError, shown
from solar_stream.evaluation import metrics
from solar_stream.records import ACTIONS, Event, Query

OURS = "solar-stream"

_RESAMPLES = 1_000
_REGRESSIONS = 10
_SHOWN = 3


class Judged(NamedTuple):
    """A test query, with the total weight of each set of products that its events named, and
    whether the store has seen the query in training."""

    query: Query
    answers: Mapping[tuple[str, ...], float]
    seen: bool


@dataclass(frozen=True)
class Regression:
    """A query on which another engine beats ours: both scores, and the first few products that were
    clicked and that each engine returned."""

    query: str
    weight: float
    ours: float
    theirs: float
    clicked: list[str]
    our_hits: list[str]
    their_hits: list[str]


@dataclass(frozen=True)
class Scores:
    """One engine's scores on one group of queries."""

    queries: int
    empty_rate: float
    metrics: dict[str, float]
    our_lead: float | None = None
    """Our score on the comparison's measure minus this engine's, on the same queries."""
    interval: tuple[float, float] | None = None
    """The lead's 95% confidence interval."""


@dataclass(frozen=True)
class Comparison:
    """The result of testing our engine and others on the same events."""

    measure: str
    """The metric that leads and regressions are measured in, such as "nDCG@10"."""
    test_events: int
    training_events: int
    unknown_events: int
    """How many events were left out of the test, as they name no product in the catalog."""
    learnt_events: int
    """How many test events the store seems to have learnt already."""
    engines: dict[str, dict[str, Scores]]
    """For each engine, its scores on "all", "seen" and "unseen" queries, where there are any."""
    regressions: dict[str, list[Regression]]
    """For each other engine, the queries on which we lose most clicks to it."""


def by_query(events: Iterable[Event], seen: Callable[[Query], bool]) -> dict[bytes, Judged]:
    """Gather the events into one `Judged` for each distinct query, by its query key."""
    queries: dict[bytes, Query] = {}
    answers: dict[bytes, dict[tuple[str, ...], float]] = defaultdict(lambda: defaultdict(float))
    for event in events:
        if event.weight:
            queries.setdefault(key := plain_key(event.query), event.query)
            answers[key][tuple(event.products)] += event.weight * ACTIONS[event.action]
    if not queries:
        raise InputError("there is no event to test on that names a product in the catalog.")
    return {key: Judged(query, answers[key], seen(query)) for key, query in queries.items()}


def side_by_side(
    judged: Mapping[bytes, Judged],
    rankings: Mapping[str, Mapping[bytes, Sequence[str]]],
    cutoffs: Sequence[int],
    measure: str,
) -> tuple[dict[str, dict[str, Scores]], dict[str, list[Regression]]]:
    """Score each engine's rankings, and return the `engines` and `regressions` of a `Comparison`.

    An event counts by its weight. An engine is scored only on the queries that it has results for.
    """
    weights = {key: sum(each.answers.values()) for key, each in judged.items()}
    scored = {
        name: {key: _of_query(hits[key], judged[key], cutoffs) for key in judged if key in hits}
        for name, hits in rankings.items()
    }

    def scores(name: str, keys: Sequence[bytes]) -> Scores:
        weight = np.array([weights[key] for key in keys])

        def column(engine: str, metric: str) -> NDArray[np.float64]:
            return np.array([scored[engine][key][metric] for key in keys])

        measured = scored[name][keys[0]]
        means = {m: float(np.average(column(name, m), weights=weight)) for m in measured}
        empty = means.pop("empty")
        if name == OURS:
            return Scores(len(keys), empty, means)
        leads = column(OURS, measure) - column(name, measure)
        lead = float(np.average(leads, weights=weight))
        return Scores(len(keys), empty, means, lead, interval(leads, weight))

    def regressions(name: str) -> Iterable[Regression]:
        pairs = {k: (scored[OURS][k][measure], each[measure]) for k, each in scored[name].items()}
        losses = {key: (theirs - ours) * weights[key] for key, (ours, theirs) in pairs.items()}
        for key in sorted(losses, key=losses.__getitem__, reverse=True)[:_REGRESSIONS]:
            if losses[key] > 1e-9:
                query, answers, _ = judged[key]
                clicked = (id_ for ids in sorted(answers, key=lambda a: -answers[a]) for id_ in ids)
                lists = dict.fromkeys(clicked), rankings[OURS][key], rankings[name][key]
                text = query if isinstance(query, str) else shown(query)
                wanted, our_hits, their_hits = (list(ids)[:_SHOWN] for ids in lists)
                yield Regression(text, weights[key], *pairs[key], wanted, our_hits, their_hits)

    engines = {}
    for name, keys in scored.items():
        groups = {
            "all": list(keys),
            "seen": [key for key in keys if judged[key].seen],
            "unseen": [key for key in keys if not judged[key].seen],
        }
        engines[name] = {group: scores(name, some) for group, some in groups.items() if some}
    return engines, {name: list(regressions(name)) for name in scored if name != OURS}


def _of_query(hits: Sequence[str], judged: Judged, cutoffs: Sequence[int]) -> dict[str, float]:
    total, means = sum(judged.answers.values()), defaultdict[str, float](float)
    for products, weight in judged.answers.items():
        for name, value in metrics.of_query(hits, products, cutoffs).items():
            means[name] += value * weight / total
    return {**means, "empty": float(not hits)}


def interval(
    leads: NDArray[np.float64], weights: NDArray[np.float64]
) -> tuple[float, float] | None:
    """Return the 95% confidence interval of the mean lead, or None for fewer than two queries.

    It is a percentile bootstrap of whole queries, as one query's clicks are not independent.
    """
    if len(leads) < 2:
        return None
    rng, means = np.random.default_rng(0), []
    for _ in range(_RESAMPLES):
        drawn = rng.integers(len(leads), size=len(leads))
        means.append(np.average(leads[drawn], weights=weights[drawn]))
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return low, high
