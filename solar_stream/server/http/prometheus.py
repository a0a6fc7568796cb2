"""Serves /metrics to Prometheus."""

from http import HTTPStatus

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from solar_stream.server.keys import ANYONE, Keys


def metrics_app(registry: CollectorRegistry, keys: Keys | None) -> Starlette:
    """Answer GET /metrics. If the server has API keys, it needs one that may read the status."""

    def scrape(request: Request) -> Response:
        key = keys.find(request.headers.get("Authorization", "")) if keys else ANYONE
        if key is None or key.is_public:
            status = HTTPStatus.FORBIDDEN if key else HTTPStatus.UNAUTHORIZED
            return Response(status.phrase, status, media_type="text/plain")
        encode, kind = choose_encoder(request.headers.get("Accept", ""))
        return Response(encode(registry), media_type=kind)

    return Starlette(routes=[Route("/metrics", scrape)])
