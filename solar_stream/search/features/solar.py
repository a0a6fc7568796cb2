"""Features of SOLAR's scores. A product that has no click history gets neutral values, because its
own scores are noise."""

import math

from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.solar import ANSWERED, WEAKEST_CHUNK
from solar_stream.search.features.group import LOWEST, NEUTRAL, Group, opinion
from solar_stream.search.history import ECHO, EVENTS

_PARTS = ("gap", "weakest chunk", "best", "probability", "answered")
_NAMES = ("solar", *(f"solar {part}" for part in _PARTS))


@kernel
def fill(signals: Floats, history: Floats, out: Floats) -> None:
    (score, gap, weakest_chunk, best, probability, answered), top = out, LOWEST
    for i in range(len(signals)):
        if signals[i, ANSWERED] and history[i, EVENTS]:
            score[i] = opinion(signals[i, SCORE], history[i, ECHO])
            top = max(top, score[i])
    for i in range(len(signals)):
        known = signals[i, ANSWERED] and history[i, EVENTS]
        own = score[i] if known else NEUTRAL
        score[i], gap[i], probability[i] = own, own - top if known else 0.0, math.exp(own)
        weakest_chunk[i] = min(own, max(signals[i, WEAKEST_CHUNK], LOWEST)) if known else NEUTRAL
        best[i], answered[i] = top, signals[i, ANSWERED]


GROUP = Group(_NAMES, lambda c, out: fill(c.signals["solar"], c.history, out), matcher="solar")
