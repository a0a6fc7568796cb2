"""Orders a listing with no query by what shoppers choose there.

Its prior is each product's popularity under all queries. What shoppers did on this very listing is
then added as evidence, just as a query's own clicks are.
"""

import time
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from solar_stream.kernels import evidence
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.search import history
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
    evidence.add(np.zeros(1, np.float32), np.ones((1, evidence.WIDTH), np.float32))


def scores(context: Context, popularity: Popularity, doc_ids: DocIds) -> Floats:
    """Return each product's score, which is at most about 0."""
    if not (context.request.learning and len(doc_ids)):
        return np.zeros(len(doc_ids), np.float32)
    logits = popularity.of(context)[doc_ids]
    logits -= logits.max()
    if len(counted := (clicks := ClickMatch(context)).counted):
        # The evidence moves no product that it does not name, but it needs to see the leaders.
        marked = np.zeros(context.products.count, np.bool_)
        marked[counted] = True
        some = marked[doc_ids]
        some[np.argpartition(-logits, min(len(logits) - 1, 3))[:3]] = True
        moved = logits[some]
        evidence.add(moved, clicks.signals(doc_ids[some]))
        logits[some] = moved
    return logits
