"""The gRPC calls as HTTP and JSON, and the console's page."""

import json
import re
from functools import partial
from http import HTTPStatus
from importlib.resources import files
from typing import Any

from google.protobuf import json_format
from grpc import StatusCode

from solar_stream import limits
from solar_stream.errors import InputError, shown
from solar_stream.search.matchers import MATCHERS
from solar_stream.server.dispatch import Dispatcher, RefusedError
from solar_stream.server.http.server import Handler
from solar_stream.server.service import SERVICE, Caller
from solar_stream.server.v1 import solar_stream_pb2 as pb

_PAGES = {
    "/": ("index.html", "text/html"),
    "/console.css": ("console.css", "text/css"),
    **{f"/{n}.js": (f"{n}.js", "text/javascript") for n in ("console", "charts", "dom")},
}
_LISTED = {name: [each.title, each.finds, each.optional] for name, each in MATCHERS.items()}
_MATCHERS = f"export default {json.dumps(_LISTED)};"  # The registry, for the console's script.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
# A key is not a cookie: a page must hold one to send it. So any site's page may call with a key.
_ANY_ORIGIN = {"Access-Control-Allow-Origin": "*"}
_PREFLIGHT = _ANY_ORIGIN | {
    "Access-Control-Allow-Methods": "POST",
    "Access-Control-Allow-Headers": "Authorization, Content-Type",
    "Access-Control-Max-Age": "86400",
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


class GatewayHandler(Handler):
    """Serves the console's files on GET, and each call as JSON on POST /v1/CALL.

    With `local_only`, it refuses calls whose Host header is not a loopback name. That is for a
    server that has nothing but loopback to keep strangers out.
    """

    def __init__(self, dispatcher: Dispatcher, local_only: bool, *connection: Any) -> None:
        self._dispatcher, self._local_only = dispatcher, local_only
        super().__init__(*connection)

    def do_GET(self) -> None:
        if (path := self.path.partition("?")[0]) == "/matchers.js":
            self.reply(HTTPStatus.OK, "text/javascript", _MATCHERS.encode(), _HEADERS)
        elif path in _PAGES:
            file, kind = _PAGES[path]
            content = files("solar_stream.server").joinpath("console", file).read_bytes()
            self.reply(HTTPStatus.OK, f"{kind}; charset=utf-8", content, _HEADERS)
        else:
            self._refuse(_no_such_route())

    def do_OPTIONS(self) -> None:
        """Answer a browser that asks whether another site's page may make this call (CORS)."""
        if self._is_for_browsers():
            self.reply(HTTPStatus.OK, "text/plain", b"", _PREFLIGHT)
        else:
            cause = "other sites' pages need a server with --keys, and a browser key's calls."
            self._refuse(RefusedError(StatusCode.PERMISSION_DENIED, cause))

    def do_POST(self) -> None:
        try:
            folder, _, name = self.path.rpartition("/")
            if folder != "/v1" or name not in SERVICE.methods_by_name:
                raise _no_such_route()
            self._check_origin()
            key = self._dispatcher.admit(name, self.headers.get("Authorization", ""))
            body = self._body(limits.BROWSER_BYTES if key.is_public else limits.REQUEST_BYTES)
            parse = partial(_parse, SERVICE.methods_by_name[name].input_type.name, body)
            reply = self._dispatcher.answer(name, parse, Caller(key, lambda: True))
        except RefusedError as refusal:
            self._refuse(refusal)
        else:
            values = json_format.MessageToDict(
                reply, preserving_proto_field_name=True, always_print_fields_with_no_presence=True
            )
            self._send(HTTPStatus.OK, values)

    def _is_for_browsers(self) -> bool:
        return self._dispatcher.is_for_browsers(self.path.removeprefix("/v1/"))

    def _check_origin(self) -> None:
        """Refuse calls that another site's page makes through the operator's browser.

        Any page can send a request to loopback, under its own origin or under a name that it has
        pointed there (DNS rebinding).
        """
        host, origin = self.headers.get("Host", ""), self.headers.get("Origin")
        if self._local_only and not _LOCAL.fullmatch(host):
            cause = f"without --keys it answers only as localhost, not as {shown(host)}."
            raise RefusedError(StatusCode.PERMISSION_DENIED, cause)
        foreign = origin is not None and origin.partition("://")[2] != host
        if foreign and "Authorization" not in self.headers:
            cause = f"a page from {shown(origin)} may not call this server."
            raise RefusedError(StatusCode.PERMISSION_DENIED, cause)

    def _body(self, limit: int) -> bytes:
        length = self.headers.get("Content-Length", "0")
        if "Transfer-Encoding" in self.headers or not re.fullmatch(r"[0-9]{1,18}", length):
            raise RefusedError(StatusCode.INVALID_ARGUMENT, "send a Content-Length.")
        if int(length) > limit:
            cause = f"the request has {int(length):,} bytes; the limit is {limit:,}."
            raise RefusedError(StatusCode.INVALID_ARGUMENT, cause)
        if len(body := self.rfile.read(int(length))) < int(length):
            raise RefusedError(StatusCode.INVALID_ARGUMENT, "the request was cut short.")
        return body

    def _refuse(self, refusal: RefusedError) -> None:
        status = _STATUSES.get(refusal.code, HTTPStatus.INTERNAL_SERVER_ERROR)
        self._send(status, {"code": refusal.code.name, "message": str(refusal)})

    def _send(self, status: HTTPStatus, values: object) -> None:
        headers = _HEADERS | _ANY_ORIGIN if self._is_for_browsers() else _HEADERS
        self.reply(status, "application/json", f"{json.dumps(values)}\n".encode(), headers)


def _no_such_route() -> RefusedError:
    calls = ", ".join(SERVICE.methods_by_name)
    return RefusedError(
        StatusCode.NOT_FOUND, f"POST JSON to /v1/CALL, where CALL is one of {calls}."
    )


def _parse(kind: str, body: bytes) -> Any:
    try:
        if not isinstance(values := json.loads(body.strip() or b"{}"), dict):
            raise ValueError("it must be a JSON object")
        message = json_format.ParseDict(values, getattr(pb, kind)())
    except (json_format.Error, ValueError, TypeError, OverflowError, RecursionError) as error:
        cause = " ".join(str(error).split())[:400].encode(errors="replace").decode()
        raise InputError(f"the request is no {kind}: {cause}") from None
    if isinstance(message, pb.RecordEventsRequest):
        # JSON can tell an empty list from none. Some encoders write every empty list, though, so
        # beside products it says nothing about the page.
        for given, event in zip(values.get("events") or (), message.events, strict=True):
            if isinstance(given, dict) and given.get("shown") == [] and not event.products:
                event.empty_page = True
    return message
