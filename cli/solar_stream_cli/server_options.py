"""The options of the server, which `serve` and `up` both have."""

from pathlib import Path
from typing import Annotated, Any

import typer

from solar_stream import limits
from solar_stream.server import address
from solar_stream_cli.groups import option_group
from solar_stream_workers.server import Serving

_CONSOLE_HELP = f"Where to serve the page, if not on {address.CONSOLE}."


def _file(variable: str, text: str) -> Any:
    return typer.Option(envvar=f"SOLAR_STREAM_{variable}", help=text)


def _address(variable: str | None, text: str) -> Any:
    envvar = variable and f"SOLAR_STREAM_{variable}"
    return typer.Option(metavar="HOST:PORT", envvar=envvar, help=text)


def _serving(
    listen: Annotated[str, _address("LISTEN", "Port 0 picks a free port.")] = address.DEFAULT,
    processes: Annotated[
        int, typer.Option(min=1, max=64, help="How many processes serve, as each can use one core.")
    ] = 1,
    keys: Annotated[Path | None, _file("KEYS", "Require the API keys that add-key wrote.")] = None,
    tls_cert: Annotated[Path | None, _file("TLS_CERT", "A PEM certificate chain.")] = None,
    tls_key: Annotated[Path | None, _file("TLS_KEY", "Its private key.")] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Listen beyond loopback even without keys.")
    ] = False,
    metrics: Annotated[str | None, _address("METRICS", "Serve /metrics for Prometheus.")] = None,
    max_calls: Annotated[
        int, typer.Option(min=1, max=100_000, help="Calls of one kind that may wait in a process.")
    ] = limits.WAITING_CALLS,
    console: Annotated[
        bool, typer.Option("--console", help="Also serve a web page, and the calls over HTTP.")
    ] = False,
    console_listen: Annotated[str | None, _address(None, _CONSOLE_HELP)] = None,
    http: Annotated[str | None, _address("HTTP", "Serve the HTTP API, with no console.")] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(
            metavar="URL", help="Let this site's pages search and send events. Repeat it."
        ),
    ] = None,
    image_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Let the console show this site's images. Repeat it."),
    ] = None,
) -> Serving:
    web = console_listen or (address.CONSOLE if console else None)
    access = keys, tls_cert, tls_key, allow_anonymous
    origins = tuple(map(address.origin, allow_origin or ()))
    images = tuple(map(address.origin, image_origin or ()))
    places = web, http, origins
    return Serving(listen, processes, *access, metrics, max_calls, *places, image_origin=images)


with_serving = option_group("serving", _serving)
