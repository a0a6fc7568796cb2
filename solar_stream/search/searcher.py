"""Answers queries from the index and the newest checkpoints."""

import logging
import threading

from solar_stream.home import Home
from solar_stream.records import Query, SparseVector
from solar_stream.search import solar
from solar_stream.search.ensemble import EnsembleLoader, placeholder
from solar_stream.search.request import Hit, Request, SearchResult

_logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25


class Searcher:
    """Safe to share between threads. A thread of its own loads new checkpoints."""

    def __init__(self, home: Home) -> None:
        self._catalog = home.catalog
        self._buckets = home.config.model.buckets
        self._loader = EnsembleLoader(home.config, home.chunks)
        self.refresh()
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="checkpoints", daemon=True)
        self._watcher.start()

    def search(self, query: Query, request: Request) -> SearchResult:
        hits = []
        with self._catalog.db.read() as txn:
            found = solar.match(query, request, self._loader.current, self._catalog, txn)
            for number, score in zip(found.numbers.tolist(), found.scores.tolist(), strict=True):
                if fields := self._catalog.record(txn, number):
                    hits.append(Hit(fields.pop("id"), score, fields.pop("title", ""), fields))
        hits.sort(key=lambda hit: (-hit.score, hit.id))
        return SearchResult(hits[: request.k], found.chunks)

    def warm_up(self) -> None:
        with self._catalog.db.read() as txn:
            query = SparseVector([0], [1.0])
            solar.match(query, Request(), placeholder(self._buckets), self._catalog, txn)

    def refresh(self) -> None:
        self._loader.refresh()

    def _watch(self) -> None:
        while not self._closing.wait(_REFRESH_SECONDS):
            try:
                self.refresh()
            except Exception:  # If this thread died, results would silently stop improving.
                _logger.exception("Cannot load new checkpoints")

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
