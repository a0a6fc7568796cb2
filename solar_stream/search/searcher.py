"""Answers queries from the index and the newest checkpoints."""

import logging
import os
import sys
import threading
from collections.abc import Sequence

import numpy as np

from solar_stream import limits
from solar_stream.analysis import listings
from solar_stream.errors import NotFoundError, shown
from solar_stream.kernels import columns, records, tokens
from solar_stream.kernels.arrays import NO_DOCS
from solar_stream.models.published import Models
from solar_stream.node import Node
from solar_stream.records import Query
from solar_stream.search import fused, suggestions
from solar_stream.search.collectors import exploration, listing, matches
from solar_stream.search.context import Context, Contexts
from solar_stream.search.drafts import Draft
from solar_stream.search.loader import ModelLoader
from solar_stream.search.matchers import solar
from solar_stream.search.matching import Matching
from solar_stream.search.request import Request, SearchResult, Suggestion
from solar_stream.search.results import Results

_logger = logging.getLogger(__name__)

_REFRESH_SECONDS = 0.26  # A little more than the polling interval of a local checkpoint folder.
_TOGETHER, _SCRATCH_BYTES = 32, 2**24


class Searcher:
    """Answers searches on one node. It is safe to share between threads, and loads new checkpoints
    on a background thread."""

    def __init__(self, node: Node) -> None:
        # glibc gives freed memory back to the system, unless it has seen a block this large freed.
        # A search of a large catalog would fault its scratch arrays in each time.
        np.empty(_SCRATCH_BYTES, np.uint8)
        self._node = node
        self._contexts = Contexts(node)
        self._loader = ModelLoader(node)
        self._popularity = listing.Popularity()
        self.refresh()
        self._closing = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="checkpoints", daemon=True)
        self._watcher.start()

    def search(self, query: Query, request: Request) -> SearchResult:
        with self._contexts.open(self._loader.current, query, request) as context:
            return _answer(context)

    def browse(self, request: Request) -> SearchResult:
        """List the products that pass the request's filters."""
        name = listings.name_of(request.conditions)
        with self._contexts.open(self._loader.current, name, request) as context:
            return Results(context, popularity=self._popularity).collect()

    def preview(self, query: Query | None, request: Request, draft: Draft) -> SearchResult:
        """Search or, with None, browse, as if a draft had been saved."""
        name = listings.name_of(request.conditions) if query is None else query
        with self._contexts.open(self._loader.current, name, request) as context:
            popularity = self._popularity if query is None else None
            return Results(draft.applied_to(context), popularity=popularity).collect()

    def suggest(self, typed: str, k: int) -> list[Suggestion]:
        request = Request(k, strict=True, prefix=True, fields=())
        with self._contexts.open(self._loader.current, typed, request) as context:
            return suggestions.suggest(context)

    def search_all(self, queries: Sequence[Query], request: Request) -> list[SearchResult]:
        """Answer many queries with the same request, in order.

        They go in small batches that share one view of the indexes, one evaluation of the filters
        and one compiled call.
        """
        results: list[SearchResult] = []
        for start in range(0, len(queries), _TOGETHER):
            with self._contexts.open(self._loader.current, "", request) as context:
                some = queries[start : start + _TOGETHER]
                found = [None] * len(some) if request.track else fused.search(context, some)
                for query, result in zip(some, found, strict=True):
                    results.append(result or _answer(context.for_query(query)))
        return results

    def related(self, id_: str, request: Request) -> SearchResult:
        """Search for the product's title or, if it has none, for the last query that led to it."""
        catalog, clicks = self._node.catalog, self._node.clicks
        with catalog.db.read() as txn, clicks.db.read() as clicks_txn:
            if (product := catalog.find(txn, id_)) is None:
                raise NotFoundError(f"there is no product {shown(id_)}.")
            query = product.title[: limits.QUERY_CHARACTERS] or clicks.last_query(clicks_txn, id_)
        with self._contexts.open(self._loader.current, query, request) as context:
            return Results(context, besides=product).collect()

    def warm_up(self) -> None:
        """Run the kernels once, even in an empty store, so that no search waits to compile them."""
        self.refresh()
        with self._contexts.open(Models(self._loader.current.id), "warm", Request()) as context:
            _answer(context)
            solar.warm_up(context)
            matching = Matching(context)
            matching.candidates(1)
            scored = matching.score(NO_DOCS)
            matches.of_candidates(context, matching, NO_DOCS, scored, None)
            records.best(context.products.records, NO_DOCS, scored.scores, 0.0, 1)
            context.products.reader.analyzer.stemming.is_word("warm")  # It loads the dictionary.
            columns.warm_up()
            tokens.suspects("", np.empty(0, np.uint64))
            listing.warm_up(context)

    def refresh(self) -> None:
        """Load any new checkpoints now, without waiting for the background thread."""
        self._loader.refresh()

    def _watch(self) -> None:
        if sys.platform == "linux":  # There it lowers this thread alone, so that searches go first.
            os.nice(10)
        while not self._closing.wait(_REFRESH_SECONDS):
            try:
                self._loader.poll()
            except Exception:  # If this thread died, results would silently stop improving.
                _logger.exception("Cannot load new checkpoints")

    def close(self) -> None:
        self._closing.set()
        self._watcher.join()
        del self._contexts  # Its mappings are large, and a closed store may be kept for long.


def _answer(context: Context) -> SearchResult:
    lottery = exploration.lottery(context)
    found = fused.search(context, [context.query])[0] if lottery is None else None
    return found or Results(context, lottery=lottery).collect()
