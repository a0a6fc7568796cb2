"""Features of how far the evidence behind SOLAR's opinion reaches. Until the ranker has shown that
SOLAR can be trusted further, its vote is all the say that it has."""

import numpy as np

from solar_stream.kernels import bm25
from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.solar import ANSWERED
from solar_stream.search.features.group import LOWEST, NEUTRAL, Group, opinion
from solar_stream.search.history import ALL_VOTES, ECHO, EVENTS, NEW, POPULARITY, REACH

_WHOLE_MATCH = 0.45  # BM25 over the query's IDF, for a text of usual length that has every word.
_TIE_BREAK = 0.005
_STAND_IN = 0.5  # SOLAR cannot like a new product, so this share of its best liking stands in.


@kernel
def backing(history: Floats) -> Floats:
    """Return how well each product's history backs a model's opinion of it, from 0 to 1. It takes
    more than one vote, under queries that share words with this one."""
    found = np.empty(len(history), np.float32)
    for i in range(len(history)):
        found[i] = history[i, REACH] * (1 - 1 / max(1, history[i, POPULARITY]))
    return found


@kernel
def fill(lexical: Floats, solar: Floats, history: Floats, out: Floats) -> None:
    (reach, liking, vote, stand_in), backed, matched, best = out, backing(history), 0.0, 0.0
    for i in range(len(lexical)):
        matched = max(matched, lexical[i, bm25.QUERY_IN_TITLE], lexical[i, bm25.QUERY_IN_TEXT])
    unmatched = max(0.0, 1 - matched / _WHOLE_MATCH)  # It votes where the words fall short.
    for i in range(len(history)):
        reach[i] = history[i, REACH]
        if not (solar[i, ANSWERED] and history[i, ALL_VOTES]):
            continue
        if history[i, EVENTS]:
            liking[i] = max(0, 1 - opinion(solar[i, SCORE], history[i, ECHO]) / NEUTRAL)
            best = max(best, liking[i])
        # Where no word matches, there is no floor, and even an echo is better than no order.
        unguarded = (opinion(solar[i, SCORE], 0) - LOWEST) / -NEUTRAL
        tie_break = _TIE_BREAK * unguarded * (not lexical[i, SCORE])
        vote[i] = unmatched * (liking[i] * backed[i] + tie_break) if matched else unguarded
    for i in range(len(history)):
        if history[i, NEW] and not history[i, EVENTS]:
            stand_in[i] = _STAND_IN * best


GROUP = Group(
    ("reach", "solar liking", "solar vote", "solar stand-in"),
    lambda c, out: fill(c.signals["lexical"], c.signals["solar"], c.history, out),
    fixed={"solar vote": 8.0},
)
