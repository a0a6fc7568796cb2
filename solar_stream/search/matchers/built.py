"""The `Match` of every built matcher: a build's best products that are in the catalog and pass the
filters."""

from collections.abc import Sequence

import numpy as np

from solar_stream.kernels.arrays import NO_DOCS, SCORE, DocIds, Floats
from solar_stream.kernels.labels import KNOWN, WIDTH, labelled, present, spread
from solar_stream.kernels.selection import highest
from solar_stream.search.context import Context
from solar_stream.search.matchers import check_enabled
from solar_stream.search.matchers.match import Match

_FEW = 500  # If no more products than this pass the filters, it is quicker to score them all.
_CANDIDATES_A_PATH = 10


class BuiltMatch(Match):
    """Searches the current build of one built matcher. With no build yet, it finds nothing."""

    def __init__(self, context: Context, name: str) -> None:
        check_enabled(name, context.models.built)
        self.context, self._query = context, None
        if build := context.models.built[name]:
            build.label_map.follow_if_few(context.catalog, context.txn, context.products.count)
            # Read the assignment first, so that the encoded query knows every label in it.
            self._build, (self._doc_ids, self._labels) = build, build.label_map.assignment
            self._query = build.encode(context.normalised())
        self.answered = self._query is not None

    def candidates(self, depth: int) -> DocIds:
        if self._query is None:
            return NO_DOCS
        context, request, build = self.context, self.context.request, self._build
        catalog = context.products.records, context.products.count, context.allowed
        if request.exhaustive:
            count = len(self._doc_ids)
            labels, scores = np.arange(count, dtype=np.int32), np.zeros(count, np.float32)
            return self._best(present(labels, scores, self._doc_ids, *catalog, count), depth)
        beam = request.beam or max(build.beam, depth // _CANDIDATES_A_PATH)
        if len(context.allowed) and not request.beam:
            if context.passing <= _FEW:
                return self._best(np.flatnonzero(context.allowed).astype(np.uint32), depth)
            beam = beam * context.products.size // context.passing
        wanted = max(depth, build.reranked)
        while True:
            labels, scores = self._query.reach(beam)
            doc_ids = present(labels, scores, self._doc_ids, *catalog, wanted)
            if len(doc_ids) >= depth or beam >= build.widest or request.beam:
                return self._best(doc_ids, depth) if build.reranked else doc_ids
            beam *= 4

    def _best(self, doc_ids: DocIds, depth: int) -> DocIds:
        rows = self.signals(doc_ids)
        known = rows[:, KNOWN] > 0
        return doc_ids[known][highest(rows[known, SCORE], depth)]

    def has_score(self, signals: Sequence[float]) -> bool:
        return bool(signals[KNOWN])

    def signals(self, doc_ids: DocIds) -> Floats:
        rows = np.zeros((len(doc_ids), WIDTH), np.float32)
        if self._query is not None:
            places, labels = labelled(doc_ids, self._labels, len(self._doc_ids))
            spread(self._query.signals(labels), places, rows)
        return rows
