"""Decides, before a request is read, whether to admit its call, and which thread pool runs it."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from operator import methodcaller
from typing import Any, NoReturn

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
from solar_stream.server.metrics import CallMetrics
from solar_stream.server.service import SERVICE, Caller, GoneError, Service
from solar_stream.server.untrusted import DeniedError
from solar_stream.server.v1 import solar_stream_pb2 as pb

_logger = logging.getLogger(__name__)

_THREADS = 16
_SERIALISE = methodcaller("SerializeToString")
_CODES = {
    DeniedError: grpc.StatusCode.PERMISSION_DENIED,
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    DecodeError: grpc.StatusCode.INVALID_ARGUMENT,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    StoreError: grpc.StatusCode.FAILED_PRECONDITION,
    ConflictError: grpc.StatusCode.ABORTED,
    GoneError: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_CALLS = {  # Each call's thread pool, and the rights that allow it. Any one of them is enough.
    "Search": ("search", {"search", "browser"}),
    "BatchSearch": ("search", {"search", "browser"}),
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


class _Pool(ThreadPoolExecutor):
    """A thread pool that counts its pending calls. Each kind of call has its own, so that calls
    that are stuck on the log never hold up a search."""

    def __init__(self, name: str) -> None:
        super().__init__(_THREADS, name)
        self.pending = 0
        self._counting = threading.Lock()

    def submit(self, work: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        self._count(1)
        future = super().submit(work, *arguments, **named)
        future.add_done_callback(lambda _: self._count(-1))
        return future

    def _count(self, change: int) -> None:
        with self._counting:
            self.pending += change


def _on(pool: _Pool, behaviour: Any) -> Any:
    behaviour.experimental_thread_pool = pool  # How grpcio lets a method choose its threads.
    return behaviour


class RefusedError(Exception):
    """A call that was refused or has failed, with the gRPC status code to answer it with."""

    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        super().__init__(details)
        self.code = code


class Dispatcher(grpc.GenericRpcHandler):
    """Admits calls and runs them, by the same rules for both transports.

    gRPC calls `service`. HTTP calls `admit` and then `submit`.
    """

    def __init__(
        self, service: Service, keys: Keys | None, max_calls: int, metrics: CallMetrics | None
    ) -> None:
        self._service, self._keys, self._max_calls = service, keys, max_calls
        self._metrics = metrics
        self._pools = {name: _Pool(name) for name, _ in [*_CALLS.values(), ("refusals", ())]}
        self._pool_of = {call: self._pools[pool] for call, (pool, _) in _CALLS.items()}
        self._calls = {f"/{SERVICE.full_name}/{call.name}": call for call in SERVICE.methods}

    def service(self, details: Any) -> Any:
        """Return gRPC's handler for an incoming call, or None if the method is not ours."""
        if (call := self._calls.get(details.method)) is None:
            return None
        header = dict(details.invocation_metadata).get("authorization", "") if self._keys else ""
        try:
            key = self.admit(call.name, header)
        except RefusedError as refusal:
            # As a stream, it is answered without waiting for a request that may never come.
            refuse = partial(_abort, refusal)
            return grpc.stream_unary_rpc_method_handler(_on(self._pools["refusals"], refuse))
        run = partial(self._run_for_grpc, call, key, time.perf_counter())
        return grpc.unary_unary_rpc_method_handler(_on(self._pool_of[call.name], run))

    def admit(self, name: str, authorization: str) -> Key:
        """Return the caller's key. Raise `RefusedError` if it is not valid or lacks the right, or
        if too many calls are waiting."""
        pool, needed = _CALLS[name]
        if (key := self._keys.find(authorization) if self._keys else ANYONE) is None:
            cause = 'send a valid "authorization: Bearer KEY".'
            raise self._refusal(name, grpc.StatusCode.UNAUTHENTICATED, cause)
        if needed.isdisjoint(key.rights):
            lacking = " or ".join(sorted(needed - {"browser"}))
            cause = f"the key {key.name} lacks the right {lacking}."
            raise self._refusal(name, grpc.StatusCode.PERMISSION_DENIED, cause)
        if self._pools[pool].pending >= self._max_calls:
            cause = f"{self._max_calls:,} {pool} calls are waiting, which is the limit. Try later."
            raise self._refusal(name, grpc.StatusCode.RESOURCE_EXHAUSTED, cause)
        return key

    def submit(
        self, name: str, work: Callable[[], Any], write: Callable[[Any], bytes]
    ) -> Future[bytes]:
        """Run an admitted call on its thread pool, and write its reply there."""
        try:
            return self._pool_of[name].submit(self._run, name, work, write, time.perf_counter())
        except RuntimeError:
            raise RefusedError(grpc.StatusCode.UNAVAILABLE, "the server is stopping.") from None

    def _run_for_grpc(
        self, call: Any, key: Key, arrived: float, request: bytes, context: grpc.ServicerContext
    ) -> bytes:
        """Run a call from its request's bytes to its reply's. It parses the request itself, as gRPC
        would report bad bytes as an internal error."""

        def work() -> Any:
            parsed = getattr(pb, call.input_type.name).FromString(request)
            return getattr(self._service, call.name)(parsed, Caller(key, context.is_active))

        try:
            return self._run(call.name, work, _SERIALISE, arrived)
        except RefusedError as refusal:
            _abort(refusal, None, context)

    def _run(
        self, name: str, work: Callable[[], Any], write: Callable[[Any], bytes], arrived: float
    ) -> bytes:
        try:
            written = write(reply := work())
        except Exception as error:
            for kind, code in _CODES.items():
                if isinstance(error, kind):
                    raise self._refusal(name, code, str(error)) from None
            _logger.exception("%s failed", name)
            cause = "internal error; see the server's log."
            raise self._refusal(name, grpc.StatusCode.INTERNAL, cause) from None
        if self._metrics:
            self._metrics.answered(name, reply, time.perf_counter() - arrived)
        return written

    def _refusal(self, name: str, code: grpc.StatusCode, details: str) -> RefusedError:
        if self._metrics:
            self._metrics.failed(name, code.name)
        return RefusedError(code, details)

    def close(self) -> None:
        for pool in self._pools.values():
            pool.shutdown()


def _abort(refusal: RefusedError, _: Any, context: grpc.ServicerContext) -> NoReturn:
    context.abort(refusal.code, str(refusal))
