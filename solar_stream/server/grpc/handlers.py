"""gRPC's handlers: of our own calls, and of the standard health and reflection services.

Each takes its request as a stream, which is the same on the wire. With a unary handler, gRPC would
wait for the request where we could neither see it nor end it.
"""

from collections.abc import Callable, Iterator
from functools import partial
from operator import methodcaller
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2
from grpc_reflection.v1alpha import reflection, reflection_pb2

from solar_stream import limits
from solar_stream.server import wire
from solar_stream.server.dispatch import Dispatcher, RefusedError
from solar_stream.server.grpc.arrivals import Arrivals
from solar_stream.server.service import SERVICE, Caller, Service

_SERIALISE = methodcaller("SerializeToString")


class Handlers(grpc.GenericRpcHandler):
    """Finds the handler of each incoming call."""

    def __init__(
        self, service: Service, dispatcher: Dispatcher, healthy: Any, arrivals: Arrivals
    ) -> None:
        self._service, self._dispatcher, self._arrivals = service, dispatcher, arrivals
        self._calls = {f"/{SERVICE.full_name}/{call.name}": call for call in SERVICE.methods}
        self._standard = self._standard_handlers(healthy)

    def service(self, details: Any) -> Any:
        if (call := self._calls.get(details.method)) is None:
            return self._standard.get(details.method)
        return grpc.stream_unary_rpc_method_handler(partial(self._answer, call, details))

    def _answer(
        self, call: Any, details: Any, requests: Iterator[bytes], context: grpc.ServicerContext
    ) -> bytes:
        """It parses the request itself, as gRPC would report bad bytes as an internal error."""

        def work() -> Any:
            if key.is_public:
                limits.at_most("the request", len(request), limits.BROWSER_BYTES, "bytes")
            parsed = wire.parse(call.input_type, request)
            return getattr(self._service, call.name)(parsed, Caller(key, context.is_active))

        try:
            header = dict(details.invocation_metadata).get("authorization", "")
            key, request = self._dispatcher.admit(call.name, header), self._first(requests, context)
            return self._dispatcher.run(
                call.name, len(request), work, _SERIALISE, context.is_active
            )
        except RefusedError as refusal:
            context.abort(refusal.code, str(refusal))

    def _first(self, requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
        if (request := self._arrivals.next(requests, context)) is None:
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the call has no request.")
        return request

    def _standard_handlers(self, healthy: Any) -> dict[str, Any]:
        names = SERVICE.full_name, health.SERVICE_NAME, reflection.SERVICE_NAME
        describe: Callable[..., Any] = reflection.ReflectionServicer(names).ServerReflectionInfo

        def check(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            return healthy.Check(self._first(requests, context), context)

        def watch(requests: Iterator[Any], context: grpc.ServicerContext, send: Any) -> None:
            healthy.Watch(self._first(requests, context), context, send)

        def reflect(requests: Iterator[Any], context: grpc.ServicerContext) -> Any:
            return describe(iter(lambda: self._arrivals.next(requests, context), None), context)

        watch.experimental_non_blocking = True  # type: ignore[attr-defined]
        of_health = health_pb2.HealthCheckRequest.FromString, _SERIALISE
        of_reflection = reflection_pb2.ServerReflectionRequest.FromString, _SERIALISE
        unary: Any = grpc.stream_unary_rpc_method_handler
        stream: Any = grpc.stream_stream_rpc_method_handler
        return {
            f"/{health.SERVICE_NAME}/Check": unary(check, *of_health),
            f"/{health.SERVICE_NAME}/Watch": stream(watch, *of_health),
            f"/{reflection.SERVICE_NAME}/ServerReflectionInfo": stream(reflect, *of_reflection),
        }
