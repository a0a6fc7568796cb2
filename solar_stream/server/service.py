"""The gRPC calls, each a thin layer over the Python API."""

import logging
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import grpc
from google.protobuf.message import DecodeError, Message

from solar_stream import limits
from solar_stream.errors import (
    InputError,
    NotFoundError,
    StoreError,
    UnavailableError,
    numbered,
    shown,
)
from solar_stream.server import messages
from solar_stream.server.v1 import solar_stream_pb2 as pb
from solar_stream.store import Store

_logger = logging.getLogger(__name__)

SERVICE = pb.DESCRIPTOR.services_by_name["SolarStream"]

_In = TypeVar("_In")
_Out = TypeVar("_Out")


_CODES = {
    NotFoundError: grpc.StatusCode.NOT_FOUND,
    InputError: grpc.StatusCode.INVALID_ARGUMENT,
    DecodeError: grpc.StatusCode.INVALID_ARGUMENT,
    UnavailableError: grpc.StatusCode.UNAVAILABLE,
    StoreError: grpc.StatusCode.FAILED_PRECONDITION,
}


def handler(store: Store) -> grpc.GenericRpcHandler:
    """Routes each call in the .proto file to the method of the same name below."""
    service = _Service(store)
    calls = {
        call.name: _guarded(getattr(service, call.name), getattr(pb, call.input_type.name))
        for call in SERVICE.methods
    }
    return grpc.method_handlers_generic_handler(SERVICE.full_name, calls)


def _guarded(method: Callable[[Any], Message], request_type: type[Message]) -> Any:
    """Give each of our errors its status code, and keep any other's details in the server's log.

    It parses the request itself, because gRPC would report bad bytes as an internal error.
    """

    def handle(request: bytes, context: grpc.ServicerContext) -> bytes:
        try:
            return method(request_type.FromString(request)).SerializeToString()
        except Exception as error:
            for kind, code in _CODES.items():
                if isinstance(error, kind):
                    context.abort(code, str(error))
            _logger.exception("%s failed", method.__name__)
            context.abort(grpc.StatusCode.INTERNAL, "internal error; see the server's log.")

    return grpc.unary_unary_rpc_method_handler(handle)


def _each(noun: str, items: Sequence[_In], convert: Callable[[_In], _Out]) -> Iterator[_Out]:
    limits.at_most("the request", len(items), limits.BATCH, "items")
    return numbered(noun, items, convert)


class _Service:
    def __init__(self, store: Store) -> None:
        self._store = store

    def Search(self, request: pb.SearchRequest) -> pb.SearchResponse:
        k, options = request.k or 10, messages.read_options(request)
        if request.HasField("related_to"):
            return messages.write_result(self._store.related(request.related_to, k, **options))
        return messages.write_result(self._store.search(messages.read_query(request), k, **options))

    def BatchSearch(self, request: pb.BatchSearchRequest) -> pb.BatchSearchResponse:
        return pb.BatchSearchResponse(
            responses=list(_each("request", request.requests, self.Search))
        )

    def UpsertProducts(self, request: pb.UpsertProductsRequest) -> pb.UpsertProductsResponse:
        products = list(_each("product", request.products, messages.read_product))
        return pb.UpsertProductsResponse(upserted=self._store.add_products(products))

    def UpdateProducts(self, request: pb.UpdateProductsRequest) -> pb.UpdateProductsResponse:
        changes = list(_each("product", request.products, messages.read_product))
        return pb.UpdateProductsResponse(updated=self._store.update_products(changes))

    def RemoveProducts(self, request: pb.RemoveProductsRequest) -> pb.RemoveProductsResponse:
        ids = list(_each("id", request.ids, str))
        return pb.RemoveProductsResponse(removed=self._store.remove_products(ids))

    def GetProduct(self, request: pb.GetProductRequest) -> pb.Product:
        if (product := self._store.get_product(request.id)) is None:
            raise NotFoundError(f"there is no product {shown(request.id)}.")
        return messages.write_product(product)

    def RecordEvents(self, request: pb.RecordEventsRequest) -> pb.RecordEventsResponse:
        events = list(_each("event", request.events, messages.read_event))
        return pb.RecordEventsResponse(recorded=self._store.add_events(events))

    def GetStatus(self, request: pb.GetStatusRequest) -> pb.GetStatusResponse:
        return messages.write_status(self._store.status())
