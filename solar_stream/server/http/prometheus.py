"""Serves /metrics to Prometheus."""

from http import HTTPStatus
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from solar_stream.server.http.server import Handler
from solar_stream.server.keys import Keys


class MetricsHandler(Handler):
    """Answers GET /metrics. If the server has API keys, any valid one is required and enough."""

    def __init__(self, registry: CollectorRegistry, keys: Keys | None, *connection: Any) -> None:
        self._registry, self._keys = registry, keys
        super().__init__(*connection)

    def do_GET(self) -> None:
        if self._keys and not self._keys.find(self.headers.get("Authorization", "")):
            self.send_error(HTTPStatus.UNAUTHORIZED)
        elif self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            encode, kind = choose_encoder(self.headers.get("Accept", ""))
            self.reply(HTTPStatus.OK, kind, encode(self._registry), {})
