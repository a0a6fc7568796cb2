"""Runs an ASGI app on uvicorn, under the same certificate and rules of access as gRPC."""

import asyncio
import logging
import resource
import socket
import ssl
import threading
from contextlib import suppress
from typing import Any, ClassVar

import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.server import address
from solar_stream.server.access import Access

SILENCE_SECONDS = 15
_CONNECTIONS, _BACKLOG, _HEAD_BYTES = 4_096, 1_024, 2**16
_FILES = 4 * _CONNECTIONS


class _Protocol(HttpToolsProtocol):
    """Bounds the time and the size of a request's head, which uvicorn leaves to a proxy.

    When there are too many connections, a new one takes the place of the one that has gone longest
    without a whole request. So slow callers cannot keep others out.
    """

    most: ClassVar[int]
    _by_age: ClassVar[dict["_Protocol", None]]

    _deadline: asyncio.TimerHandle | None = None
    _head = 0

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._by_age[self] = None
        if len(self._by_age) > self.most:
            oldest = next(each for each in self._by_age if not each._is_working())
            del self._by_age[oldest]
            oldest.transport.abort()
        self._await_head()

    def _is_working(self) -> bool:
        return bool(self.cycle and not (self.cycle.more_body or self.cycle.response_complete))

    def on_message_complete(self) -> None:
        super().on_message_complete()
        if self in self._by_age:
            self._by_age[self] = self._by_age.pop(self)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._await_head()

    def _await_head(self) -> None:
        self._deadline = self._deadline or self.loop.call_later(
            SILENCE_SECONDS, self.transport.close
        )

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._head += len(data) if self._deadline else 0
        if self._head > _HEAD_BYTES:
            self.transport.close()

    def on_headers_complete(self) -> None:
        self._stop_waiting()
        super().on_headers_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_waiting()
        self._by_age.pop(self, None)
        super().connection_lost(exc)

    def _stop_waiting(self) -> None:
        if self._deadline:
            self._deadline.cancel()
        self._deadline, self._head = None, 0


class WebServer:
    """An HTTP or HTTPS server on a thread of its own. It listens from when it is made until it is
    closed. With `share_port`, other processes may listen on the same port."""

    def __init__(self, app: ASGIApp, listen: str, access: Access, share_port: bool = False) -> None:
        access.check(listen)
        host, port = address.split(listen)
        family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        try:
            place = host.strip("[]"), port
            bound = socket.create_server(
                place, family=family, backlog=_BACKLOG, reuse_port=share_port
            )
        except OSError:
            raise address.unusable(listen) from None
        self.url = access.url(f"{host}:{bound.getsockname()[1]}")
        # A stranger's bad request is no reason to warn. Calls are counted in the metrics.
        logging.getLogger("uvicorn.error").setLevel(logging.ERROR)
        config = uvicorn.Config(
            app,
            http=type("_Own", (_Protocol,), {"_by_age": {}, "most": _most_connections()}),
            ws="none",
            lifespan="off",
            log_config=None,
            access_log=False,
            server_header=False,
            backlog=_BACKLOG,
            timeout_keep_alive=SILENCE_SECONDS,
            timeout_graceful_shutdown=limits.DRAIN_SECONDS,
            ssl_context_factory=(lambda *_: _renewing(access)) if access.certificate else None,
        )
        config.load()
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(None, self._server.run, "http", [[bound]], daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Refuse new connections, and let the requests under way finish."""
        self._server.should_exit = True
        self._thread.join()


def _most_connections() -> int:
    """Raise the limit on open files as far as is needed and allowed, and take up to half of it."""
    soft, hard = (_FILES if n < 0 else n for n in resource.getrlimit(resource.RLIMIT_NOFILE))
    if soft < (wanted := min(hard, _FILES)):
        _, unchanged = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, unchanged))
            soft = wanted
    return min(_CONNECTIONS, soft // 2)


def _renewing(access: Access) -> ssl.SSLContext:
    """Return a TLS context that gives each connection the certificate as its files are then."""
    current = first = access.tls()
    assert first

    def renew(connection: Any, *_: object) -> None:
        nonlocal current
        with suppress(InputError):  # A certificate that is half renewed.
            current = access.tls()
        connection.context = current

    first.sni_callback = renew
    return first
