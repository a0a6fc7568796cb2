"""The click matcher: what shoppers saw and chose under this very query."""

import numpy as np

from solar_stream.index.clicks import tally
from solar_stream.kernels import evidence
from solar_stream.kernels.arrays import NO_DOCS, SCORE, DocIds, Floats
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import Match

_MOST = 256  # One event can name thousands of products. Only this many are looked up.


class ClickMatch(Match):
    """Scores a product by the clicks that it would have had, if every shopper had looked at it."""

    width = evidence.WIDTH
    explained = (("votes", evidence.VOTES), ("looks", evidence.CHANCES))

    def __init__(self, context: Context) -> None:
        self.context, self.counted = context, NO_DOCS
        """The products that the query has counts for."""
        if row := context.clicks.row(context.clicks_txn, context.key):
            counts = np.frombuffer(row.counts, np.float32).reshape(-1, tally.WIDTH)
            calendar = context.click_view.calendar
            decay = calendar.decay(row.time, calendar.now)
            rows = evidence.weighed(counts, row.shoppers, row.unplaced, decay)
            ranked = sorted(
                zip((-rows[:, SCORE]).tolist(), row.ids, range(len(counts)), strict=False)
            )
            places = {id_: place for _, id_, place in ranked[:_MOST]}
            present = context.catalog.present(context.txn, list(places))
            self.counted = np.array(list(present.values()), np.uint32)
            self._rows = rows[[*map(places.__getitem__, present), -1]]

    def candidates(self, depth: int) -> DocIds:
        if not len(self.counted):
            return NO_DOCS
        doc_ids, allowed = self.counted[self._rows[:-1, SCORE] > 0], self.context.allowed
        # All that may be matches, so that they can be counted.
        depth = max(depth, int(np.count_nonzero(self._rows[:, evidence.VOTES] >= tally.ALONE)))
        return (doc_ids[allowed[doc_ids]] if len(allowed) else doc_ids)[:depth]

    def signals(self, doc_ids: DocIds) -> Floats:
        if not len(self.counted):
            return np.zeros((len(doc_ids), self.width), np.float32)
        return evidence.gathered(self.counted, self._rows, doc_ids)
