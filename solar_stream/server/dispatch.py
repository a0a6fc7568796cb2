"""Decides, before a request is read, whether to admit its call, and which lane runs it."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from solar_stream.errors import (
    ConflictError,
    InputError,
    NotFoundError,
    StoreError,
    UnavailableError,
)
from solar_stream.server.keys import ANYONE, PRIVATE_RIGHTS, Key, Keys
from solar_stream.server.lanes import BusyError, Lane
from solar_stream.server.metrics import CallMetrics
from solar_stream.server.service import GoneError
from solar_stream.server.untrusted import DeniedError

_logger = logging.getLogger(__name__)

_Work = Callable[[], Any]
_Write = Callable[[Any], bytes]

_CODES = {
    DeniedError: grpc.StatusCode.PERMISSION_DENIED,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    DecodeError: grpc.StatusCode.INVALID_ARGUMENT,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    StoreError: grpc.StatusCode.FAILED_PRECONDITION,
    ConflictError: grpc.StatusCode.ABORTED,
    BusyError: grpc.StatusCode.RESOURCE_EXHAUSTED,
    GoneError: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_CALLS = {  # Each call's lane, and the rights that allow it. Any one of them is enough.
    "Search": ("search", {"search", "browser"}),
    "BatchSearch": ("batch", {"search", "browser"}),
    "InstantSearch": ("search", {"search", "browser"}),
    "Browse": ("search", {"search", "browser"}),
    "Suggest": ("search", {"search", "browser"}),
    "GetProduct": ("search", {"search", "catalog", "browser"}),
    "RecordEvents": ("events", {"events", "browser"}),
    "Rollback": ("undo", {"undo"}),
    "ListSynonyms": ("catalog", {"catalog"}),
    "AddSynonyms": ("catalog", {"catalog"}),
    "RemoveSynonyms": ("catalog", {"catalog"}),
    "ListRules": ("catalog", {"catalog"}),
    "UpsertRules": ("catalog", {"catalog"}),
    "RemoveRules": ("catalog", {"catalog"}),
    "GetInsights": ("insights", {"insights"}),
    "ForgetUsers": ("undo", {"undo"}),
    "UpsertProducts": ("catalog", {"catalog"}),
    "UpdateProducts": ("catalog", {"catalog"}),
    "RemoveProducts": ("catalog", {"catalog"}),
    "ConsoleSearch": ("search", {"search"}),  # Its reasons show click counts.
    "ConsoleCatalog": ("catalog", {"catalog"}),
    "GetStatus": ("status", set(PRIVATE_RIGHTS)),
}


def rights_for(name: str) -> set[str]:
    return _CALLS[name][1]


def is_for_browsers(name: str) -> bool:
    return "browser" in rights_for(name)


class RefusedError(Exception):
    """A call that was refused or has failed, with the gRPC status code to answer it with."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(details)
        self.code = code


class Dispatcher:
    """Admits calls and runs them, by the same rules for both transports.

    Each calls `admit` before it reads a request. gRPC then calls `run`, and HTTP `submit`.
    """

    def __init__(self, keys: Keys | None, max_calls: int, metrics: CallMetrics | None) -> None:
        self._keys, self._metrics = keys, metrics
        self._lanes = {name: Lane(name, max_calls) for name, _ in _CALLS.values()}
        self._lane_of = {call: self._lanes[lane] for call, (lane, _) in _CALLS.items()}

    def admit(self, name: str, authorization: str) -> Key:
        """Return the caller's key. Raise `RefusedError` if it is not valid or lacks the right, or
        if too many calls are waiting."""
        if (key := self._keys.find(authorization) if self._keys else ANYONE) is None:
            cause = 'send a valid "authorization: Bearer KEY".'
            raise self._refusal(name, grpc.StatusCode.UNAUTHENTICATED, cause)
        if (needed := rights_for(name)).isdisjoint(key.rights):
            lacking = " or ".join(sorted(needed - {"browser"}))
            cause = f"the key {key.name} lacks the right {lacking}."
            raise self._refusal(name, grpc.StatusCode.PERMISSION_DENIED, cause)
        with self._refusing(name):
            self._lane_of[name].check_room()
        return key

    def run(
        self, name: str, size: int, work: _Work, write: _Write, wanted: Callable[[], bool]
    ) -> bytes:
        """Run an admitted call on this thread when its turn comes, if it is still `wanted` then.
        `size` is that of its request."""
        lane, arrived = self._lane_of[name], time.perf_counter()
        with self._refusing(name):
            lane.enter(size)
        try:
            return self._run(name, size, work, write, wanted, arrived)
        finally:
            lane.leave(size)

    def submit(self, name: str, size: int, work: _Work, write: _Write) -> Future[bytes]:
        """Like `run`, on one of the lane's threads."""
        lane, arrived = self._lane_of[name], time.perf_counter()
        with self._refusing(name):
            lane.enter(size)
        try:
            future = lane.threads.submit(self._run, name, size, work, write, lambda: True, arrived)
        except RuntimeError:
            raise RefusedError(grpc.StatusCode.UNAVAILABLE, "the server is stopping.") from None
        future.add_done_callback(lambda _: lane.leave(size))
        return future

    def _run(
        self,
        name: str,
        size: int,
        work: _Work,
        write: _Write,
        wanted: Callable[[], bool],
        arrived: float,
    ) -> bytes:
        with self._refusing(name), self._lane_of[name].turn(size):
            if not wanted():
                raise GoneError
            written = write(reply := work())
        if self._metrics:
            self._metrics.answered(name, reply, time.perf_counter() - arrived)
        return written

    @contextmanager
    def _refusing(self, name: str) -> Iterator[None]:
        """Turn whatever the block raises into a `RefusedError`."""
        try:
            yield
        except Exception as error:
            for kind, code in _CODES.items():
                if isinstance(error, kind):
                    raise self._refusal(name, code, str(error)) from None
            _logger.exception("%s failed", name)
            cause = "internal error; see the server's log."
            raise self._refusal(name, grpc.StatusCode.INTERNAL, cause) from None

    def _refusal(self, name: str, code: grpc.StatusCode, details: str) -> RefusedError:
        if self._metrics:
            self._metrics.failed(name, code.name)
        return RefusedError(code, details)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.threads.shutdown()
