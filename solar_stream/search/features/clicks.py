"""Features of the clicks that this very query has had."""

from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.search.features.group import Group, log1p

_NAMES = ("clicks", "log clicks", "log query clicks")


@kernel
def _fill(signals: Floats, out: Floats) -> None:
    (clicks, log_clicks, log_query_clicks), total = out, 0.0
    for i in range(len(signals)):
        clicks[i], log_clicks[i] = signals[i, SCORE], log1p(signals[i, SCORE])
        total += signals[i, SCORE]
    log_query_clicks.fill(log1p(total))


GROUP = Group(_NAMES, lambda c, out: _fill(c.signals["clicks"], out), matcher="clicks")
