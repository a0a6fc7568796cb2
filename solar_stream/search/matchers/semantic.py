"""The semantic matcher: products whose text means what the query does, in whatever words."""

from collections.abc import Sequence

import numpy as np

from solar_stream.index.vectors import signs_of
from solar_stream.kernels import bm25, similarity
from solar_stream.kernels.arrays import NO_DOCS, DocIds, Floats
from solar_stream.search.context import Context
from solar_stream.search.matchers import SEMANTIC, check_enabled
from solar_stream.search.matchers.match import DEPTH, Match

_RESCORED = 10  # For each candidate, this many are chosen by their signs and scored exactly.


class SemanticMatch(Match):
    """Scores a product by the cosine between its vector and the query's."""

    width = similarity.WIDTH

    def __init__(self, context: Context) -> None:
        check_enabled(SEMANTIC, context.models.optional)
        self.context, self._query, encoder = context, None, context.models.encoder
        if (
            encoder
            and encoder.identity == context.products.encoded_by
            and (text := _meant(context))
        ):
            self._query = encoder.of_query(text)
        self.answered = self._query is not None

    def candidates(self, depth: int) -> DocIds:
        if self._query is None:
            return NO_DOCS
        context, products = self.context, self.context.products
        wanted = products.count if context.request.exhaustive else _RESCORED * max(depth, DEPTH)
        signs, vectors = signs_of(self._query), products.vectors
        near = similarity.nearest(vectors, signs, products.count, context.allowed, wanted)
        cosines = similarity.dots(vectors, near, self._query)
        return bm25.best(near, cosines, context.allowed, products.keys, depth)

    def signals(self, doc_ids: DocIds) -> Floats:
        if self._query is None:
            return np.zeros((len(doc_ids), self.width), np.float32)
        return similarity.signals(self.context.products.vectors, doc_ids, self._query)

    def has_score(self, signals: Sequence[float]) -> bool:
        return bool(signals[similarity.KNOWN])


def _meant(context: Context) -> str:
    """Return the query with its typos corrected, as the encoder makes little of a misspelt word."""
    if not (isinstance(query := context.query, str) and any(map(str.isalnum, query))):
        return ""
    meant = {a.spelling: b.spelling for a, b in context.corrections.items()}
    return " ".join([meant.get(word.lower(), word) for word in query.split()])
