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
    lexical, signals = matching.matches.get("lexical"), scored.signals
    if isinstance(lexical, LexicalMatch):
        kinds, total = signals["lexical"][:, bm25.KIND].astype(np.int8), lexical.total
    else:
        kinds, total = np.full(len(doc_ids), NONE, np.int8), 0
    if named is not None:
        total += int(np.count_nonzero(kinds[doc_ids == named] == NONE))
        kinds[doc_ids == named] = CODE
    history = _NO_ROWS if scored.history is None else scored.history
    total += _mark_learnt(
        kinds, signals.get("clicks", _NO_ROWS), signals.get("solar", _NO_ROWS), history
    )
    return kinds, total if context.request.ids is None else int(np.count_nonzero(kinds != NONE))


def not_by_words(kinds: NDArray[np.int8], scored: Scored) -> NDArray[np.bool_]:
    """Return which candidates match, though the lexical matcher does not count them."""
    found: NDArray[np.bool_] = (kinds != NONE) & (scored.signals["lexical"][:, bm25.KIND] == NONE)
    return found


@kernel
def _mark_learnt(kinds: NDArray[np.int8], clicks: Floats, solar: Floats, history: Floats) -> int:
    """Mark the other products that have firm evidence, and return how many there are.

    Either several shoppers chose one under this query, at a rate that is no stray click's. Or SOLAR
    is sure of it, and several chose it under queries with most of the same words.
    """
    count = 0
    for i in range(len(kinds)):
        firm = False
        if len(clicks) and clicks[i, evidence.VOTES] >= ALONE:
            appeal = clicks[i, evidence.WORTH] / max(clicks[i, evidence.CHANCES], 1)
            firm = appeal >= STRAY * clicks[i, evidence.BEST]
        if len(history) and solar[i, ANSWERED] and solar[i, SCORE] >= _SURE:
            firm |= history[i, POPULARITY] >= ALONE and history[i, REACH] >= _REACHING
        if firm and kinds[i] == NONE:
            kinds[i], count = _LEARNT, count + 1
    return count
