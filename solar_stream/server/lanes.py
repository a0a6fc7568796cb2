"""Bounds how many calls of one kind wait and run at once, and how much memory they hold."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext

from solar_stream import limits
from solar_stream.errors import SolarStreamError

_RUNNING = 16
LARGE_BYTES = 2**20
"""A parsed request can take many times its size, so larger ones than this run one at a time."""


class BusyError(SolarStreamError):
    """The server has no room for the call now."""


class Lane:
    """The calls of one kind. Those that are stuck on the log therefore never hold up a search."""

    def __init__(self, name: str, max_calls: int) -> None:
        self._name, self._max_calls = name, max_calls
        self._counting = threading.Lock()
        self._calls = self._bytes = 0
        self._turns, self._large = threading.Semaphore(_RUNNING), threading.Lock()
        self.threads = ThreadPoolExecutor(_RUNNING, name)
        """For calls that have no thread of their own."""

    def check_room(self) -> None:
        if self._calls >= self._max_calls:
            raise BusyError(
                f"{self._max_calls:,} {self._name} calls are waiting, which is the limit. "
                "Try later."
            )

    def enter(self, size: int) -> None:
        """Count a call whose request has arrived, or raise BusyError. It must then `leave`."""
        with self._counting:
            self.check_room()
            if size > LARGE_BYTES and self._bytes + size > limits.WAITING_BYTES:
                raise BusyError(
                    f"the {self._name} calls that are waiting have {self._bytes >> 20:,} MiB, and "
                    f"the limit is {limits.WAITING_BYTES >> 20:,}. Try later."
                )
            self._calls, self._bytes = self._calls + 1, self._bytes + size

    def leave(self, size: int) -> None:
        with self._counting:
            self._calls, self._bytes = self._calls - 1, self._bytes - size

    @contextmanager
    def turn(self, size: int) -> Iterator[None]:
        """Wait until the call may run."""
        with self._large if size > LARGE_BYTES else nullcontext(), self._turns:
            yield
