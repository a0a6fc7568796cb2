"""Typed clients of the gRPC service: one that waits for each reply, and one for asyncio."""

import inspect
import json
import os
import re
from collections.abc import Callable, Coroutine, Sequence
from functools import wraps
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import grpc

from solar_stream import errors
from solar_stream.errors import InputError, NotFoundError, UnavailableError
from solar_stream.server import address
from solar_stream.server import client_calls as calls
from solar_stream.server.client_calls import Call
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from solar_stream.util.lifetime import Closeable, Guard

__all__ = ["AsyncClient", "Client"]

_T = TypeVar("_T")
_P = ParamSpec("_P")

_AS_RAISED = {
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.FAILED_PRECONDITION: errors.StoreError,
    grpc.StatusCode.ABORTED: errors.ConflictError,
}


def _retried(methods: Sequence[str], *codes: str) -> dict[str, object]:
    """Have gRPC try some calls five times, with jitter, over about three seconds."""
    policy = {
        "maxAttempts": 5,
        "initialBackoff": "0.2s",
        "maxBackoff": "2s",
        "backoffMultiplier": 2,
    }
    return {
        "name": [{"service": "solar_stream.v1.SolarStream", "method": each} for each in methods],
        "retryPolicy": policy | {"retryableStatusCodes": codes},
    }


_READS = "Search BatchSearch Browse Suggest GetProduct ListSynonyms ListRules GetInsights GetStatus"
# A server that is stopping cancels the calls that have arrived but not begun.
_GONE = "UNAVAILABLE", "CANCELLED"
# An overloaded server has not begun the call. One that went away may have, so no write is repeated.
_RETRIES = [
    _retried(_READS.split(), "RESOURCE_EXHAUSTED", *_GONE),
    _retried([""], "RESOURCE_EXHAUSTED"),  # Every other method.
]
_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.enable_http_proxy", 0),
    ("grpc.service_config", json.dumps({"methodConfig": _RETRIES})),
    ("grpc.initial_reconnect_backoff_ms", 200),
    ("grpc.max_reconnect_backoff_ms", 2_000),  # By default it grows to two minutes.
]


class _Connection:
    _grpc: Any = grpc

    def __init__(
        self,
        server: str = address.DEFAULT,
        *,
        key: str | None = None,
        tls: bool = False,
        ca: str | os.PathLike[str] | None = None,
        timeout: float = 30.0,
    ) -> None:
        """Connect to HOST:PORT on first use.

        With `tls` the client trusts the system's certificate authorities, and with `ca` only those
        in that file. `timeout` is each call's deadline, in seconds.
        """
        self._timeout = timeout
        address.split(server)
        if key and not re.fullmatch(r"[!-~]+", key := key.strip()):
            raise InputError("the API key holds characters that no key has.")
        self._server, self._metadata = server, [("authorization", f"Bearer {key}")] if key else []
        if tls or ca:
            credentials = grpc.ssl_channel_credentials(Path(ca).read_bytes() if ca else None)
            self._channel = self._grpc.secure_channel(server, credentials, _OPTIONS)
        else:
            self._channel = self._grpc.insecure_channel(server, _OPTIONS)
        self._stub = SolarStreamStub(self._channel)
        self._guard = Guard(f"the client of {server}", self._release)

    def _release(self) -> None:
        self._channel.close()

    def _send(self, call: Call[_T]) -> Any:
        method = getattr(self._stub, call.name)
        return method(call.request, timeout=self._timeout, metadata=self._metadata)

    def _failed(self, call: Call[_T], error: grpc.RpcError) -> _T:
        code, details = error.code(), error.details()
        if code == grpc.StatusCode.NOT_FOUND and call.if_not_found:
            return call.if_not_found()
        if code in _AS_RAISED:
            raise _AS_RAISED[code](details) from None
        if code.name in (*_GONE, "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED"):
            raise UnavailableError(
                f"the server at {self._server} is unavailable: {details}"
            ) from None
        said = f"the server at {self._server} answered {code.name}: {details}"
        raise errors.SolarStreamError(said) from None


