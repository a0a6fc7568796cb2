"""The features that every built matcher has. They are all 0 unless it answered the query.

As with SOLAR, a product that has no click history gets neutral values.
"""

import math

import numpy as np

from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.labels import ANSWERED, KNOWN, MARGIN, PATH
from solar_stream.search.features.group import LOWEST, NEUTRAL, Candidates, Group, opinion
from solar_stream.search.features.reach import backing
from solar_stream.search.history import ECHO, EVENTS

_PARTS = ("answered", "vote", "known", "score", "gap", "best", "path", "margin")
_WIDEST_MARGIN = 4.0


def group_of(matcher: str) -> Group:
    """Make the group of features for one built matcher.

    Its "vote" feature has a fixed weight, so that a build counts before the ranker is fitted to it.
    """

    def fill(candidates: Candidates, out: Floats) -> None:
        if matcher in candidates.signals:
            _fill(candidates.signals[matcher], candidates.history, out)
            out[_PARTS.index("vote")] *= backing(candidates.history)

    names = tuple(f"{matcher} {part}" for part in _PARTS)
    return Group(names, fill, {f"{matcher} vote": 1.0}, matcher)


def warm_up() -> None:
    """Compile this module's kernel, so that no search has to."""
    nothing = np.empty((0, 0), np.float32)
    _fill(nothing, nothing, nothing.reshape(len(_PARTS), 0))


@kernel
def _fill(signals: Floats, history: Floats, out: Floats) -> None:
    (answered, vote, known, score, gap, best, path, margin), top = out, LOWEST
    for i in range(len(signals)):
        if signals[i, KNOWN] and history[i, EVENTS]:
            known[i], top = 1, max(top, opinion(signals[i, SCORE], history[i, ECHO]))
    for i in range(len(signals)):
        own = opinion(signals[i, SCORE], history[i, ECHO]) if known[i] else NEUTRAL
        if signals[i, ANSWERED]:
            answered[i], vote[i], score[i], best[i] = 1, math.exp(own), own - NEUTRAL, top - NEUTRAL
        if known[i]:
            gap[i], path[i] = own - top, opinion(signals[i, PATH], history[i, ECHO]) - NEUTRAL
            widest = _WIDEST_MARGIN * (1 - history[i, ECHO])
            margin[i] = min(max(signals[i, MARGIN], -_WIDEST_MARGIN), widest)
