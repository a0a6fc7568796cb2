"""Decides, before a request is read, whether its call may come in, and which threads run it."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Any, NoReturn

import grpc
from google.protobuf.message import DecodeError

from solar_stream.errors import InputError, NotFoundError, StoreError, UnavailableError
from solar_stream.server.keys import ANYONE, Key, Keys
from solar_stream.server.metrics import CallMetrics
from solar_stream.server.service import SERVICE, Caller, GoneError, Service
from solar_stream.server.v1 import solar_stream_pb2 as pb

_logger = logging.getLogger(__name__)

_THREADS = 16
_CODES = {
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    DecodeError: grpc.StatusCode.INVALID_ARGUMENT,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    StoreError: grpc.StatusCode.FAILED_PRECONDITION,
    GoneError: grpc.StatusCode.DEADLINE_EXCEEDED,
}
_CALLS = {  # The lane of each, and the rights of which it needs one.
    "Search": ("search", {"search"}),
    "BatchSearch": ("search", {"search"}),
    "GetProduct": ("search", {"search", "catalog"}),
    "RecordEvents": ("events", {"events"}),
    "UpsertProducts": ("catalog", {"catalog"}),
    "UpdateProducts": ("catalog", {"catalog"}),
    "RemoveProducts": ("catalog", {"catalog"}),
    "GetStatus": ("status", set(ANYONE.rights)),
}


class _Lane(ThreadPoolExecutor):
    """Threads and a queue of their own, so that calls stuck on the log never hold up a search."""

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


def _on(lane: _Lane, behaviour: Any) -> Any:
    behaviour.experimental_thread_pool = lane  # How grpcio lets a method choose its threads.
    return behaviour


class Gate(grpc.GenericRpcHandler):
    def __init__(
        self, service: Service, keys: Keys | None, max_calls: int, metrics: CallMetrics | None
    ) -> None:
        self._service, self._keys, self._max_calls = service, keys, max_calls
        self._metrics = metrics
        self._lanes = {name: _Lane(name) for name, _ in [*_CALLS.values(), ("refusals", ())]}
        self._calls = {f"/{SERVICE.full_name}/{call.name}": call for call in SERVICE.methods}

    def service(self, details: Any) -> Any:
        if (call := self._calls.get(details.method)) is None:
            return None
        lane, needed = _CALLS[call.name]
        key: Key | None = ANYONE
        if self._keys:
            key = self._keys.find(dict(details.invocation_metadata).get("authorization", ""))
        if key is None:
            refusal = grpc.StatusCode.UNAUTHENTICATED, 'send a valid "authorization: Bearer KEY".'
        elif needed.isdisjoint(key.rights):
            rights = " or ".join(sorted(needed))
            refusal = (
                grpc.StatusCode.PERMISSION_DENIED,
                f"the key {key.name} lacks the right {rights}.",
            )
        elif self._lanes[lane].pending >= self._max_calls:
            waiting = (
                f"{self._max_calls:,} {lane} calls are waiting, which is the limit. Try later."
            )
            refusal = grpc.StatusCode.RESOURCE_EXHAUSTED, waiting
        else:
            run = partial(self._run, call, key, time.perf_counter())
            return grpc.unary_unary_rpc_method_handler(_on(self._lanes[lane], run))
        # As a stream, it is answered without waiting for a request that may never come.
        refuse = partial(self._refuse, call.name, *refusal)
        return grpc.stream_unary_rpc_method_handler(_on(self._lanes["refusals"], refuse))

    def _run(
        self, call: Any, key: Key, arrived: float, request: bytes, context: grpc.ServicerContext
    ) -> bytes:
        """It parses the request itself, as gRPC would report bad bytes as an internal error."""
        try:
            parsed = getattr(pb, call.input_type.name).FromString(request)
            reply = getattr(self._service, call.name)(parsed, Caller(key, context.is_active))
        except Exception as error:
            for kind, code in _CODES.items():
                if isinstance(error, kind):
                    self._refuse(call.name, code, str(error), None, context)
            _logger.exception("%s failed", call.name)
            details = "internal error; see the server's log."
            self._refuse(call.name, grpc.StatusCode.INTERNAL, details, None, context)
        serialised: bytes = reply.SerializeToString()
        if self._metrics:
            self._metrics.answered(call.name, reply, time.perf_counter() - arrived)
        return serialised

    def _refuse(
        self, name: str, code: grpc.StatusCode, details: str, _: Any, context: grpc.ServicerContext
    ) -> NoReturn:
        if self._metrics:
            self._metrics.failed(name, code.name)
        context.abort(code, details)

    def close(self) -> None:
        for lane in self._lanes.values():
            lane.shutdown()
