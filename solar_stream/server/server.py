"""The gRPC server, with the standard health and reflection services."""

from concurrent.futures import ThreadPoolExecutor

import grpc
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from solar_stream.server import address, service
from solar_stream.store import Store

SERVICE_NAME = service.SERVICE.full_name

_THREADS = 16
_DRAIN_SECONDS = 4  # Within the five that honcho allows.
_LARGEST_REQUEST = 32 * 2**20


class Server:
    """Listens from when it is made until it is closed. Port 0 picks a free one."""

    def __init__(self, store: Store, listen: str, *, share_port: bool = False) -> None:
        host, _ = address.split(listen)
        options = [
            # By default a second server on the port would silently take half of the calls.
            ("grpc.so_reuseport", int(share_port)),
            ("grpc.max_receive_message_length", _LARGEST_REQUEST),
        ]
        store.warm_up()  # First, so that no connection is accepted and left waiting.
        self._pool = ThreadPoolExecutor(_THREADS, "grpc")
        self._server = grpc.server(self._pool, [service.handler(store)], options=options)
        self._health = health.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._server)
        services = [SERVICE_NAME, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(services, self._server)
        try:
            self.address = f"{host}:{self._server.add_insecure_port(listen)}"
        except RuntimeError:
            raise address.unusable(listen) from None
        self._health.set(SERVICE_NAME, health_pb2.HealthCheckResponse.SERVING)
        self._server.start()

    def close(self) -> None:
        """Refuse new calls, and let those under way finish."""
        self._health.enter_graceful_shutdown()
        self._server.stop(_DRAIN_SECONDS).wait()
        self._pool.shutdown()
