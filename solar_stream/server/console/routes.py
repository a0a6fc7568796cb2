"""Serves the console's files, and its calls on POST /console/CALL."""

from collections.abc import Callable, Collection
from functools import partial
from importlib.resources import files
from typing import Any

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from solar_stream.server.console import catalog, searches, session
from solar_stream.server.console.arguments import Arguments
from solar_stream.server.http import calls
from solar_stream.server.http.gateway import HEADERS, Gateway, json_object
from solar_stream.server.service import SERVICE, Caller, Service
from solar_stream.store import Store

_KINDS = {"html": "text/html", "css": "text/css", "js": "text/javascript"}

_Work = Callable[[Store, Arguments], object]
_CALLS: dict[str, tuple[str, _Work]] = {  # The name gives each its rights and its threads.
    "search": ("ConsoleSearch", searches.search),
    "preview": ("ConsoleCatalog", searches.preview),
    "find": ("ConsoleCatalog", catalog.find),
    "form": ("ConsoleCatalog", catalog.form),
    "save": ("ConsoleCatalog", catalog.save),
}


def routes(store: Store, gateway: Gateway, image_origins: Collection[str]) -> list[Route]:
    """The page loads images from `image_origins`, and from nowhere else."""
    service = Service(store)

    def own(work: _Work, body: bytes, _: Caller) -> object:
        return work(store, Arguments(json_object(body, "call of the console's")))

    def describe(_: bytes, caller: Caller) -> object:
        return session.describe(store, caller.key, image_origins)

    def route(name: str, like: str, *work: Callable[..., Any]) -> Route:
        async def answer(request: Request) -> Response:
            # A refusal's body says so. With its status, browsers would log each as an error.
            response = await gateway.answer(like, request, *work)
            response.status_code = 200
            return response

        return Route(f"/console/{name}", answer, methods=["POST"])

    return [
        *_files(image_origins),
        route("session", "GetStatus", describe),
        *(route(name, like, partial(own, work)) for name, (like, work) in _CALLS.items()),
        *(
            route(name, name, partial(calls.run, service, name), calls.written)
            for name in SERVICE.methods_by_name
        ),
    ]


def _files(image_origins: Collection[str]) -> list[Route]:
    images = " ".join(["data:", *image_origins])
    policy = f"default-src 'self'; img-src {images}; base-uri 'none'; frame-ancestors 'none'"
    headers = HEADERS | {"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer"}

    def route(name: str, content: bytes) -> Route:
        async def send(_: Request) -> Response:
            return Response(content, 200, headers, _KINDS[name.rpartition(".")[2]])

        return Route("/" if name == "index.html" else f"/{name}", send)

    static = files("solar_stream.server.console").joinpath("static").iterdir()
    return [route(each.name, each.read_bytes()) for each in static]
