"""The blend that format 1's rankers were fitted on top of. Only their weights use it."""

from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.solar import ANSWERED
from solar_stream.search.features.group import NEUTRAL, Group, log1p, opinion
from solar_stream.search.history import ECHO, EVENTS, POPULARITY

_LEXICAL_WEIGHT, _SOLAR_WEIGHT, _POPULARITY_WEIGHT = 8.0, 0.7, 0.1


@kernel
def fill(lexical: Floats, solar: Floats, history: Floats, out: Floats) -> None:
    (blend,) = out
    for i in range(len(blend)):
        known = solar[i, ANSWERED] and history[i, EVENTS]
        learnt = max(opinion(solar[i, SCORE], history[i, ECHO]), NEUTRAL) if known else NEUTRAL
        matchers = _LEXICAL_WEIGHT * lexical[i, SCORE] + _SOLAR_WEIGHT * learnt
        blend[i] = matchers + _POPULARITY_WEIGHT * log1p(history[i, POPULARITY])


GROUP = Group(
    ("blend",),
    lambda c, out: fill(c.signals["lexical"], c.signals["solar"], c.history, out),
)
