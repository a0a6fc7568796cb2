"""Says when a server is ready for traffic."""

from solar_stream.store import Store

_READY_LAG = 1_000


class Readiness:
    """A server is ready once its index has caught up with the catalog.

    It never becomes unready again: stale results are better than none, and a flood of changes or an
    outage would take every host out at once.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._ready = store, False

    def check(self) -> bool:
        """If the log is unavailable or has a gap, any catalog that is not empty will do."""
        if not self._ready:
            status = self._store.status()
            if status.log_available and not status.gap:
                self._ready = status.products_lag <= (_READY_LAG if status.products else 0)
            else:
                self._ready = status.products > 0
        return self._ready
