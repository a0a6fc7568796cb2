"""The lexical matcher: BM25 over two fields of terms.

The postings of the query's words and rarer n-grams find the candidates, and those are then scored
exactly. A common n-gram moves a score little and costs the most, so it is walked only if need be.
"""

from solar_stream.kernels import bm25, match_set
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import Match

_MOST_BUDGET, _ALL = 65_536, bm25.ALL  # Postings in each field.
_PRODUCTS_A_POSTING, _WALKED_FOR = 12, 50
RESCORED = 30
"""The fewest candidates to propose, as the walk's scores are rough."""


class LexicalMatch(Match):
    """Scores a product by BM25 over its title and its searched text."""

    width = bm25.WIDTH
    explained = (("title_bm25", bm25.TITLE_SCORE), ("text_bm25", bm25.TEXT_SCORE))
    total: int
    """How many of the allowed products match by their words."""
    matched: DocIds
    """Every product that does, allowed or not."""

    def __init__(self, context: Context) -> None:
        self.context, self._budget = context, 0
        self._walk(context.request.k)

    def _walk(self, depth: int) -> None:
        """Walk again if this depth calls for more postings than were walked."""
        context, products = self.context, self.context.products
        usual = budget_for(products.size, context.passing, depth)
        budget = _ALL if context.request.exhaustive else usual
        if budget > self._budget:
            (_, title, words, _), strict = context.reading, context.request.strict
            found = match_set.search(
                products.lexicon, products.keys, title, words, budget, context.allowed, strict
            )
            self._query, self._doc_ids, self._scores, whole, self._least = found[:5]
            self.total, self.matched = found[5:]
            self._budget = _ALL if whole else budget

    def candidates(self, depth: int) -> DocIds:
        if depth > _WALKED_FOR:
            self._walk(depth)
        context, whole, scores = self.context, self._budget == _ALL, self._scores
        if context.request.exhaustive:
            scores = self.signals(self._doc_ids)[:, SCORE].copy()
        wanted = max(depth, RESCORED)
        best = bm25.best(self._doc_ids, scores, context.allowed, context.products.keys, wanted)
        if len(best) < depth and not whole:
            self._walk(_ALL)
            return self.candidates(depth)
        return best

    def signals(self, doc_ids: DocIds) -> Floats:
        return bm25.signals(self.context.products.lexicon, self._query, self._least, doc_ids)

    def named_product(self) -> int | None:
        return self.context.reading.named


@kernel
def budget_for(size: int, passing: int, depth: int) -> int:
    """Return how many postings to walk in each field, if `passing` of `size` are allowed."""
    usual = min(size // _PRODUCTS_A_POSTING, _MOST_BUDGET)
    budget = max(usual, bm25.PER_CANDIDATE * max(depth, _WALKED_FOR))
    # Under a filter, it takes more postings to meet as many products that pass.
    return min(budget * (size + 1) // (passing + 1), _ALL)
