"""The click matcher: what shoppers saw and chose under this very query."""

import numpy as np

from solar_stream.kernels import clicks, evidence
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import Match


class ClickMatch(Match):
    """Scores a product by the clicks that it would have had, if every shopper had looked at it."""

    width = evidence.WIDTH
    explained = (("votes", evidence.VOTES), ("looks", evidence.CHANCES))

    def __init__(self, context: Context) -> None:
        self.context, products = context, context.products
        keys = np.array([int.from_bytes(context.key)], np.uint64)
        self._found = clicks.counted(
            context.click_view.tables, products.ids, products.records, keys
        )
        self.counted, _ = self._found
        """The products that the query has counts for."""

    def candidates(self, depth: int) -> DocIds:
        return clicks.propose(self._found, self.context.allowed, depth)

    def signals(self, doc_ids: DocIds) -> Floats:
        return evidence.gathered(*self._found, doc_ids)
