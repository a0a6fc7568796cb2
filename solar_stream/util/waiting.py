"""Waiting that ends."""

import time

from solar_stream.errors import UnavailableError


class StallDetector:
    """Raises once the work that is left has not changed for too long."""

    def __init__(self, waiting_for: str, seconds: float = 30.0) -> None:
        self._waiting_for = waiting_for
        self._seconds = seconds
        self._left: int | None = None
        self._changed = time.monotonic()

    def watch(self, left: int) -> int:
        if left != self._left:
            self._left, self._changed = left, time.monotonic()
        elif time.monotonic() - self._changed > self._seconds:
            raise UnavailableError(
                f"{self._waiting_for} made no progress for {self._seconds:,.0f} seconds, "
                f"with {left:,} records to go."
            )
        return left
