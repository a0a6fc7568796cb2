"""`serve`: answers gRPC calls until told to stop."""

import threading
from contextlib import closing

from solar_stream import Store
from solar_stream_workers import lifecycle


def run(store: Store, listen: str, stop: threading.Event) -> None:
    from solar_stream.server.server import Server

    with closing(Server(store, listen)) as server:
        lifecycle.announce(f"Listening on {server.address}")
        stop.wait()
