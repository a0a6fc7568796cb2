"""Connections to Kafka: their options, their credentials and their errors."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from kafka import KafkaAdminClient, KafkaProducer
from kafka.errors import AuthorizationError, KafkaError, KafkaTimeoutError

from solar_stream.config import KafkaSettings
from solar_stream.errors import UnavailableError
from solar_stream.log.kafka_credentials import security_options

METADATA_SECONDS = 5
VARIABLES = "SOLAR_STREAM_KAFKA_"
_FAIL_FAST_SECONDS = 0.4  # Less than a worker's first pause.


class _Refusals(logging.Filter):
    """Captures why kafka-python cannot connect, which it only logs before a bare timeout.

    An attempt that times out gives no reason. The last often times out, as it has little time left.
    """

    last = 0.0, ""

    def filter(self, record: logging.LogRecord) -> bool:
        if str(record.msg).startswith("Bootstrap connection to") and isinstance(record.args, tuple):
            cause = record.args[1]
            if not isinstance(cause, KafkaTimeoutError) and "timed out" not in str(cause):
                self.last = time.monotonic(), str(cause)
        return True


_REFUSALS = _Refusals()
logging.getLogger("kafka.net.manager").addFilter(_REFUSALS)


def denied(right: str) -> UnavailableError:
    """Name an ACL that is missing. It is no lasting error, so that workers wait for it."""
    return UnavailableError(f"Kafka denies this user {right}. Add that ACL.")


class Clients:
    """Holds one shared admin client and one producer.

    Each connects on first use, so that a server can start and search while Kafka is down.
    """

    def __init__(self, settings: KafkaSettings, variables: str = VARIABLES) -> None:
        self.settings, self._variables = settings, variables
        self._connecting = threading.Lock()
        self._clients: dict[type, Any] = {}
        self._failure = 0.0, ""

    def options(self) -> dict[str, Any]:
        """Return the connection options that every kind of client takes, with the credentials."""
        timeout = int(self.settings.timeout_seconds * 1000)
        return security_options(self.settings, self._variables) | {
            "bootstrap_servers": self.settings.servers.split(","),
            "client_id": "solar-stream",
            "bootstrap_timeout_ms": timeout,
            "request_timeout_ms": timeout,
            "reconnect_backoff_max_ms": 2_000,
            "metadata_max_age_ms": METADATA_SECONDS * 1000,
        }

    @contextmanager
    def errors(self, doing: str, needs: str = "") -> Iterator[None]:
        """Turn Kafka's errors in the block into UnavailableError. `needs` is the block's ACL.

        For a moment after a timeout it raises at once, so that calls that were queued behind it do
        not time out one by one.
        """
        until, message = self._failure
        if (started := time.monotonic()) < until:
            raise UnavailableError(message)
        try:
            yield
        except (KafkaError, OSError) as error:
            # A producer that may write nowhere is refused its id, in an error of no special kind.
            if needs and "ClusterAuthorizationFailed" in repr(error):
                raise denied(f"{needs}, or before Kafka 2.8 IdempotentWrite") from error
            if needs and isinstance(error, AuthorizationError):
                raise denied(needs) from error
            when, refusal = _REFUSALS.last
            cause = " ".join((refusal if when > started else str(error)).split())
            if when > started and "disconnected" in cause:  # Over TLS, its reason is lost.
                cause += f". Check kafka.security, and the credentials in {self._variables}*."
            message = f"cannot {doing} Kafka at {self.settings.servers}: {cause}"
            if isinstance(error, KafkaTimeoutError):
                self._failure = time.monotonic() + _FAIL_FAST_SECONDS, message
            raise UnavailableError(message) from error

    def admin(self) -> Any:
        return self._client(KafkaAdminClient)

    @contextmanager
    def producer(self) -> Iterator[Any]:
        """Yield the shared producer.

        One that fails is replaced, because the broker may refuse its sequence numbers from then on.
        """
        timeout = int(self.settings.timeout_seconds * 1000)
        producer = self._client(
            KafkaProducer,
            max_block_ms=timeout,
            delivery_timeout_ms=timeout + 100,
            batch_size=1 << 18,
            linger_ms=2,
        )
        close = producer.close
        try:
            yield producer
        except KafkaError:
            with self._connecting:
                if self._clients.get(KafkaProducer) is producer:
                    del self._clients[KafkaProducer]
                    # Later, when the other threads that are using it have finished.
                    closer = threading.Timer(2 * self.settings.timeout_seconds, close, [0])
                    closer.daemon = True
                    closer.start()
            raise

    def _client(self, kind: type, **options: Any) -> Any:
        if (kept := self._clients.get(kind)) is None:
            # Connecting can take the whole timeout, so callers don't queue up behind a lock for it.
            client = kind(**self.options(), **options)
            with self._connecting:
                kept = self._clients.setdefault(kind, client)
            if kept is not client:
                client.close()
        return kept

    def close(self) -> None:
        while self._clients:
            self._clients.popitem()[1].close()
