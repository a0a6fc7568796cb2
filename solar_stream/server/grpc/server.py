"""The gRPC server, with the standard health and reflection services."""

import logging
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import grpc
from grpc_health.v1 import health, health_pb2

from solar_stream import limits
from solar_stream.errors import InputError
from solar_stream.server import address
from solar_stream.server.access import Access
from solar_stream.server.dispatch import Dispatcher
from solar_stream.server.grpc.arrivals import Arrivals
from solar_stream.server.grpc.handlers import Handlers
from solar_stream.server.keys import Keys
from solar_stream.server.metrics import CallMetrics
from solar_stream.server.readiness import Readiness
from solar_stream.server.service import SERVICE, Service
from solar_stream.store import Store

_logger = logging.getLogger(__name__)

SERVICE_NAME = SERVICE.full_name

_OPEN = Access()


class Server:
    """A gRPC server for a store. It listens from when it is made until it is closed, and port 0
    picks a free port."""

    def __init__(
        self,
        store: Store,
        listen: str,
        access: Access = _OPEN,
        max_calls: int = limits.WAITING_CALLS,
        metrics: CallMetrics | None = None,
        share_port: bool = False,
    ) -> None:
        host, _ = address.split(listen)
        access.check(listen)
        self._dispatcher = Dispatcher(
            Keys(access.keys) if access.keys else None, max_calls, metrics
        )
        options = [
            # By default a second server on the port would silently take half of the calls.
            ("grpc.so_reuseport", int(share_port)),
            ("grpc.max_receive_message_length", limits.REQUEST_BYTES),
        ]
        store.warm_up()  # First, so that no connection is accepted and left waiting.
        # Each call has a thread. The lanes and the arrivals keep their number far below this.
        most = 4 * max_calls + 2_000
        self._pool, self._arrivals = ThreadPoolExecutor(most, "grpc"), Arrivals()
        self._health = health.HealthServicer()
        handlers = Handlers(Service(store), self._dispatcher, self._health, self._arrivals)
        self._server = grpc.server(self._pool, [handlers], None, options, most)
        try:
            if access.certificate:
                port = self._server.add_secure_port(listen, _credentials(access))
            else:
                port = self._server.add_insecure_port(listen)
        except RuntimeError:
            self._arrivals.close()
            raise address.unusable(listen) from None
        self.address = f"{host}:{port}"
        self._report(health_pb2.HealthCheckResponse.NOT_SERVING)
        self._closing = threading.Event()
        self._waiter = threading.Thread(target=self._await_readiness, args=[store], daemon=True)
        self._waiter.start()
        self._waiter.join(2)
        self._server.start()

    def _report(self, status: Any) -> None:
        for service in ("", SERVICE_NAME):
            self._health.set(service, status)

    def _await_readiness(self, store: Store) -> None:
        """Wait until the server is ready, and then report it as healthy."""
        if not (readiness := Readiness(store)).check():
            _logger.warning("Not ready until `worker indexer` has caught up with the catalog")
            while not readiness.check():
                if self._closing.wait(0.5):
                    return
        self._report(health_pb2.HealthCheckResponse.SERVING)

    def close(self) -> None:
        """Refuse new calls, and let those under way finish."""
        self._closing.set()
        self._health.enter_graceful_shutdown()
        self._server.stop(limits.DRAIN_SECONDS).wait()
        self._dispatcher.close()
        self._pool.shutdown()
        self._arrivals.close()
        self._waiter.join()


def _credentials(access: Access) -> grpc.ServerCredentials:
    """Return TLS credentials that read their files again for each new connection, so that the
    certificate can be renewed without a restart."""

    def read() -> tuple[bytes, bytes]:
        assert access.private_key
        assert access.certificate
        return access.private_key.read_bytes(), access.certificate.read_bytes()

    current = read()

    def renewed() -> Any:
        nonlocal current
        with suppress(InputError, OSError):  # Half renewed, the files do not match.
            if (pair := read()) != current and access.tls():
                current = pair
                return grpc.ssl_server_certificate_configuration([pair])
        return None

    first = grpc.ssl_server_certificate_configuration([current])
    return grpc.dynamic_ssl_server_credentials(first, renewed)
