"""Detects a wait that has stopped making progress, so that it fails and does not hang."""

import time

from solar_stream.errors import UnavailableError


class StallDetector:
    """Raises UnavailableError once the amount of work left has not changed for too long."""

    def __init__(self, waiting_for: str, seconds: float = 30.0) -> None:
        self._waiting_for = waiting_for
        self._seconds = seconds
        self._left: int | None = None
        self._changed = time.monotonic()

    def watch(self, left: int) -> int:
        """Note how many records are left and return that number, or raise if it has stalled."""
        if left != self._left:
            self._left, self._changed = left, time.monotonic()
        elif time.monotonic() - self._changed > self._seconds:
            raise UnavailableError(
                f"{self._waiting_for} made no progress for {self._seconds:,.0f} seconds, "
                f"with {left:,} records to go."
            )
        return left
