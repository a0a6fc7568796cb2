"""A typed client of the gRPC service."""

import os
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar, Unpack

import grpc

from solar_stream import errors
from solar_stream.analysis.synonyms import parse_rules
from solar_stream.errors import InputError, NotFoundError, UnavailableError, numbered
from solar_stream.operations.rollback import Scope, Time
from solar_stream.operations.status import Status
from solar_stream.records import Event, Product, Query, parse_id, parse_query, parse_users
from solar_stream.search.request import Request, SearchOptions, SearchResult
from solar_stream.server import address, messages
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamStub
from solar_stream.util.lifetime import Closeable, Guard, guarded

__all__ = ["Client"]

_T = TypeVar("_T")

_AS_RAISED = {
    grpc.StatusCode.NOT_FOUND: NotFoundError,
    grpc.StatusCode.INVALID_ARGUMENT: InputError,
    grpc.StatusCode.FAILED_PRECONDITION: errors.StoreError,
    grpc.StatusCode.ABORTED: errors.ConflictError,
}


@guarded
class Client(Closeable):
    """A connection to a server. Its methods are those of `Store`, and raise the same errors.

    Each method is one call, which takes up to 10,000 items. Threads may share a client.

    >>> with Client(server_address) as client:
    ...     client.search("kettle").hits[0].title
    'Steel kettle'
    """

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
        options = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
        if tls or ca:
            credentials = grpc.ssl_channel_credentials(Path(ca).read_bytes() if ca else None)
            self._channel = grpc.secure_channel(server, credentials, options)
        else:
            self._channel = grpc.insecure_channel(server, options)
        self._stub = SolarStreamStub(self._channel)
        self._guard = Guard(f"the client of {server}", self._channel.close)

    def search(self, query: Query, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """Return the k best products for a text or a vector. `SearchOptions` lists the options."""
        request = messages.write_search(Request(k, **options), query=parse_query(query))
        return messages.read_result(self._call(self._stub.Search, request))

    def search_batch(
        self, queries: Iterable[Query], k: int = 10, **options: Unpack[SearchOptions]
    ) -> list[SearchResult]:
        """Return what `search` would give for each query, in order."""
        checked, parsed = Request(k, **options), numbered("query", queries, parse_query)
        requests = [messages.write_search(checked, query) for query in parsed]
        reply = self._call(self._stub.BatchSearch, pb.BatchSearchRequest(requests=requests))
        return list(map(messages.read_result, reply.responses))

    def related(self, id: str, k: int = 10, **options: Unpack[SearchOptions]) -> SearchResult:
        """Return the k products most related to one, other than itself and its variants."""
        request = messages.write_search(Request(k, **options), related_to=parse_id(id))
        return messages.read_result(self._call(self._stub.Search, request))

    def add_products(self, products: Iterable[Product | Mapping[str, Any]]) -> int:
        """Add products, or replace them whole, and return how many were given."""
        request = pb.UpsertProductsRequest(products=_products(products))
        return self._call(self._stub.UpsertProducts, request).upserted

    def update_products(self, changes: Iterable[Product | Mapping[str, Any]]) -> int:
        """Change only the named fields of products. Unlike a `Store`, it cannot clear a title."""
        request = pb.UpdateProductsRequest(products=_products(changes))
        return self._call(self._stub.UpdateProducts, request).updated

    def remove_products(self, ids: Iterable[str]) -> int:
        """Remove products, and return how many of the ids were in the catalog."""
        request = pb.RemoveProductsRequest(ids=list(numbered("id", ids, parse_id)))
        return self._call(self._stub.RemoveProducts, request).removed

    def get_product(self, id: str) -> Product | None:
        """Return the product with this id, or None if there is none."""
        try:
            found = self._call(self._stub.GetProduct, pb.GetProductRequest(id=parse_id(id)))
        except NotFoundError:
            return None
        return messages.read_product(found)

    def synonyms(self) -> list[str]:
        """Return the rules of synonyms, as lines of Solr's format."""
        return list(self._call(self._stub.ListSynonyms, pb.ListSynonymsRequest()).rules)

    def add_synonyms(self, rules: str | Iterable[str]) -> int:
        """Add one rule or several, and return how many were new."""
        request = pb.AddSynonymsRequest(rules=map(str, parse_rules(rules)))
        return self._call(self._stub.AddSynonyms, request).added

    def remove_synonyms(self, rules: str | Iterable[str]) -> int:
        """Remove whole rules, and return how many. An unknown one raises `NotFoundError`."""
        request = pb.RemoveSynonymsRequest(rules=map(str, parse_rules(rules)))
        return self._call(self._stub.RemoveSynonyms, request).removed

    def add_events(self, events: Iterable[Event | Mapping[str, Any]]) -> int:
        """Append events to the log for the workers to learn, and return how many."""
        written = [messages.write_event(each) for each in numbered("event", events, Event.of)]
        return self._call(self._stub.RecordEvents, pb.RecordEventsRequest(events=written)).recorded

    def rollback(
        self,
        *,
        since: Time | None = None,
        until: Time | None = None,
        user: str | None = None,
        query: str | None = None,
        product: str | None = None,
        dry_run: bool = False,
    ) -> int:
        """Undo the events that match all that is given, for good, and return how many."""
        request = messages.write_rollback(Scope.of(since, until, user, query, product), dry_run)
        return self._call(self._stub.Rollback, request).undone

    def forget(self, users: str | Iterable[str]) -> int:
        """Erase one user or several, and return how many were named."""
        request = pb.ForgetUsersRequest(users=parse_users(users))
        return self._call(self._stub.ForgetUsers, request).forgotten

    def status(self) -> Status:
        """Report how far the server's index and the models have got."""
        return messages.read_status(self._call(self._stub.GetStatus, pb.GetStatusRequest()))

    def _call(self, method: Callable[..., _T], request: Any) -> _T:
        try:
            return method(request, timeout=self._timeout, metadata=self._metadata)
        except grpc.RpcError as error:
            code, details = error.code(), error.details()
        if code in _AS_RAISED:
            raise _AS_RAISED[code](details)
        if code.name in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED"):
            raise UnavailableError(f"the server at {self._server} is unavailable: {details}")
        raise errors.SolarStreamError(
            f"the server at {self._server} answered {code.name}: {details}"
        )

    def close(self) -> None:
        """Disconnect. Calls that are under way finish, and later ones raise `StoreError`."""
        self._guard.close()


def _products(given: Iterable[Product | Mapping[str, Any]]) -> list[pb.Product]:
    return [messages.write_product(each) for each in numbered("product", given, Product.of)]
