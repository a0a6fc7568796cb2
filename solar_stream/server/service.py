"""The gRPC calls, each a thin layer over the Python API."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import wraps
from typing import Any, TypeVar

import grpc

from solar_stream import limits
from solar_stream.errors import InputError, StoreError, UnavailableError, numbered, shown
from solar_stream.server import messages
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.server.v1.solar_stream_pb2_grpc import SolarStreamServicer
from solar_stream.store import Store

_logger = logging.getLogger(__name__)

_In = TypeVar("_In")
_Out = TypeVar("_Out")


class _NotFoundError(Exception):
    pass


_CODES = {
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    _NotFoundError: grpc.StatusCode.NOT_FOUND,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    StoreError: grpc.StatusCode.FAILED_PRECONDITION,
}


def _call(method: Callable[["Service", _In], _Out]) -> Callable[["Service", _In, Any], _Out]:
    """Give each of our errors its status code, and keep any other's details in the server's log."""

    @wraps(method)
    def handle(service: "Service", request: _In, context: grpc.ServicerContext) -> _Out:
        try:
            return method(service, request)
        except Exception as error:
            for kind, code in _CODES.items():
                if isinstance(error, kind):
                    context.abort(code, str(error))
            _logger.exception("%s failed", method.__name__)
            context.abort(grpc.StatusCode.INTERNAL, "internal error; see the server's log.")

    return handle


def _each(noun: str, items: Sequence[_In], convert: Callable[[_In], _Out]) -> Iterator[_Out]:
    limits.at_most("the request", len(items), limits.BATCH, "items")
    return numbered(noun, items, convert)


class Service(SolarStreamServicer):
    def __init__(self, store: Store) -> None:
        self._store = store

    def _search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        query, options = messages.read_query(request), messages.read_options(request)
        return messages.write_result(self._store.search(query, request.k or 10, **options))

    @_call
    def Search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        return self._search(request)

    @_call
    def BatchSearch(self, request: pb.BatchSearchRequest) -> pb.BatchSearchResponse:
        return pb.BatchSearchResponse(
            responses=list(_each("request", request.requests, self._search))
        )

    @_call
    def UpsertProducts(self, request: pb.UpsertProductsRequest) -> pb.UpsertProductsResponse:
        products = list(_each("product", request.products, messages.read_product))
        return pb.UpsertProductsResponse(upserted=self._store.add_products(products))

    @_call
    def RemoveProducts(self, request: pb.RemoveProductsRequest) -> pb.RemoveProductsResponse:
        ids = list(_each("id", request.ids, str))
        return pb.RemoveProductsResponse(removed=self._store.remove_products(ids))

    @_call
    def GetProduct(self, request: pb.GetProductRequest) -> pb.Product:
        if (product := self._store.get_product(request.id)) is None:
            raise _NotFoundError(f"there is no product {shown(request.id)}.")
        return messages.write_product(product)

    @_call
    def RecordEvents(self, request: pb.RecordEventsRequest) -> pb.RecordEventsResponse:
        events = list(_each("event", request.events, messages.read_event))
        return pb.RecordEventsResponse(recorded=self._store.add_events(events))

    @_call
    def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return messages.write_status(self._store.status())
