"""The SOLAR matcher, which finds the products that similar queries have led to.

The model has K independent *chunks*. Each hashes every product to one of B buckets, and has a
network that scores those buckets for a query. The candidates are the products in the top m buckets,
and they are then rescored with every chunk.

A good product has a high bucket in every chunk, so a few chunks are enough to find it. Only those
are *probed*, which means computing all of their buckets. The others compute only the candidates'
buckets.
"""

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.vectors import with_repeats
from solar_stream.kernels import nets, probing, solar
from solar_stream.kernels.arrays import NO_DOCS, SCORE, DocIds, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.selection import distinct, highest
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import Match


class SolarMatch(Match):
    """Scores a product by how likely the chunks' networks find its buckets for this query."""

    width = solar.WIDTH

    def __init__(self, context: Context) -> None:
        self.context, request = context, context.request
        if context.models.nets and (index := context.products.buckets):
            self._nets, self._index = context.models.nets.table, index
            features, values = with_repeats(context.normalised()).arrays()
            self._activation = nets.activate(self._nets, features, values)
            self.chunks = len(self._activation[nets.ANSWERING])
            self._thorough = request.scoring == "paper" or request.exhaustive or bool(request.m)
            self._logits: Floats | None = None
            self._last_m: int | None = None
        self.answered = self.chunks > 0

    def candidates(self, depth: int) -> DocIds:
        if not self.chunks:
            return NO_DOCS
        context, logits = self.context, self._probe()
        if not self._thorough:
            query, share = (self._nets, self._activation), (context.passing, context.products.size)
            return solar.propose(*query, logits, self._index, context.allowed, share, depth)
        m = self._m(depth)
        while True:
            doc_ids = distinct(solar.posted(self._index, self._top(m)[0], context.allowed))
            if len(doc_ids) >= depth or m >= logits.shape[1] or context.request.m:
                return doc_ids[highest(self.signals(doc_ids)[:, SCORE].copy(), depth)]
            m *= 4

    def _probe(self) -> Floats:
        if self._logits is None:
            probe = solar.every_logit if self._thorough else _probe_one
            self._logits = probe(self._nets, self._activation)
        return self._logits

    def _m(self, depth: int) -> int:
        request, usual = self.context.request, max(2 * solar.BUCKETS, depth)
        return self._probe().shape[1] if request.exhaustive else request.m or usual

    def _top(self, m: int) -> tuple[NDArray[np.uint32], Floats]:
        """Return the slots of each net's m best buckets, and the lowest logit among them."""
        logits, self._last_m = self._probe(), m
        return solar.top_slots(self._nets, self._activation, logits, min(m, logits.shape[1]))

    def signals(self, doc_ids: DocIds) -> Floats:
        if not self.chunks:
            return np.zeros((len(doc_ids), self.width), np.float32)
        _, _, codes = self._index
        rows = solar.signals(self._nets, self._activation, doc_ids, codes)
        if self.context.request.scoring == "paper":
            rows[:, SCORE] = self._as_in_the_paper(codes[doc_ids])
        return rows

    def _as_in_the_paper(self, codes: NDArray[np.uint32]) -> Floats:
        """Return the mean of the probabilities, counting only buckets among a net's top m."""
        _, floors = self._top(self._m(len(codes)) if self._last_m is None else self._last_m)
        chunks = self._nets["chunk"][self._activation[nets.ANSWERING]]
        logits = self._probe()[np.arange(self.chunks), codes[:, chunks]]
        counted = np.exp(-np.logaddexp(0, -logits)) * (logits >= floors)
        return np.asarray(counted.mean(axis=1), np.float32)


@kernel
def _probe_one(table: nets.Table, activation: nets.Activation) -> Floats:
    return solar.probe(table, [activation])[0]  # type: ignore[no-any-return]


def warm_up(context: Context) -> None:
    """Compile the kernels, though there may be no net yet."""
    table, index, allowed = nets.Nets([]).table, context.products.tables[-1], context.allowed
    activation = nets.activate(table, *with_repeats("").arrays())
    logits, _ = _probe_one(table, activation), probing.coarse(np.zeros((1, 1), np.int8))
    solar.signals(table, activation, NO_DOCS, index[-1])
    solar.propose(table, activation, logits, index, allowed, (0, 0), 1)
    solar.top_slots(table, activation, solar.every_logit(table, activation), 1)
    solar.posted(index, NO_DOCS, allowed)
