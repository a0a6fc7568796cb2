"""The SOLAR matcher: top-m buckets in each chunk, their postings, and a rescoring."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.database import Transaction
from solar_stream.index.catalog import Catalog
from solar_stream.records import Query
from solar_stream.search import solar_kernels
from solar_stream.search.ensemble import Ensemble
from solar_stream.search.request import Request
from solar_stream.vectors import vectorise


class Candidates(NamedTuple):
    numbers: NDArray[np.uint32]
    scores: NDArray[np.float32]
    chunks: int


_NONE = Candidates(np.empty(0, np.uint32), np.empty(0, np.float32), 0)


def match(
    query: Query, request: Request, ensemble: Ensemble, catalog: Catalog, txn: Transaction
) -> Candidates:
    if (nets := ensemble.nets) is None:
        return _NONE
    vector = vectorise(query)
    features, values = np.frombuffer(vector.features, "<u4"), np.frombuffer(vector.values, "<f4")
    activation = solar_kernels.activate(nets, features, values)
    chunks, buckets = activation[-1].shape
    if not chunks:
        return _NONE
    m = buckets if request.exhaustive else min(buckets, request.m or max(10, request.k))
    slots, floors = solar_kernels.top_slots(nets, activation, m)
    if request.exhaustive:
        slots = slots[:buckets]  # One chunk's buckets hold every product.
    count = catalog.numbered(txn)
    postings, codes = catalog.buckets.postings(txn, slots, count), catalog.buckets.codes(txn, count)
    paper = request.scoring == "paper"
    best = solar_kernels.rescore(nets, activation, floors, postings, codes, request.k, paper)
    return Candidates(*best, chunks)
