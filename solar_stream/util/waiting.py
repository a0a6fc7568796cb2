"""Detects a wait that has stopped making progress, so that it fails and does not hang."""

import time
from collections.abc import Callable

from solar_stream.errors import UnavailableError

_SECONDS = 30.0


class StallDetector:
    """Raises UnavailableError once the amount of work left has not changed for too long.

    `cause` is then asked for a sentence that says why, if it knows.
    """

    def __init__(
        self, waiting_for: str, seconds: float | None = None, cause: Callable[[], str] = str
    ) -> None:
        self._waiting_for, self._seconds, self._cause = waiting_for, seconds or _SECONDS, cause
        self._left: int | None = None
        self._changed = time.monotonic()

    def watch(self, left: int) -> int:
        """Note how many records are left and return that number, or raise if it has stalled."""
        if left != self._left:
            self._left, self._changed = left, time.monotonic()
        elif time.monotonic() - self._changed > self._seconds:
            ending = f": {cause}" if (cause := self._cause()) else "."
            raise UnavailableError(
                f"{self._waiting_for} made no progress for {self._seconds:,.0f} seconds, "
                f"with {left:,} records to go{ending}"
            )
        return left
