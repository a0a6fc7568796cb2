"""Serves /metrics to Prometheus."""

from http import HTTPStatus
from typing import Any

from prometheus_client import CollectorRegistry
from prometheus_client.exposition import choose_encoder

from solar_stream.server.http.server import Handler
from solar_stream.server.keys import ANYONE, Keys


class MetricsHandler(Handler):
    """Answers GET /metrics. If the server has API keys, it needs one that may read the status."""

    def __init__(self, registry: CollectorRegistry, keys: Keys | None, *connection: Any) -> None:
        self._registry, self._keys = registry, keys
        super().__init__(*connection)

    def do_GET(self) -> None:
        key = self._keys.find(self.headers.get("Authorization", "")) if self._keys else ANYONE
        if key is None:
            self.send_error(HTTPStatus.UNAUTHORIZED)
        elif key.is_public:
            self.send_error(HTTPStatus.FORBIDDEN)
        elif self.path.partition("?")[0] != "/metrics":
            self.send_error(HTTPStatus.NOT_FOUND)
        else:
            encode, kind = choose_encoder(self.headers.get("Accept", ""))
            self.reply(HTTPStatus.OK, kind, encode(self._registry), {})
