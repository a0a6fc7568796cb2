"""The SOLAR matcher: top-m buckets in each chunk, their postings, and a rescoring."""

import numpy as np

from solar_stream.search import solar_kernels
from solar_stream.search.matcher import NO_NUMBERS, Context, Floats, Numbers
from solar_stream.vectors import vectorise

SIGNALS = ("score", "weakest chunk", "answered")

_FEW = 5_000  # A filter that passes no more than this is quicker to score whole.


class SolarMatch:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._paper = context.request.scoring == "paper"
        self.chunks = 0
        if (nets := context.models.nets) is not None:
            vector = vectorise(context.query)
            features, values = (
                np.frombuffer(vector.features, "<u4"),
                np.frombuffer(vector.values, "<f4"),
            )
            self._nets, self._activation = nets, solar_kernels.activate(nets, features, values)
            self.chunks, self._buckets = self._activation[-1].shape
            self._codes = context.catalog.buckets.codes.read(context.txn, context.count)
            self._floors: Floats | None = None

    def candidates(self, depth: int) -> Numbers:
        if not self.chunks:
            return NO_NUMBERS
        context, m = self._context, self._m(depth)
        passing = int(np.count_nonzero(context.allowed))
        if len(context.allowed) and passing <= _FEW and not context.request.m:
            self._top_slots(m)
            return self._best(np.flatnonzero(context.allowed).astype(np.uint32), depth)
        if passing and not context.request.m:
            m = min(self._buckets, m * context.count // passing)
        while True:
            slots = self._top_slots(m)
            if m == self._buckets:
                slots = slots[:m]  # One chunk's buckets hold every product.
            best = self._best(
                context.catalog.buckets.postings(context.txn, slots, context.count), depth
            )
            if len(best) >= depth or m == self._buckets or context.request.m:
                return best
            m = min(self._buckets, 4 * m)

    def _m(self, depth: int) -> int:
        request = self._context.request
        if request.exhaustive:
            return int(self._buckets)
        return int(min(self._buckets, request.m or max(10, depth // 3)))

    def _top_slots(self, m: int) -> np.typing.NDArray[np.int64]:
        slots, self._floors = solar_kernels.top_slots(self._nets, self._activation, m)
        return slots

    def _best(self, postings: Numbers, depth: int) -> Numbers:
        assert self._floors is not None
        postings.flags.writeable = False  # Or numba would compile the kernel a second time.
        return solar_kernels.best(
            self._nets,
            self._activation,
            self._floors,
            postings,
            self._codes,
            self._context.allowed,
            depth,
            self._paper,
        )

    def signals(self, numbers: Numbers) -> Floats:
        if not self.chunks:
            return np.zeros((len(numbers), len(SIGNALS)), np.float32)
        if self._floors is None:
            self._top_slots(self._m(len(numbers)))
        assert self._floors is not None
        return solar_kernels.signals(
            self._nets, self._activation, self._floors, numbers, self._codes, self._paper
        )
