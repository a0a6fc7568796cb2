"""Features of a product's clicks under other queries."""

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.search.features.group import Group, log1p
from solar_stream.search.history import EVENTS, NEW, POPULARITY, QUERIES

_NAMES = ("log popularity", "log events", "never clicked", "new and never clicked", "log queries")


@kernel
def fill(history: Floats, out: Floats) -> None:
    log_popularity, log_events, never_clicked, new_and_never_clicked, log_queries = out
    for i in range(len(history)):
        log_popularity[i], log_events[i] = log1p(history[i, POPULARITY]), log1p(history[i, EVENTS])
        log_queries[i] = log1p(history[i, QUERIES])
        if not history[i, EVENTS]:
            never_clicked[i], new_and_never_clicked[i] = 1, history[i, NEW]


GROUP = Group(_NAMES, lambda c, out: fill(c.history, out))
