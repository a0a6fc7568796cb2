"""The SOLAR matcher, which finds the products that similar queries have led to.

The model has K independent *chunks*. Each hashes every product to one of B buckets, and has a
network that scores those buckets for a query. The candidates are the products in the top m buckets,
and they are then rescored with every chunk.

A good product has a high bucket in every chunk, so a few chunks are enough to find it. Only those
are *probed*, which means computing all of their buckets. The others compute only the candidates'
buckets.
"""

import numpy as np

from solar_stream.analysis.vectors import with_repeats
from solar_stream.kernels import nets, solar
from solar_stream.kernels.arrays import NO_DOCS, SCORE, DocIds, Floats
from solar_stream.kernels.selection import highest
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import Match

_BUCKETS = 240  # The fewest top buckets to read, shared among the probed chunks.
_KEPT, _KEPT_A_CHUNK = 240, 30  # The least that pruning first keeps: in all, and per chunk.
_LEAST_SCORED = 16  # Pruning is not exact, so a few more than a page are kept.
_FEW = 5_000  # If no more products than this pass the filters, it is quicker to score them all.


def probed(chunks: int) -> int:
    """Return how many chunks to probe: three in eight, and at least three if there are that many. A
    model with more chunks relies less on each, so it needs more of them."""
    return min(chunks, max(3, -(-3 * chunks // 8)))


class SolarMatch(Match):
    """Scores a product by how likely the chunks' networks find its buckets for this query."""

    width = solar.WIDTH

    def __init__(self, context: Context) -> None:
        self.context, request = context, context.request
        self._paper = request.scoring == "paper"
        if (loaded := context.models.nets) is not None and (index := context.products.buckets):
            features, values = with_repeats(context.normalised()).arrays()
            self._nets, self._activation = loaded, nets.activate(loaded, features, values)
            self.chunks, self._index = len(self._activation[nets.ANSWERING]), index
            self._thorough = self._paper or request.exhaustive or request.m is not None
            self._probe: solar.Probe | None = None
        self.answered = self.chunks > 0

    def candidates(self, depth: int) -> DocIds:
        if not self.chunks:
            return NO_DOCS
        context, m = self.context, self._m(depth)
        if not context.request.m and len(context.allowed):
            if context.passing <= _FEW:
                passing = np.flatnonzero(context.allowed).astype(np.uint32)
                return self._best(self._run(self.chunks, m), passing, depth)
            m = min(self._index.count, m * context.products.size // context.passing)
        index = self._index.postings, self._index.span, context.products.count
        chunks = self.chunks if self._thorough else probed(self.chunks)
        while True:
            _, _, slots = probe = self._run(chunks, m)
            doc_ids = solar.posted(index, slots, context.allowed)
            if len(doc_ids) >= depth or m == self._index.count or context.request.m:
                return self._best(probe, doc_ids, depth)
            m = min(self._index.count, 4 * m)

    def _m(self, depth: int) -> int:
        request = self.context.request
        if request.exhaustive:
            return self._index.count
        return min(self._index.count, request.m or max(_BUCKETS // probed(self.chunks), depth))

    def _run(self, probed: int, m: int) -> solar.Probe:
        self._probe = solar.probe(self._nets, self._activation, probed, m)
        return self._probe

    def _best(self, probe: solar.Probe, doc_ids: DocIds, depth: int) -> DocIds:
        if self._thorough:
            return doc_ids[highest(self.signals(doc_ids)[:, SCORE].copy(), depth)]
        codes, last = self._index.codes, max(depth, _LEAST_SCORED)
        first = max(_KEPT, _KEPT_A_CHUNK * self.chunks, 4 * depth)
        return solar.prune(self._nets, self._activation, probe, doc_ids, codes, first, last)

    def signals(self, doc_ids: DocIds) -> Floats:
        if not self.chunks:
            return np.zeros((len(doc_ids), self.width), np.float32)
        probe = self._probe or self._run(self.chunks * self._paper, self._m(len(doc_ids)))
        codes = self._index.codes
        return solar.signals(self._nets, self._activation, probe, doc_ids, codes, self._paper)
