"""Waits for the requests of calls that have begun, and gives up on callers that stall.

Each wait takes one of gRPC's threads, so no number of silent callers may keep them for long.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import TypeVar

import grpc

_T = TypeVar("_T")

_MOST = 512
_SECONDS = 120.0  # Enough for the largest request on a slow line.
_CROWD, _CROWDED_SECONDS = 32, 5.0


class Arrivals:
    """When many calls are waiting for their requests, it cancels those that have waited longest."""

    def __init__(self) -> None:
        self._waiting: dict[grpc.ServicerContext, float] = {}
        self._changing, self._closing = threading.Lock(), threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="arrivals", daemon=True)
        self._watcher.start()

    def next(self, requests: Iterator[_T], context: grpc.ServicerContext) -> _T | None:
        """Return the call's next request, or None if it has no more or was cancelled."""
        with self._changing:
            self._waiting[context] = time.monotonic()
        try:
            if len(self._waiting) > _MOST:
                self._cancel_stalled()
            with suppress(grpc.RpcError):
                return next(requests, None)
            return None
        finally:
            with self._changing:
                self._waiting.pop(context, None)

    def _cancel_stalled(self) -> None:
        while True:
            with self._changing:
                if not (count := len(self._waiting)):
                    return
                oldest, since = next(iter(self._waiting.items()))
                patience = _CROWDED_SECONDS if count > _CROWD else _SECONDS
                if count <= _MOST and time.monotonic() < since + patience:
                    return
                del self._waiting[oldest]
            oldest.cancel()

    def _watch(self) -> None:
        while not self._closing.wait(1):
            self._cancel_stalled()

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
