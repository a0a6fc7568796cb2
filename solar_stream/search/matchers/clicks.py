"""The click matcher: the products that this very query has led to."""

import numpy as np

from solar_stream.kernels.arrays import NO_DOCS, DocIds, Floats
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import Match

_ROUNDING = 1.001  # A little more than a held-out click is taken off, so that none of it is left.


class ClickMatch(Match):
    """Scores a product by the decayed count of this query's clicks on it."""

    def __init__(self, context: Context) -> None:
        counts = context.clicks.counts(context.clicks_txn, context.query, context.key)
        for click in context.held_out:
            own = context.weight_now(click) * _ROUNDING
            counts |= {id_: counts[id_] - own for id_ in click.event.products if id_ in counts}
        self.context = context
        self._counts: dict[int, float] = {}
        if counts:
            ranked = [id_ for _, id_ in sorted([(-n, id_) for id_, n in counts.items() if n > 0])]
            present = context.catalog.present(context.txn, ranked)
            self._counts = {doc_id: counts[id_] for id_, doc_id in present.items()}

    def candidates(self, depth: int) -> DocIds:
        if not self._counts:
            return NO_DOCS
        doc_ids, allowed = np.array(list(self._counts), np.uint32), self.context.allowed
        return (doc_ids[allowed[doc_ids]] if len(allowed) else doc_ids)[:depth]

    def signals(self, doc_ids: DocIds) -> Floats:
        if not self._counts:
            return np.zeros((len(doc_ids), 1), np.float32)
        counts = [self._counts.get(doc_id, 0) for doc_id in doc_ids.tolist()]
        return np.array(counts, np.float32).reshape(-1, 1)