def _like(make: Callable[..., object], method: _T) -> _T:
    """Give a method the name, the text and the parameters of the function that makes its call."""
    own = inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    wrapped: Any = wraps(make)(method)  # type: ignore[arg-type]
    wrapped.__signature__ = inspect.Signature([own, *inspect.signature(make).parameters.values()])
    return method


def _waiting(make: Callable[_P, Call[_T]]) -> Callable[Concatenate[_Connection, _P], _T]:
    def method(self: _Connection, /, *arguments: _P.args, **named: _P.kwargs) -> _T:
        with self._guard:
            call = make(*arguments, **named)
            try:
                return call.read(self._send(call))
            except grpc.RpcError as error:
                return self._failed(call, error)

    return _like(make, method)


def _awaited(
    make: Callable[_P, Call[_T]],
) -> Callable[Concatenate[_Connection, _P], Coroutine[Any, Any, _T]]:
    async def method(self: _Connection, /, *arguments: _P.args, **named: _P.kwargs) -> _T:
        with self._guard:
            call = make(*arguments, **named)
            try:
                return call.read(await self._send(call))
            except grpc.RpcError as error:
                return self._failed(call, error)

    return _like(make, method)


class Client(_Connection, Closeable):
    """A connection to a server. Its methods are those of `Store`, and raise the same errors.

    Each method is one call, which takes up to 10,000 items. Threads may share a client.

    >>> with Client(server_address) as client:
    ...     client.search("kettle").hits[0].title
    'Steel kettle'
    """

    search = _waiting(calls.search)
    search_batch = _waiting(calls.search_batch)
    browse = _waiting(calls.browse)
    related = _waiting(calls.related)
    suggest = _waiting(calls.suggest)
    insights = _waiting(calls.insights)
    add_products = _waiting(calls.add_products)
    update_products = _waiting(calls.update_products)
    remove_products = _waiting(calls.remove_products)
    get_product = _waiting(calls.get_product)
    synonyms = _waiting(calls.synonyms)
    add_synonyms = _waiting(calls.add_synonyms)
    remove_synonyms = _waiting(calls.remove_synonyms)
    rules = _waiting(calls.rules)
    add_rules = _waiting(calls.add_rules)
    remove_rules = _waiting(calls.remove_rules)
    add_events = _waiting(calls.add_events)
    rollback = _waiting(calls.rollback)
    forget = _waiting(calls.forget)
    status = _waiting(calls.status)

    def close(self) -> None:
        """Disconnect. Calls that are under way finish, and later ones raise `StoreError`."""
        self._guard.close()


class AsyncClient(_Connection):
    """The same for asyncio. Make it within the event loop that will use it.

    >>> import asyncio
    >>> async def first(query):
    ...     async with AsyncClient(server_address) as client:
    ...         return (await client.search(query)).hits[0].title
    >>> asyncio.run(first("kettle"))
    'Steel kettle'
    """

    _grpc = grpc.aio

    search = _awaited(calls.search)
    search_batch = _awaited(calls.search_batch)
    browse = _awaited(calls.browse)
    related = _awaited(calls.related)
    suggest = _awaited(calls.suggest)
    insights = _awaited(calls.insights)
    add_products = _awaited(calls.add_products)
    update_products = _awaited(calls.update_products)
    remove_products = _awaited(calls.remove_products)
    get_product = _awaited(calls.get_product)
    synonyms = _awaited(calls.synonyms)
    add_synonyms = _awaited(calls.add_synonyms)
    remove_synonyms = _awaited(calls.remove_synonyms)
    rules = _awaited(calls.rules)
    add_rules = _awaited(calls.add_rules)
    remove_rules = _awaited(calls.remove_rules)
    add_events = _awaited(calls.add_events)
    rollback = _awaited(calls.rollback)
    forget = _awaited(calls.forget)
    status = _awaited(calls.status)

    def _release(self) -> None:
        """The channel is closed by `close`, which can wait for it."""

    async def close(self) -> None:
        """Disconnect. Calls that are under way finish, and later ones raise `StoreError`."""
        self._guard.close()
        await self._channel.close(self._timeout)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
