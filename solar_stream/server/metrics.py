"""Prometheus metrics: of the calls that a process answers, and of the store's status."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from solar_stream.operations.status import Status
from solar_stream.server.replies import BatchReply, SearchReply

_SECONDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 15.0)
_STATUS_WAIT = 2.0


class CallMetrics:
    """Counts and times the calls that this process answers."""

    def __init__(self, registry: CollectorRegistry | None) -> None:
        common: dict[str, Any] = {"namespace": "solar", "registry": registry}
        self._seconds = Histogram(
            "call_seconds", "From arrival to reply.", ["call"], buckets=_SECONDS, **common
        )
        self._failures = Counter("failed_calls", "By gRPC status.", ["call", "code"], **common)
        self._searches = Counter("searches", "Answered, alone or in a batch.", **common)
        self._empty = Counter("empty_searches", "Those that had no hit.", **common)
        self._dropped = Counter("dropped_pages", "Of tracked searches, not logged.", **common)

    def answered(self, call: str, reply: object, seconds: float) -> None:
        """Record a successful call's duration, and count any searches in its reply."""
        self._seconds.labels(call).observe(seconds)
        if isinstance(reply, BatchReply):
            self._searches.inc(len(reply.replies))
            self._empty.inc(sum(each.is_empty for each in reply.replies))
        elif isinstance(reply, SearchReply):
            self._searches.inc()
            self._empty.inc(reply.is_empty)
        for each in reply.get("results", [reply]) if isinstance(reply, dict) else ():
            if each.get("hitsPerPage"):  # InstantSearch's other queries only count facets.
                self._searches.inc()
                self._empty.inc(not each["hits"])

    def failed(self, call: str, code: str) -> None:
        self._failures.labels(call, code).inc()

    def dropped_pages(self, count: int) -> None:
        self._dropped.inc(count)


class StatusMetrics(Collector):
    """Exports the store's status at each scrape.

    In an outage, reading the status takes longer than a scrape may, so the last one is exported
    meanwhile.
    """

    def __init__(self, status: Callable[[], Status]) -> None:
        self._status = status
        self._last: tuple[Status, float] | None = None
        self._asking: threading.Thread | None = None
        self._starting = threading.Lock()

    def describe(self) -> list[Metric]:
        """Describe no metrics, so that registering this collector does not read the status."""
        return []

    def _ask(self) -> None:
        self._last = self._status(), time.time()

    def collect(self) -> Iterator[Metric]:
        with self._starting:
            if not (self._asking and self._asking.is_alive()):
                self._asking = threading.Thread(target=self._ask, name="status", daemon=True)
                self._asking.start()
        self._asking.join(_STATUS_WAIT)
        if self._last:
            yield from _families(*self._last)


def _families(status: Status, taken: float) -> Iterator[Metric]:
    def family(name: str, meaning: str, label: str, values: dict[Any, float]) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        made = kind(f"solar_{name}", meaning, labels=[label])
        for key, value in values.items():
            made.add_metric([str(key)], value)
        return made

    now, chunks = time.time(), status.chunks
    for name, meaning, value in (
        ("status_age_seconds", "How old these figures are.", now - taken),
        ("products", "In this host's index.", status.products),
        ("sized_for_products", "The catalog size that the model was chosen for.", status.sized_for),
        ("log_available", "1 if the log answers.", status.log_available),
        ("checkpoints_available", "1 if they can be read.", status.checkpoints_available),
        ("gap", "1 if a view is held up by records that the log has lost.", status.gap),
        ("unknown_share", "Of recent events, naming no known product.", status.unknown_share),
        ("ranker_examples", "Queries that the ranker was last chosen on.", status.ranker_examples),
        ("floods", "Products, queries and users far past their share.", len(status.floods)),
    ):
        yield GaugeMetricFamily(f"solar_{name}", meaning, value)
    check = status.ranker_check
    scores = {"serving": check.serving, "previous": check.previous, "words": check.words}
    yield family("ranker_ndcg", "In its last check.", "weights", scores if check.queries else {})
    lags = {"catalog": status.products_lag, "clicks": status.events_lag}
    lags |= {f"chunk-{chunk.chunk:02d}": chunk.lag for chunk in chunks}
    lags |= {build.matcher: build.lag for build in status.builds}
    lags |= {"semantic": status.vectors_lag} if status.encoder else {}
    yield family("lag_records", "In the log, and not yet in the view.", "view", {**lags})
    rejected = {"products": status.rejected_products, "events": status.rejected_events}
    yield family("rejected_records_total", "Bad records passed over.", "topic", {**rejected})
    uncounted = {
        "duplicate": status.duplicate_events,
        "rolled back": status.skipped_events,
        "lost": status.missed_events,
    }
    yield family("uncounted_events_total", "Other events left out.", "reason", {**uncounted})
    ages = {chunk.chunk: now - chunk.checkpoint_time for chunk in chunks if chunk.generation}
    yield family("checkpoint_age_seconds", "Since its newest checkpoint.", "chunk", ages)
    for name, meaning, attribute in (
        ("events_learnt", "As of its newest checkpoint.", "events_learnt"),
        ("accuracy", "Of its top bucket, on recent events before it learnt them.", "accuracy"),
        ("serving", "1 if Search uses it.", "serving"),
    ):
        values = {chunk.chunk: float(getattr(chunk, attribute)) for chunk in chunks}
        yield family(f"chunk_{name}", meaning, "chunk", values)
    workers = {chunk.chunk: float(bool(chunk.worker)) for chunk in chunks}
    yield family("chunk_has_worker", "1 if a trainer has it.", "chunk", workers)
    built = {each.matcher: now - each.checkpoint_time for each in status.builds if each.generation}
    yield family("build_age_seconds", "Since its newest build.", "matcher", built)
