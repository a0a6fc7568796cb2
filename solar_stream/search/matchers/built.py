"""The matcher of a build: its best products that are in the catalog and pass the filters."""

import numpy as np

from solar_stream.kernels.labels import present, seated, spread
from solar_stream.kernels.selection import highest
from solar_stream.models.build import KNOWN, SIGNALS, Build
from solar_stream.search.context import Context
from solar_stream.search.matchers.match import NO_NUMBERS, Floats, Numbers

_FEW = 500  # A filter that passes no more than this is quicker to score whole.
_CANDIDATES_A_PATH = 10


class BuiltMatch:
    """With no build yet, it finds nothing."""

    def __init__(self, context: Context, build: Build | None) -> None:
        self._context, self._query = context, None
        if build:
            build.roster.hurry(context.catalog, context.txn, context.products.count)
            # In this order, so that the query knows of every slot that has a seat.
            self._build, self._seats = build, build.roster.seats
            self._query = build.encode(context.query)
        self.answers = self._query is not None

    def candidates(self, depth: int) -> Numbers:
        if self._query is None:
            return NO_NUMBERS
        context, request, build = self._context, self._context.request, self._build
        catalog = context.products.records, context.products.count, context.allowed
        if request.exhaustive:
            count = len(self._seats.numbers)
            slots, scores = np.arange(count, dtype=np.int32), np.zeros(count, np.float32)
            return self._best(present(slots, scores, self._seats.numbers, *catalog, count), depth)
        beam = request.beam or max(build.beam, depth // _CANDIDATES_A_PATH)
        if len(context.allowed) and not request.beam:
            if context.passing <= _FEW:
                return self._best(np.flatnonzero(context.allowed).astype(np.uint32), depth)
            beam = beam * context.products.size // context.passing
        wanted = max(depth, build.reranked)
        while True:
            slots, scores = self._query.reach(beam)
            numbers = present(slots, scores, self._seats.numbers, *catalog, wanted)
            if len(numbers) >= depth or beam >= build.widest or request.beam:
                return self._best(numbers, depth) if build.reranked else numbers
            beam *= 4

    def _best(self, numbers: Numbers, depth: int) -> Numbers:
        rows = self.signals(numbers)
        known = rows[:, KNOWN] > 0
        return numbers[known][highest(rows[known, 0], depth)]

    def signals(self, numbers: Numbers) -> Floats:
        rows = np.zeros((len(numbers), len(SIGNALS)), np.float32)
        if self._query is not None:
            places, slots = seated(numbers, self._seats.slots, len(self._seats.numbers))
            spread(self._query.signals(slots), places, rows)
        return rows
