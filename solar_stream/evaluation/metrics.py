"""Ranking metrics with binary relevance, as the Extreme Classification Repository defines them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from solar_stream.errors import InputError
from solar_stream.evaluation.history import SEGMENTS, History

CUTOFFS = (1, 5, 10, 100)


@dataclass(frozen=True)
class Evaluation:
    """How well a store's hits matched some held-out events."""

    queries: int
    """How many searches were scored, which is one for each test event."""
    empty: int
    """Those with no hits. They count as zero in every metric."""
    metrics: dict[str, float]
    """Means over the queries, under names such as "P@1", "nDCG@10", "Recall@100" and "PSP@5"."""
    segments: dict[str, dict[str, float]]
    """For "head", "tail" and "never_clicked" products: how many "queries" want one, and the
    metrics of those queries when only such products count."""


def of_query(
    ranked: Sequence[str], relevant: Collection[str], cutoffs: Sequence[int]
) -> dict[str, float]:
    """Return P@k, nDCG@k and Recall@k of one ranking, at each cutoff.

    P@k divides by k, however few products are relevant or returned.
    """
    wanted = set(relevant)
    found = [rank for rank, id_ in enumerate(ranked) if id_ in wanted]
    metrics = {}
    for k in cutoffs:
        within = [rank for rank in found if rank < k]
        metrics[f"P@{k}"] = len(within) / k
        metrics[f"nDCG@{k}"] = _gain(within) / _gain(range(min(k, len(wanted))))
        metrics[f"Recall@{k}"] = len(within) / len(wanted)
    return metrics


def _gain(ranks: Iterable[int]) -> float:
    return sum(1 / math.log2(rank + 2) for rank in ranks)


class _Mean:
    def __init__(self, cutoffs: Sequence[int]) -> None:
        self._cutoffs = cutoffs
        self._sums: Counter[str] = Counter()
        self.queries = 0

    def add(self, ranked: Sequence[str], relevant: Collection[str]) -> None:
        if relevant:
            self._sums.update(of_query(ranked, relevant, self._cutoffs))
            self.queries += 1

    def metrics(self) -> dict[str, float]:
        return {name: total / self.queries for name, total in self._sums.items()}


def mean(
    judged: Iterable[tuple[Sequence[str], Collection[str]]],
    cutoffs: Sequence[int],
    history: History,
) -> Evaluation:
    """Average over pairs of (ids returned, ids relevant).

    PSP@k is precision with each product weighted by its inverse propensity, as a share of the best
    that any ranking could get over all the queries.
    """
    whole, segments = _Mean(cutoffs), {name: _Mean(cutoffs) for name in SEGMENTS}
    gained, possible = dict.fromkeys(cutoffs, 0.0), dict.fromkeys(cutoffs, 0.0)
    empty = 0
    for ranked, relevant in judged:
        whole.add(ranked, relevant)
        empty += not ranked
        segment_of = {id_: history.segment(id_) for id_ in relevant}
        for name, segment in segments.items():
            segment.add(ranked, [id_ for id_ in relevant if segment_of[id_] == name])
        weights = {id_: history.inverse_propensity(id_) for id_ in relevant}
        ideal = sorted(weights.values(), reverse=True)
        for k in cutoffs:
            gained[k] += sum(weights.get(id_, 0) for id_ in ranked[:k])
            possible[k] += sum(ideal[:k])
    if not whole.queries:
        raise InputError("there are no events to evaluate.")
    return Evaluation(
        whole.queries,
        empty,
        whole.metrics() | {f"PSP@{k}": gained[k] / possible[k] for k in cutoffs},
        {name: {"queries": each.queries, **each.metrics()} for name, each in segments.items()},
    )
