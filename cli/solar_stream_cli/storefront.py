"""Serves the example shop's page beside the demo."""

import json
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from solar_stream import InputError
from solar_stream.server.access import Access
from solar_stream.server.http.server import WebServer


class Storefront(WebServer):
    """Serves a folder on loopback. Its config.js gives the page the `server` that is set here."""

    server, key = "", "none"

    def __init__(self, folder: Path) -> None:
        if not (folder / "node_modules").is_dir():
            raise InputError(f"{folder} has no node_modules. Run `npm install` there.")
        files = Mount("/", StaticFiles(directory=folder, html=True))
        app = Starlette(routes=[Route("/config.js", self._config), files])
        super().__init__(app, "127.0.0.1:0", Access())
        self.origin = self.url.rstrip("/")

    def _config(self, request: Request) -> Response:
        config = json.dumps({"server": self.server.rstrip("/"), "key": self.key})
        return Response(f"export default {config};", media_type="text/javascript")
