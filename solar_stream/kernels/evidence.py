"""Turns a query's own counts into evidence, and adds that to the ranker's prior.

A product's appeal is the rate at which shoppers who look at it choose it. The prior suggests an
appeal, and the counts then move it as a Gamma prior is moved by Poisson counts:

    appeal = suggested * (1 + worth) / (1 + suggested * chances)

So a product gains by being chosen, and loses by being looked at and passed over. With many chances
its appeal is just worth / chances, whatever the prior said.
"""

import math

import numpy as np
from numba.extending import register_jitable

from solar_stream.index.clicks import tally
from solar_stream.index.clicks.tally import ALONE, GUARDED, chances
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.jit import kernel

VOTES, WORTH, CHANCES, LEARNT, LONG_SHOT, BEST, SHOPPERS, WIDTH = range(1, 9)
"""The columns of the click matcher's signals that follow `SCORE`. A long shot has just one vote,
from below the guarded hits. The last two are the same for all products: the query's best appeal,
and its number of shoppers."""

_SOFTNESS = 0.5  # The suggested appeal falls with this power of the prior.
_CONVINCING = 5.0  # With this many votes, a product starts level with the prior's favourite.
_DOUBT = 2.0  # Chances that are added to each product's, to find the best appeal.
_FADED, _KEPT = 0.5, 0.2  # Half a vote or more closes all but a fifth of the gap to third place.
_JUST_BELOW = 1e-3

register_jitable(chances)


@kernel
def weighed(counts: Floats, shoppers: float, pageless: float, decay: float) -> Floats:
    """Return the signals of each product in a query's counts, and last those of any other."""
    rows = np.zeros((len(counts) + 1, WIDTH), np.float32)
    shoppers, pageless = shoppers * decay, pageless * decay
    best = 1 / (shoppers + _DOUBT)
    for i, own in enumerate(counts):
        votes, worth = own[tally.VOTES] * decay, own[tally.WORTH] * decay
        looks, unplaced = own[tally.LOOKS] * decay, own[tally.UNPLACED] * decay
        had = chances(votes, looks, unplaced, shoppers, pageless)
        rows[i, SCORE] = worth * (shoppers + 1) / (had + 1)
        rows[i, VOTES], rows[i, WORTH], rows[i, CHANCES] = votes, worth, had
        rows[i, LEARNT], best = own[tally.LEARNT] > 0, max(best, worth / (had + _DOUBT))
        rows[i, LONG_SHOT] = votes < ALONE and 2 * own[tally.DEEP] > own[tally.VOTES]
    rows[-1, CHANCES] = pageless
    for row in rows:
        row[BEST], row[SHOPPERS] = best, shoppers
    return rows


@kernel
def gathered(counted: DocIds, rows: Floats, doc_ids: DocIds) -> Floats:
    """Return the row of each doc id, which is the last unless it is among the counted."""
    found = np.empty((len(doc_ids), WIDTH), np.float32)
    for i in range(len(doc_ids)):
        place = 0
        while place < len(counted) and counted[place] != doc_ids[i]:
            place += 1
        for column in range(WIDTH):
            found[i, column] = rows[place, column]
    return found


@kernel
def add(logits: Floats, signals: Floats) -> None:
    """Add the evidence to the prior's logits, whose highest is 0."""
    best, shoppers = signals[0, BEST], signals[0, SHOPPERS]
    others = max(0.0, 1 - 1 / shoppers)  # What one shopper passed over is not held against it.
    alone, guarded = np.empty(len(logits)), _last_guarded(logits)
    for i in range(len(logits)):
        seconded = min(1.0, max(0.0, signals[i, VOTES] - 1) / (_CONVINCING - 1)) ** 2
        share = _SOFTNESS * logits[i]
        if signals[i, LEARNT] and signals[i, VOTES] >= _FADED and logits[i] < guarded:
            # The prior discounts what the models learnt from this vote, which must not bury it.
            share = _SOFTNESS * (guarded + _KEPT * (logits[i] - guarded))
        share = max(share, math.log(seconded)) if signals[i, VOTES] >= ALONE else share
        passed = math.log1p(best * math.exp(share) * signals[i, CHANCES] * others)
        alone[i] = (share + math.log1p(signals[i, WORTH]) - passed) / _SOFTNESS
        logits[i] = alone[i] if signals[i, VOTES] >= ALONE else min(logits[i], alone[i])
    # A lone vote lifts a product no further than the place after the guarded ones.
    guarded = _last_guarded(logits)
    for i in range(len(logits)):
        limit = guarded - _JUST_BELOW * (1 + math.exp(min(0.0, guarded - alone[i])))
        logits[i] = max(logits[i], min(alone[i], limit))


@kernel
def _last_guarded(logits: Floats) -> float:
    """Return the logit at the last of the guarded places."""
    top = np.full(GUARDED, -np.inf)
    for logit in logits:
        score = np.float64(logit)
        for place in range(GUARDED):
            top[place], score = max(top[place], score), min(top[place], score)
    return float(top[-1])
