"""`serve`: answers gRPC calls until told to stop."""

import gc
import socket
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from solar_stream import Store
from solar_stream.server import address
from solar_stream_workers import lifecycle
from solar_stream_workers.supervisor import Supervisor


def run(store: Store, listen: str, stop: threading.Event, *, share_port: bool = False) -> None:
    from solar_stream.server.server import Server

    with closing(Server(store, listen, share_port=share_port)) as server:
        gc.freeze()  # Or else a full collection would go over all of numba, and stall a search.
        lifecycle.announce(f"Listening on {server.address}")
        stop.wait()


def run_several(store: Path, listen: str, processes: int, stop: threading.Event) -> None:
    """They share one port, and the kernel deals each new connection to one of them."""
    with _reserved(listen) as reserved:
        arguments = ["serve", "--listen", reserved, "--share-port"]
        servers = {f"server {number + 1}": arguments for number in range(processes)}
        with closing(Supervisor(store, servers)) as supervisor:
            supervisor.wait_until_ready(stop)
            if not stop.is_set():
                lifecycle.announce(f"Listening on {reserved}")
            supervisor.run(stop)


@contextmanager
def _reserved(listen: str) -> Iterator[str]:
    """Bind before allowing any sharing, so that another server on the port is an error."""
    host, port = address.split(listen)
    try:
        family, kind, *_, place = socket.getaddrinfo(
            host.strip("[]"), port, type=socket.SOCK_STREAM
        )[0]
    except (OSError, UnicodeError):
        raise address.unusable(listen) from None
    with socket.socket(family, kind) as holder:
        # Reuse gets past an old server's closing connections, but would let in a second holder.
        for reuse in (0, 1):
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, reuse)
            with suppress(OSError):
                holder.bind(place)
                break
        else:
            raise address.unusable(listen)
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        yield f"{host}:{holder.getsockname()[1]}"
