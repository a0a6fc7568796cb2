"""The collector that says which candidates answer the query, and how many products do in all."""

import math

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.clicks.tally import ALONE, STRAY
from solar_stream.kernels import bm25, evidence
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.clauses import CODE
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.solar import ANSWERED
from solar_stream.search.context import Context
from solar_stream.search.history import POPULARITY, REACH
from solar_stream.search.matchers.lexical import LexicalMatch
from solar_stream.search.matching import Matching, Scored
from solar_stream.search.request import MatchKind

NAMES: tuple[MatchKind, ...] = ("words", "code", "synonym", "typo", "learnt", "none")
"""By the kind of alternative that a product matches with. The last two are for those with none."""
_LEARNT, NONE = NAMES.index("learnt"), -1
_SURE, _REACHING = math.log(0.3), 0.6
_NO_ROWS: Floats = np.empty((0, 1), np.float32)


def of_candidates(
    context: Context, matching: Matching, doc_ids: DocIds, scored: Scored, named: int | None
) -> tuple[NDArray[np.int8], int]:
    """Return how each candidate matches, as an index into `NAMES`, and the number of matches.

    The candidates are always enough to count the learnt matches, as those are few and score high.
    """
    lexical = matching.matches.get("lexical")
    clicks, solar = (scored.signals.get(name, _NO_ROWS) for name in ("clicks", "solar"))
    words, total = _NO_ROWS, 0
    if isinstance(lexical, LexicalMatch):
        words, total = scored.signals["lexical"], lexical.total
    history = _NO_ROWS if scored.history is None else scored.history
    named = -1 if named is None else named
    kinds, others = kinds_of(doc_ids, named, words, clicks, solar, history)
    given = context.request.ids is not None
    return kinds, int(np.count_nonzero(kinds != NONE)) if given else total + others


def not_by_words(kinds: NDArray[np.int8], scored: Scored) -> NDArray[np.bool_]:
    """Return which candidates match, though the lexical matcher does not count them."""
    found: NDArray[np.bool_] = (kinds != NONE) & (scored.signals["lexical"][:, bm25.KIND] == NONE)
    return found


@kernel
def kinds_of(
    doc_ids: DocIds, named: int, words: Floats, clicks: Floats, solar: Floats, history: Floats
) -> tuple[NDArray[np.int8], int]:
    """Return how each product matches, and how many do so though not by their words. The signals
    of a matcher that is not used may have no rows.

    A product matches as learnt if its evidence is firm. Either several shoppers chose it under this
    query, at a rate that is no stray click's. Or SOLAR is sure of it, and several chose it under
    queries with most of the same words.
    """
    kinds, count = np.empty(len(doc_ids), np.int8), 0
    for i in range(len(kinds)):
        kinds[i] = words[i, bm25.KIND] if len(words) else NONE
        if doc_ids[i] == named:
            kinds[i], count = CODE, count + (kinds[i] == NONE)
        firm = False
        if len(clicks) and clicks[i, evidence.VOTES] >= ALONE:
            appeal = clicks[i, evidence.WORTH] / max(clicks[i, evidence.CHANCES], 1)
            firm = appeal >= STRAY * clicks[i, evidence.BEST]
        if len(history) and solar[i, ANSWERED] and solar[i, SCORE] >= _SURE:
            firm |= history[i, POPULARITY] >= ALONE and history[i, REACH] >= _REACHING
        if firm and kinds[i] == NONE:
            kinds[i], count = _LEARNT, count + 1
    return kinds, count
