"""A client of the service, for `search --server` and the demo."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar, Unpack

import grpc

from solar_stream.errors import InputError, NotFoundError, SolarStreamError, UnavailableError
from solar_stream.records import Event, Product, Query, parse_id, parse_query
from solar_stream.search.request import Request, SearchOptions, SearchResult
from solar_stream.server import address, messages
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from solar_stream.status import Status

_T = TypeVar("_T")

_TIMEOUT_SECONDS = 30


class Client:
    """Its methods mirror `Store`'s."""

    def __init__(
        self, server: str, *, key: str | None = None, tls: bool = False, ca: Path | None = None
    ) -> None:
        """With `tls` it trusts the system's authorities, and with `ca` only those in that file."""
        address.split(server)
        if key and not re.fullmatch(r"[!-~]+", key := key.strip()):
            raise InputError("the API key holds characters that no key has.")
        self._server, self._metadata = server, [("authorization", f"Bearer {key}")] if key else []
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        if tls or ca:
            credentials = grpc.ssl_channel_credentials(ca.read_bytes() if ca else None)
            self._channel = grpc.secure_channel(server, credentials, options)
        else:
            self._channel = grpc.insecure_channel(server, options)
        self._stub = SolarStreamStub(self._channel)

    def search(self, query: Query, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        request = messages.write_search(Request(k, **options), query=parse_query(query))
        return messages.read_result(self._call(self._stub.Search, request))

    def related(self, id: str, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        request = messages.write_search(Request(k, **options), related_to=parse_id(id))
        return messages.read_result(self._call(self._stub.Search, request))

    def add_products(self, products: Iterable[Product]) -> int:
        request = pb.UpsertProductsRequest(products=map(messages.write_product, products))
        return self._call(self._stub.UpsertProducts, request).upserted

    def add_events(self, events: Iterable[Event]) -> int:
        request = pb.RecordEventsRequest(events=map(messages.write_event, events))
        return self._call(self._stub.RecordEvents, request).recorded

    def status(self) -> Status:
        return messages.read_status(self._call(self._stub.GetStatus, pb.GetStatusRequest()))

    def _call(self, method: Callable[..., _T], request: Any) -> _T:
        try:
            return method(request, timeout=_TIMEOUT_SECONDS, metadata=self._metadata)
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
        if code == grpc.StatusCode.NOT_FOUND:
            raise NotFoundError(details)
        if code == grpc.StatusCode.INVALID_ARGUMENT:
            raise InputError(details)
        if code.name in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED"):
            raise UnavailableError(f"the server at {self._server} is unavailable: {details}")
        raise SolarStreamError(f"the server at {self._server} answered {code.name}: {details}")

    def close(self) -> None:
        self._channel.close()
