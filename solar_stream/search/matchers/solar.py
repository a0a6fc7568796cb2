"""The SOLAR matcher: the top m buckets of the chunks, their postings, and a rescoring.

An answer has a high bucket in every chunk, so a few chunks are enough to find it. Only those are
*probed*, which means computing all of their buckets. The others are computed at the candidates'.
"""

import numpy as np

from solar_stream.analysis import text
from solar_stream.analysis.vectors import vectorise
from solar_stream.kernels import nets
from solar_stream.kernels import solar as solar_kernels
from solar_stream.kernels.arrays import NO_DOCS, DocIds, Floats
from solar_stream.kernels.selection import highest
from solar_stream.search.context import Context

SIGNALS = ("score", "weakest chunk", "answered")

_BUCKETS = 240  # At least, shared among the probed chunks.
_SIFTED, _SIFTED_A_CHUNK = 240, 30  # At least.
_LEAST_SCORED = 16  # Sifting is not exact, so a few more than a page are kept.
_FEW = 5_000  # A filter that passes no more than this is quicker to score whole.


def probed(chunks: int) -> int:
    """Three in eight. A model with more chunks leans less on each, so it needs more of them."""
    return min(chunks, max(3, -(-3 * chunks // 8)))


class SolarMatch:
    def __init__(self, context: Context) -> None:
        self._context, request = context, context.request
        self._paper = request.scoring == "paper"
        self.chunks = 0
        if (loaded := context.models.nets) is not None and (index := context.products.buckets):
            query = context.query
            packed = (text.features(query), b"") if isinstance(query, str) else vectorise(query)
            features, values = np.frombuffer(packed[0], "<u4"), np.frombuffer(packed[1], "<f4")
            self._nets, self._activation = loaded, nets.activate(loaded, features, values)
            self.chunks, self._index, self._buckets = len(self._activation[0]), index, index.count
            self._thorough = self._paper or request.exhaustive or request.m is not None
            self._probe: solar_kernels.Probe | None = None

    def candidates(self, depth: int) -> DocIds:
        if not self.chunks:
            return NO_DOCS
        context, m = self._context, self._m(depth)
        if not context.request.m and len(context.allowed):
            if context.passing <= _FEW:
                passing = np.flatnonzero(context.allowed).astype(np.uint32)
                return self._best(self._run(self.chunks, m), passing, depth)
            m = min(self._buckets, m * context.products.size // context.passing)
        index = self._index.postings, self._index.span, context.products.count
        while True:
            probe = self._run(self.chunks if self._thorough else probed(self.chunks), m)
            doc_ids = solar_kernels.posted(index, probe[2], context.allowed)
            if len(doc_ids) >= depth or m == self._buckets or context.request.m:
                return self._best(probe, doc_ids, depth)
            m = min(self._buckets, 4 * m)

    def _m(self, depth: int) -> int:
        request = self._context.request
        if request.exhaustive:
            return self._buckets
        return min(self._buckets, request.m or max(_BUCKETS // probed(self.chunks), depth))

    def _run(self, probed: int, m: int) -> solar_kernels.Probe:
        self._probe = solar_kernels.probe(self._nets, self._activation, probed, m)
        return self._probe

    def _best(self, probe: solar_kernels.Probe, doc_ids: DocIds, depth: int) -> DocIds:
        if self._thorough:
            return doc_ids[highest(self.signals(doc_ids)[:, 0].copy(), depth)]
        codes = self._index.codes
        first = max(_SIFTED, _SIFTED_A_CHUNK * self.chunks, 4 * depth)
        return solar_kernels.sift(
            self._nets, self._activation, probe, doc_ids, codes, first, max(depth, _LEAST_SCORED)
        )

    def signals(self, doc_ids: DocIds) -> Floats:
        if not self.chunks:
            return np.zeros((len(doc_ids), len(SIGNALS)), np.float32)
        probe = self._probe or self._run(self.chunks * self._paper, self._m(len(doc_ids)))
        return solar_kernels.signals(
            self._nets, self._activation, probe, doc_ids, self._index.codes, self._paper
        )
