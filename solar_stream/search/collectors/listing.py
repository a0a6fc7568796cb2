"""Orders a listing with no query by what shoppers choose there.

Its prior is each product's popularity under all queries. What shoppers did on this very listing is
then added as evidence, just as a query's own clicks are.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from solar_stream.index.clicks.tally import GUARDED
from solar_stream.kernels import evidence, selection
from solar_stream.kernels.arrays import NO_DOCS, DocIds, Floats
from solar_stream.search import history
from solar_stream.search.collectors import sorting
from solar_stream.search.context import Context
from solar_stream.search.matchers.clicks import ClickMatch

_NO_KEYS = np.empty(0, np.uint64)
_PATIENCE = 50  # Reading every product's popularity may take up one part in this many of the time.


class _Read(NamedTuple):
    version: int
    good_until: float
    logits: Floats


class Popularity:
    """Keeps every product's prior. In a large catalog it may be a few seconds old."""

    def __init__(self) -> None:
        self._read = _Read(-1, 0.0, np.empty(0, np.float32))

    def of(self, context: Context) -> Floats:
        read, count, version = self._read, context.products.count, context.click_view.version
        if read.version != version and (start := time.monotonic()) >= read.good_until:
            logits = np.log1p(history.popularity(context))
            self._read = read = _Read(
                version, start + _PATIENCE * (time.monotonic() - start), logits
            )
        return read.logits if len(read.logits) >= count else np.pad(read.logits, (0, count))


def warm_up(context: Context) -> None:
    """Compile the kernels that a listing needs, so that no search has to."""
    history.popularity(replace(context, products=context.products._replace(keys=_NO_KEYS)))
    selection.leading(NO_DOCS, np.empty(0, np.float32), context.products.keys, 1)
    evidence.add(np.zeros(1, np.float32), np.ones((1, evidence.WIDTH), np.float32))


class Listing:
    """Orders some products, which must be in order of doc id. Any lower `tiers` come first."""

    def __init__(
        self, context: Context, popularity: Popularity, doc_ids: DocIds, tiers: sorting.Key | None
    ) -> None:
        self._context, self._tiers, self._clicks = context, tiers, ClickMatch(context)
        self._logits, self._counted = np.zeros(context.products.count, np.float32), NO_DOCS
        if context.request.learning and len(doc_ids):
            self._logits, counted = popularity.of(context), self._clicks.counted
            self._counted = counted[
                doc_ids.take(doc_ids.searchsorted(counted), mode="clip") == counted
            ]
        self._parts = (
            [doc_ids] if tiers is None else [doc_ids[tiers[doc_ids] == n] for n in (-1, 0, 1)]
        )
        self.scores: dict[int, float] = {}
        """Of each doc id that `first` last gave. None is much above 0."""

    def first(self, count: int) -> DocIds:
        """The evidence moves only the products that it names, so the others need no scores unless
        they are among the most popular."""
        keys, depth = self._context.products.keys, max(count + len(self._counted), GUARDED)
        popular = [selection.leading(each, self._logits, keys, depth) for each in self._parts]
        doc_ids = np.unique(np.concatenate([*popular, self._counted]))
        logits = self._logits[doc_ids]
        logits -= logits.max(initial=0)
        if len(self._counted):
            moved = np.isin(doc_ids, self._counted)
            # The evidence is weighed against the leaders, so it needs to see them.
            moved[np.argsort(-logits)[:GUARDED]] = True
            own = logits[moved]
            evidence.add(own, self._clicks.signals(doc_ids[moved]))
            logits[moved] = own
        tiers = [] if self._tiers is None else [self._tiers[doc_ids]]
        order = sorting.first(self._context, doc_ids, [*tiers, -logits], count)
        self.scores = dict(zip(doc_ids[order].tolist(), logits[order].tolist(), strict=True))
        return doc_ids[order]
