"""The lexical matcher: BM25 over two fields of terms.

The postings of the query's rarer terms find the candidates, and those are then scored exactly. A
very common term moves a score little and costs the most, so it is walked only if it has to be.
"""

import numpy as np

from solar_stream import limits
from solar_stream.analysis import terms, text
from solar_stream.kernels import bm25
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import DEPTH, Match

_PER_CANDIDATE, _MOST_BUDGET, _ALL = 40, 65_536, 2**60  # Postings in each field.
_PRODUCTS_A_POSTING = 12
_RESCORED = 40  # The fewest candidates to propose if some terms were not walked.
_LONGEST_WORDLIKE = 4  # 3d, ps5 and usb3 are words, though they hold digits.


class LexicalMatch(Match):
    """Scores a product by BM25 over its title and its searched text."""

    width = bm25.WIDTH
    explained = (("title_bm25", bm25.TITLE_SCORE), ("text_bm25", bm25.TEXT_SCORE))

    def __init__(self, context: Context) -> None:
        self.context, query = context, context.query
        packed = terms.of_title(query) + terms.of_text(query) if isinstance(query, str) else b""
        self._terms = np.frombuffer(packed, terms.TERM)
        self._budget = 0
        self._walk(context.request.k)

    def _walk(self, depth: int) -> None:
        """Walk again if this depth calls for more postings than were walked."""
        context, products, size = self.context, self.context.products, self.context.products.size
        usual = min(size // _PRODUCTS_A_POSTING, _MOST_BUDGET)
        budget = max(usual, _PER_CANDIDATE * max(depth, DEPTH))
        # Under a filter, it takes more postings to meet as many products that pass.
        budget = budget * (size + 1) // (context.passing + 1)
        budget = _ALL if context.request.exhaustive else min(budget, _ALL)
        if budget > self._budget:
            self._walked, whole = bm25.walk(products.lexicon, products.keys, self._terms, budget)
            self._budget = _ALL if whole else budget

    def candidates(self, depth: int) -> DocIds:
        if depth > DEPTH:
            self._walk(depth)
        context, whole = self.context, self._budget == _ALL
        wanted = depth if whole else max(depth, _RESCORED)
        best = bm25.best(self._walked, context.allowed, context.products.keys, wanted)
        if len(best) < depth and not whole:
            self._walk(_ALL)
            return self.candidates(depth)
        return best

    def signals(self, doc_ids: DocIds) -> Floats:
        return bm25.signals(self.context.products.lexicon, self._walked, doc_ids)

    def named_product(self) -> int | None:
        """Return the doc id of the product whose id is the query, unless the query is also an
        ordinary word or number in the catalog's text."""
        context = self.context
        if not isinstance(context.query, str):
            return None
        query, catalog, txn = context.query.strip(), context.catalog, context.txn
        if not 0 < len(query.encode()) <= limits.ID_BYTES:
            return None
        found = catalog.present(txn, [*dict.fromkeys((query, query.upper(), query.lower()))])
        if not found:
            return None
        number = query.replace(".", "").isdigit()
        code = len(query) > _LONGEST_WORDLIKE and not number and any(map(str.isdigit, query))
        if not code and (words := text.words(query)):
            # A number in a description is chance, but a word in a field is a real match.
            hashed = map(terms.title_word if number else terms.text_word, words)
            if all(catalog.lexicon.holds(txn, term, context.products.count) for term in hashed):
                return None
        return next(iter(found.values()))
