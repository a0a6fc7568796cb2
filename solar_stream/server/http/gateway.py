"""Takes a call over HTTP: checks where it comes from and its key, reads it, and has it answered."""

import asyncio
import json
import re
from collections.abc import Callable, Collection
from http import HTTPStatus
from typing import Any

import orjson
from grpc import StatusCode
from starlette.requests import Request
from starlette.responses import Response

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.server.dispatch import Dispatcher, RefusedError, is_for_browsers
from solar_stream.server.http.bodies import Bodies
from solar_stream.server.service import Caller

HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_STATUSES = {
    StatusCode.INVALID_ARGUMENT: HTTPStatus.BAD_REQUEST,
    StatusCode.FAILED_PRECONDITION: HTTPStatus.BAD_REQUEST,
    StatusCode.UNAUTHENTICATED: HTTPStatus.UNAUTHORIZED,
    StatusCode.PERMISSION_DENIED: HTTPStatus.FORBIDDEN,
    StatusCode.NOT_FOUND: HTTPStatus.NOT_FOUND,
    StatusCode.ABORTED: HTTPStatus.CONFLICT,
    StatusCode.RESOURCE_EXHAUSTED: HTTPStatus.TOO_MANY_REQUESTS,
    StatusCode.UNAVAILABLE: HTTPStatus.SERVICE_UNAVAILABLE,
}
_LOCAL = re.compile(r"(localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?", re.IGNORECASE)
_ALGOLIA_KEY = "x-algolia-api-key"


class Gateway:
    """With `local_only`, it refuses calls whose Host header is not a loopback name. That is for a
    server that has nothing but loopback to keep strangers out. Pages from `origins` may make the
    calls that a browser key can."""

    def __init__(self, dispatcher: Dispatcher, local_only: bool, origins: Collection[str]) -> None:
        self._dispatcher, self._local_only, self._origins = dispatcher, local_only, origins
        self._bodies = Bodies()

    async def answer(
        self,
        name: str,
        request: Request,
        work: Callable[[bytes, Caller], Any],
        written: Callable[[Any], object] = lambda reply: reply,
    ) -> Response:
        """Run `work` on the request's body, with the rights and the threads of the call `name`."""
        try:
            self._check_origin(name, request)
            key = self._dispatcher.admit(name, _authorization(request))
            limit = limits.BROWSER_BYTES if key.is_public else limits.REQUEST_BYTES
            body = await self._bodies.read(request, limit)
            caller = Caller(key, lambda: True, request.client.host if request.client else "")
            running = self._dispatcher.submit(
                name, len(body), lambda: work(body, caller), _dumper(written)
            )
            return Response(await asyncio.wrap_future(running), 200, HEADERS, "application/json")
        except RefusedError as refusal:
            return refused(refusal)

    def _check_origin(self, name: str, request: Request) -> None:
        """Refuse calls that another site's page makes through the operator's browser.

        Any page can send a request to loopback, under its own origin or under a name that it has
        pointed there (DNS rebinding).
        """
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        if self._local_only and not _LOCAL.fullmatch(host):
            cause = f"without --keys it answers only as localhost, not as {shown(host)}."
            raise RefusedError(StatusCode.PERMISSION_DENIED, cause)
        if origin is None or origin.partition("://")[2] == host:
            return
        if origin not in self._origins and "*" not in self._origins:
            cause = f"a page from {shown(origin)} may not call this server. See --allow-origin."
            raise RefusedError(StatusCode.PERMISSION_DENIED, cause)
        if not is_for_browsers(name):
            cause = f"a page from another site may not call {name}."
            raise RefusedError(StatusCode.PERMISSION_DENIED, cause)


def _dumper(written: Callable[[Any], object]) -> Callable[[Any], bytes]:
    return lambda reply: orjson.dumps(written(reply), option=orjson.OPT_APPEND_NEWLINE)


def _authorization(request: Request) -> str:
    """Algolia's clients send the key under a name of their own, in a header or in the URL."""
    if given := request.headers.get("Authorization"):
        return given
    in_url = (value for name, value in request.query_params.items() if name.lower() == _ALGOLIA_KEY)
    return f"Bearer {request.headers.get(_ALGOLIA_KEY) or next(in_url, '')}"


def refused(refusal: RefusedError) -> Response:
    """The rest of the request may be unread, so the connection is closed."""
    status = _STATUSES.get(refusal.code, HTTPStatus.INTERNAL_SERVER_ERROR)
    said = json.dumps({"code": refusal.code.name, "message": str(refusal), "status": status})
    return Response(f"{said}\n", status, HEADERS | {"Connection": "close"}, "application/json")


def json_object(body: bytes, what: str) -> dict[str, Any]:
    """Parse a request's body. `what` names what it should be."""
    nodes = body.count(b"[") + body.count(b"{")
    limits.at_most("the request", nodes, limits.REQUEST_NODES, "objects and lists")
    try:
        if isinstance(values := json.loads(body.strip() or b"{}"), dict):
            return values
        raise ValueError("it must be a JSON object")
    except (ValueError, RecursionError) as error:
        raise not_a(what, error) from None


def not_a(what: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:400].encode(errors="replace").decode()
    return InputError(f"the request is no {what}: {cause}")
