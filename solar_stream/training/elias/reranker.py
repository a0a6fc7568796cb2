"""ELIAS's sparse re-ranker (its appendix C.2): a linear classifier for each product, trained on
the queries for which the index puts that product among its best."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array, vstack

from solar_stream.kernels.elias import FAMILY
from solar_stream.kernels.linear import Linear
from solar_stream.kernels.selection import highest
from solar_stream.models.elias import EliasIndex
from solar_stream.records import Query
from solar_stream.training.builds import svm
from solar_stream.training.builds.corpus import Corpus
from solar_stream.training.builds.matrices import Indices, Matrix, by_entry
from solar_stream.util.threads import ThreadPool

_THRESHOLD = 0.05
_AT_ONCE = 512


def fit(index: EliasIndex, corpus: Corpus, vectors: Matrix, top: int, pool: ThreadPool) -> Linear:
    """Train the re-ranker. A product's positives are the queries that it answers, and its negatives
    are the other queries that have it among their `top` results.

    The corpus's products must be in the order of the index's labels, and `vectors` holds the TF-IDF
    vectors of its queries.
    """

    def best(queries: Sequence[Query]) -> Matrix:
        found: list[Indices] = []
        for query in map(index.encode, queries):
            assert query  # The encoder was trained on it.
            labels, scores = query.reach(index.beam)
            found.append(labels[highest(scores, top)])
        starts = np.cumsum([0, *map(len, found)], dtype=np.int32)
        minus = np.full(starts[-1], -1, np.int8)
        return csr_array((minus, np.concatenate(found), starts), (len(found), len(corpus.keys)))

    parts = [corpus.queries[at : at + _AT_ONCE] for at in range(0, len(corpus.queries), _AT_ONCE)]
    proposed = vstack(pool.map("Searching ELIAS for the re-ranker", best, parts), format="csr")
    by_product = (proposed + 2 * corpus.answers.astype(np.int8)).sign().T.tocsr()
    del proposed

    def fit_family(first: int) -> svm.Family:
        family = by_product[first : first + FAMILY]
        rows, places = np.unique(family.indices, return_inverse=True)
        labels = np.zeros((len(rows), family.shape[0]), np.int8)
        labels[places, by_entry(family, np.arange(family.shape[0]))] = family.data
        return svm.fit(vectors, rows, labels, _THRESHOLD)

    firsts = range(0, len(corpus.keys), FAMILY)
    return svm.joined(pool.map("Training ELIAS's re-ranker", fit_family, firsts), first=0)
