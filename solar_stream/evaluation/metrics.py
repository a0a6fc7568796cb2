"""Ranking metrics with binary relevance, as the Extreme Classification Repository defines them."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from solar_stream.errors import InputError

CUTOFFS = (1, 5, 10, 100)


@dataclass(frozen=True)
class Evaluation:
    queries: int
    empty: int
    """Queries with no hits. They count as zero in every metric."""
    metrics: dict[str, float]
    """Means over the queries, under names such as "P@1", "nDCG@10" and "Recall@100"."""


def of_query(
    ranked: Sequence[str], relevant: Collection[str], cutoffs: Sequence[int]
) -> dict[str, float]:
    """P@k divides by k, however few products are relevant or returned."""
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


def mean(
    judged: Iterable[tuple[Sequence[str], Collection[str]]], cutoffs: Sequence[int]
) -> Evaluation:
    """Average over pairs of (ids returned, ids relevant)."""
    sums: Counter[str] = Counter()
    queries = empty = 0
    for ranked, relevant in judged:
        sums.update(of_query(ranked, relevant, cutoffs))
        queries += 1
        empty += not ranked
    if not queries:
        raise InputError("there are no events to evaluate.")
    return Evaluation(queries, empty, {name: total / queries for name, total in sums.items()})
