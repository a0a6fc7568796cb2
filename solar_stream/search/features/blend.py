"""The fixed blend: a weighted sum of the lexical score, SOLAR's score and popularity. It orders
results until the ranker has learnt a correction."""

from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.solar import ANSWERED
from solar_stream.search.features.group import NEUTRAL, Group, log1p
from solar_stream.search.history import EVENTS, POPULARITY

# Chosen on slices of the benchmarks' training files.
_LEXICAL_WEIGHT, _SOLAR_WEIGHT, _POPULARITY_WEIGHT = 8.0, 0.7, 0.1


@kernel
def _fill(lexical: Floats, solar: Floats, history: Floats, out: Floats) -> None:
    (blend,) = out
    for i in range(len(blend)):
        known = solar[i, ANSWERED] and history[i, EVENTS]
        learnt = max(solar[i, SCORE], NEUTRAL) if known else NEUTRAL
        matchers = _LEXICAL_WEIGHT * lexical[i, SCORE] + _SOLAR_WEIGHT * learnt
        blend[i] = matchers + _POPULARITY_WEIGHT * log1p(history[i, POPULARITY])


GROUP = Group(
    ("blend",),
    lambda c, out: _fill(c.signals["lexical"], c.signals["solar"], c.history, out),
    fixed={"blend": 1.0},
)
