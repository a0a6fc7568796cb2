"""Features of how near a product's meaning is to the query's. They are all 0 unless the semantic
matcher knows one of the candidates."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import similarity
from solar_stream.kernels.arrays import NO_DOCS, SCORE, DocIds, Floats
from solar_stream.kernels.btree import NO_TREE
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.selection import highest
from solar_stream.kernels.similarity import CENTRED, KNOWN, VectorsView
from solar_stream.search.features.group import Candidates, Group
from solar_stream.search.matchers import SEMANTIC

_NAMES = ("semantic answered", "semantic gap", "semantic feedback")
_BESIDE_WORDS, _LEADERS = 0.75, 20


@kernel
def _fill(view: VectorsView, doc_ids: DocIds, lexical: Floats, own: Floats, out: Floats) -> None:
    """The feedback is a product's likeness to the leading candidates, as in Rocchio (1971). Those
    show what the query means in this catalog."""
    (answered, gap, feedback), known = out, np.flatnonzero(own[:, KNOWN])
    blended = np.empty(len(known), np.float32)
    for n, i in enumerate(known):
        blended[n] = lexical[i, SCORE] + _BESIDE_WORDS * own[i, CENTRED]
    if len(known):
        leaders = similarity.centre(view, doc_ids[known[highest(blended, _LEADERS)]])
        _from_the_best(own[:, CENTRED].copy(), lexical, known, gap)
        _from_the_best(similarity.dots(view, doc_ids, leaders), lexical, known, feedback)
        answered.fill(1)


@kernel
def _from_the_best(values: Floats, lexical: Floats, known: NDArray[np.int64], out: Floats) -> None:
    """Write how far each value is below the best. A product that has no vector yet is taken to be
    as near in meaning as it is in words."""
    low = high = values[known[0]]
    for i in known:
        low, high = min(low, values[i]), max(high, values[i])
    for i in range(len(out)):
        out[i] = (low - high) * (1 - lexical[i, SCORE])
    for i in known:
        out[i] = values[i] - high


def _fill_group(candidates: Candidates, out: Floats) -> None:
    if SEMANTIC in (signals := candidates.signals):
        view = candidates.context.products.vectors
        _fill(view, candidates.doc_ids, signals["lexical"], signals[SEMANTIC], out)


def warm_up() -> None:
    """Compile every kernel of the semantic matcher, so that no search has to."""
    query, everything = np.zeros(64, np.float32), np.empty(0, np.bool_)
    view = NO_TREE, NO_TREE, query
    similarity.nearest(view, np.zeros(1, np.int64), 0, everything, 1)
    similarity.dots(view, NO_DOCS, query)
    rows = similarity.signals(view, NO_DOCS, query)
    _fill(view, NO_DOCS, rows, rows, rows.reshape(len(_NAMES), 0))


GROUP = Group(_NAMES, _fill_group, {"semantic gap": 6.0, "semantic feedback": 4.5}, SEMANTIC)
