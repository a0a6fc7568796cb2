"""Answers queries from the index and the newest checkpoints."""

import logging
import threading

import numpy as np

from solar_stream import limits
from solar_stream.errors import NotFoundError, shown
from solar_stream.home import Home
from solar_stream.records import Query
from solar_stream.search import lexical
from solar_stream.search.matching import Matching, context_of
from solar_stream.search.models import ModelLoader, placeholder
from solar_stream.search.page import Page
from solar_stream.search.request import Request, SearchResult

_logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.25


class Searcher:
    """Safe to share between threads. A thread of its own loads new checkpoints."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._loader = ModelLoader(home)
        self.refresh()
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="checkpoints", daemon=True)
        self._watcher.start()

    def search(self, query: Query, request: Request) -> SearchResult:
        with context_of(self._home, self._loader.current, query, request) as context:
            return Page(context).fill()

    def related(self, id_: str, request: Request) -> SearchResult:
        """Search for the product's title or, if it has none, for the last query that led to it."""
        catalog, clicks = self._home.catalog, self._home.clicks
        with catalog.db.read() as txn, clicks.db.read() as clicks_txn:
            if (product := catalog.find(txn, id_)) is None:
                raise NotFoundError(f"there is no product {shown(id_)}.")
            query = product.title[: limits.QUERY_CHARACTERS] or clicks.lead(clicks_txn, id_)
        with context_of(self._home, self._loader.current, query, request) as context:
            return Page(context, besides=product).fill()

    def warm_up(self) -> None:
        """Run every kernel once, even in an empty store."""
        models = placeholder(self._home.config.model.buckets)
        with context_of(self._home, models, "warm", Request()) as context:
            matching = Matching(context)
            matching.candidates(1)
            matching.score(np.empty(0, np.uint32))
        lexical.compile_kernels()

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
