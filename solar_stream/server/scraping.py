"""Serves /metrics over HTTP, under the same keys and certificate as gRPC."""

import socket
import threading
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from solar_stream.errors import InputError
from solar_stream.server import address
from solar_stream.server.access import Access
from solar_stream.server.keys import Keys

_TIMEOUT_SECONDS = 5
_CONNECTIONS = 32


class MetricsServer(ThreadingTCPServer):
    """Listens from when it is made until it is closed."""

    allow_reuse_address = daemon_threads = True

    def __init__(self, registry: CollectorRegistry, listen: str, access: Access) -> None:
        access.check(listen)
        self.registry, self.keys = registry, Keys(access.keys) if access.keys else None
        self._access, self._tls = access, access.tls()
        self._room = threading.Semaphore(_CONNECTIONS)
        host, port = address.split(listen)
        self.address_family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
        try:
            super().__init__((host.strip("[]"), port), _Handler)
        except OSError:
            raise address.unusable(listen) from None
        self.url = f"http{'s' if self._tls else ''}://{host}:{self.server_address[1]}/metrics"
        threading.Thread(target=self.serve_forever, name="metrics", daemon=True).start()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            request.settimeout(_TIMEOUT_SECONDS)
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
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: MetricsServer

    def do_GET(self) -> None:
        keys = self.server.keys
        if keys and not keys.find(self.headers.get("Authorization", "")):
            self.send_error(HTTPStatus.UNAUTHORIZED)
        elif self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            encode, content_type = choose_encoder(self.headers.get("Accept", ""))
            body = encode(self.server.registry)
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """A scrape is not news."""
