"""The routes of the HTTP API."""

import json
from collections.abc import Callable, Collection, Sequence
from functools import partial

from grpc import StatusCode
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from solar_stream.server.dispatch import RefusedError
from solar_stream.server.http import calls, openapi
from solar_stream.server.http.gateway import HEADERS, Gateway, refused
from solar_stream.server.http.instantsearch import events, queries
from solar_stream.server.readiness import Readiness
from solar_stream.server.service import SERVICE, Service
from solar_stream.store import Store


def api(
    store: Store, gateway: Gateway, origins: Collection[str], more: Sequence[Route] = ()
) -> Starlette:
    """`more` routes are served too, such as the console's."""
    service, readiness = Service(store), Readiness(store)

    async def call(request: Request) -> Response:
        if (name := request.path_params["name"]) not in SERVICE.methods_by_name:
            return _no_such_route()
        return await gateway.answer(name, request, partial(calls.run, service, name), calls.written)

    async def search(request: Request) -> Response:
        work = partial(queries.answer, store, request.path_params)
        return await gateway.answer("InstantSearch", request, work)

    async def record(request: Request) -> Response:
        return await gateway.answer("RecordEvents", request, partial(events.record, store))

    def ready(request: Request) -> Response:
        if readiness.check():
            return Response('{"status": "ready"}\n', 200, HEADERS, "application/json")
        return refused(RefusedError(StatusCode.UNAVAILABLE, "the index is behind the catalog."))

    routes = [
        Route("/1/indexes/*/queries", search, methods=["POST"]),
        Route("/v1/{name}", call, methods=["POST"]),
        Route("/1/events", record, methods=["POST"]),
        Route("/1/indexes/{index}/query", search, methods=["POST"]),
        Route("/1/indexes/{index}/facets/{facet}/query", search, methods=["POST"]),
        Route("/health/live", _fixed('{"status": "live"}\n', "application/json")),
        Route("/health/ready", ready),
        Route("/openapi.json", _fixed(json.dumps(openapi.document()), "application/json")),
        *more,
    ]
    cors = Middleware(CORSMiddleware, [*origins], ["POST"], ["*"], max_age=86_400)
    wrong = dict.fromkeys((404, 405), _no_such_route)
    app = Starlette(routes=routes, middleware=[cors] if origins else [], exception_handlers=wrong)
    app.router.redirect_slashes = False
    return app


def _fixed(content: str, kind: str) -> Callable[[Request], object]:
    async def send(request: Request) -> Response:
        return Response(content, 200, HEADERS, kind)

    return send


def _no_such_route(*_: object) -> Response:
    listed = ", ".join(SERVICE.methods_by_name)
    cause = f"POST JSON to /v1/CALL, where CALL is one of {listed}. /openapi.json has every route."
    return refused(RefusedError(StatusCode.NOT_FOUND, cause))
