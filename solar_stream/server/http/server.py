"""An HTTP server, under the same certificate and rules of access as gRPC."""

import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.server import address
from solar_stream.server.access import Access

_SILENCE_SECONDS = 5
_CONNECTIONS = 512


class Handler(BaseHTTPRequestHandler):
    """The base of the request handlers. It tells its server which requests are under way, so that
    closing can wait for them."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "WebServer"

    def parse_request(self) -> bool:
        self.server.answering.add(self)
        return super().parse_request()

    def handle_one_request(self) -> None:
        try:
            super().handle_one_request()
        finally:
            self.server.answering.discard(self)

    def reply(self, status: HTTPStatus, kind: str, body: bytes, headers: Mapping[str, str]) -> None:
        """Send a whole response of content type `kind`. Any status but OK closes the connection."""
        self.send_response(status)
        always = {"Content-Type": kind, "Content-Length": str(len(body))}
        # After a refusal, the rest of the request may be unread.
        closing = {} if status == HTTPStatus.OK else {"Connection": "close"}
        for name, value in {**always, **closing, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def version_string(self) -> str:
        return "solar-stream"

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing. Requests are counted in the metrics, and their text belongs to users."""


class WebServer(ThreadingTCPServer):
    """An HTTP or HTTPS server with a thread for each connection. It listens from when it is made
    until it is closed."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, handler: Callable[..., Handler], listen: str, access: Access) -> None:
        access.check(listen)
        self._access, self._tls = access, access.tls()
        self._room = threading.Semaphore(_CONNECTIONS)
        self.answering: set[Handler] = set()
        host, port = address.split(listen)
        self.address_family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        try:
            super().__init__((host.strip("[]"), port), handler)
        except OSError:
            raise address.unusable(listen) from None
        self.url = f"http{'s' if self._tls else ''}://{host}:{self.server_address[1]}/"
        threading.Thread(target=self.serve_forever, args=[0.2], name="http", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """Drop the connection if too many are open already."""
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        """Serve one connection, with the certificate as its files are now."""
        try:
            request.settimeout(_SILENCE_SECONDS)
            with suppress(InputError):  # A certificate that is half renewed.
                self._tls = self._access.tls()
            with (
                suppress(OSError),
                self._tls.wrap_socket(request, server_side=True)
                if self._tls
                else request as opened,
            ):
                super().finish_request(opened, client_address)
        finally:
            self._room.release()

    def close(self) -> None:
        """Refuse new connections, and let the requests under way finish."""
        self.shutdown()
        self.server_close()
        deadline = time.monotonic() + limits.DRAIN_SECONDS
        while self.answering and time.monotonic() < deadline:
            time.sleep(0.02)
