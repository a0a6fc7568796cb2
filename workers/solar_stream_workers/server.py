"""`serve`: answers calls over gRPC and HTTP until told to stop."""

import gc
import os
import socket
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from solar_stream import InputError, Store, limits
from solar_stream.server import address
from solar_stream_workers import lifecycle
from solar_stream_workers.supervisor import Supervisor

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry

    from solar_stream.server.access import Access
    from solar_stream.server.metrics import CallMetrics

_SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"  # Read by prometheus_client as it is imported.


@dataclass(frozen=True)
class Serving:
    """The options of `serve`. Each field is named after its flag."""

    listen: str
    processes: int = 1
    keys: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None
    allow_anonymous: bool = False
    metrics: str | None = None
    max_calls: int = limits.WAITING_CALLS
    console: str | None = None
    http: str | None = None
    allow_origin: tuple[str, ...] = ()
    share_port: bool = False
    image_origin: tuple[str, ...] = ()

    def arguments(self) -> list[str]:
        """Return the command-line arguments that start a server with these options."""
        given = {name.replace("_", "-"): value for name, value in vars(self).items() if value}
        if "console" in given:
            given |= {"console": True, "console-listen": self.console}
        pairs = [(n, each) for n, v in given.items() for each in (v if type(v) is tuple else [v])]
        return ["serve", *(f"--{n}" if v is True else f"--{n}={v}" for n, v in pairs)]

    def access(self) -> "Access":
        from solar_stream.server.access import Access

        return Access(self.keys, self.tls_cert, self.tls_key, self.allow_anonymous)

    def check(self) -> None:
        """Raise if the options are bad, so that a supervisor can refuse them before it starts
        anything."""
        from solar_stream.server.keys import Keys

        for listen in filter(None, (self.listen, self.metrics, self.console, self.http)):
            self.access().check(listen)
        if self.allow_origin and not (self.http or self.console):
            raise InputError("--allow-origin needs --http.")
        if self.image_origin and not self.console:
            raise InputError("--image-origin needs --console.")
        if "*" in self.image_origin:
            raise InputError("--image-origin must name each site, such as https://cdn.example.")
        if "*" in self.allow_origin and not self.keys:
            raise InputError("--allow-origin '*' needs --keys, or any web page could call.")
        if self.keys:
            Keys(self.keys)


def run(store: Store, serving: Serving, stop: threading.Event) -> None:
    """Serve in this process until `stop` is set."""
    from prometheus_client import CollectorRegistry

    from solar_stream.server.grpc.server import Server

    serving.check()
    serving.access().warn(serving.listen)
    registry = CollectorRegistry()
    # A server that is one of several leaves its metrics in files, for its parent to serve.
    counted = _SHARED_METRICS in os.environ if serving.share_port else serving.metrics
    calls = _call_metrics(store, registry) if counted else None
    with ExitStack() as opened:
        options = serving.max_calls, calls, serving.share_port
        server = Server(store, serving.listen, serving.access(), *options)
        opened.callback(server.close)
        own = replace(serving, console=None, metrics=None) if serving.share_port else serving
        also = _said(_serve_http(store, own, registry, calls, opened))
        gc.freeze()  # Or else a full collection would go over all of numba, and stall a search.
        lifecycle.announce(f"Listening{also} on {server.address}")
        stop.wait()


def run_several(store: Store, path: Path, serving: Serving, stop: threading.Event) -> None:
    """Supervise several server processes until `stop` is set.

    They share their ports, and the operating system gives each new connection to one of them. This
    process serves the console and the metrics.
    """
    serving.check()
    with ExitStack() as opened:
        reserved = opened.enter_context(_reserved(serving.listen))
        if serving.metrics:
            folder = opened.enter_context(tempfile.TemporaryDirectory(prefix="solar-metrics-"))
            os.environ[_SHARED_METRICS] = folder
        from prometheus_client import CollectorRegistry, multiprocess

        registry, calls = CollectorRegistry(), None
        if serving.metrics:
            multiprocess.MultiProcessCollector(registry, folder)  # type: ignore[no-untyped-call]
            calls = _call_metrics(store, None)  # Of the console's calls, which it answers itself.
        http = serving.http and opened.enter_context(_reserved(serving.http))
        own = _serve_http(store, replace(serving, http=None), registry, calls, opened)
        also = _said([f"HTTP at {serving.access().url(http)}", *own] if http else own)
        shared = replace(serving, listen=reserved, http=http, processes=1, share_port=True)
        arguments = shared.arguments()
        servers = {f"server {number + 1}": arguments for number in range(serving.processes)}
        supervisor = opened.enter_context(closing(Supervisor(path, servers)))
        supervisor.wait_until_ready(stop)
        if not stop.is_set():
            lifecycle.announce(f"Listening{also} on {reserved}")
        supervisor.run(stop)


def _call_metrics(store: Store, registry: "CollectorRegistry | None") -> "CallMetrics":
    from solar_stream.server.internals import tracker_of
    from solar_stream.server.metrics import CallMetrics

    calls = CallMetrics(registry)
    tracker_of(store).on_drop = calls.dropped_pages
    return calls


def _serve_http(
    store: Store,
    serving: Serving,
    registry: "CollectorRegistry",
    calls: "CallMetrics | None",
    opened: ExitStack,
) -> list[str]:
    """Start the HTTP API, the console and the metrics, and return what to announce of each."""
    if not (serving.http or serving.console or serving.metrics):
        return []
    from solar_stream.server.console.routes import routes
    from solar_stream.server.dispatch import Dispatcher
    from solar_stream.server.http.app import api
    from solar_stream.server.http.gateway import Gateway
    from solar_stream.server.http.prometheus import metrics_app
    from solar_stream.server.http.server import WebServer
    from solar_stream.server.keys import Keys
    from solar_stream.server.metrics import StatusMetrics

    keys, access, said = Keys(serving.keys) if serving.keys else None, serving.access(), []
    dispatcher = Dispatcher(keys, serving.max_calls, calls)
    opened.callback(dispatcher.close)
    gateway = Gateway(dispatcher, not (keys or serving.allow_anonymous), serving.allow_origin)
    for name, listen in (("HTTP", serving.http), ("console", serving.console)):
        if listen:
            access.warn(listen)
            store.warm_up()
            pages = routes(store, gateway, serving.image_origin) if name == "console" else ()
            app = api(store, gateway, serving.allow_origin, pages)
            server = WebServer(app, listen, access, serving.share_port)
            said.append(f"{name} at {opened.enter_context(closing(server)).url}")
    if serving.metrics:
        registry.register(StatusMetrics(store.status))
        server = WebServer(metrics_app(registry, keys), serving.metrics, access)
        said.append(f"metrics at {opened.enter_context(closing(server)).url}metrics")
    return said


def _said(others: list[str]) -> str:
    return f" ({', '.join(others)})" if others else ""


@contextmanager
def _reserved(listen: str) -> Iterator[str]:
    """Hold a port for the servers to share, and yield its address. It binds before it allows any
    sharing, so that another server on the port is an error."""
    host, port = address.split(listen)
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
        family, kind, *_, place = found[0]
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
