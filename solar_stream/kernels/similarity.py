"""Finds and scores products by their vectors of meaning. `index.vectors` has the layout.

Reading every vector would take too long. So `nearest` compares only their signs, an eighth of the
bytes, and the products that it finds are then scored exactly.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.vectors import HEAD, PAGE
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.int8 import dot64
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import CACHE_LINE, bits_set, copy, f32, i64, prefetch

VectorsView: TypeAlias = tuple[BTree, BTree, Floats]
"""The vectors as kernels take them: their table, that of their signs, and their mean."""

CENTRED, KNOWN, WIDTH = range(1, 4)
"""The columns of the signals that follow `SCORE`, the cosine, and how many there are in all:
- the cosine less that with the catalog's mean, so that a product which is like everything loses;
- 1 if the product has a vector."""

_VALUES, _SCALE = HEAD.size, HEAD.size - 4
_LARGEST = 4_095  # Of the other side's values, so that no sum overflows.


@kernel
def nearest(
    view: VectorsView, signs: NDArray[np.int64], count: int, allowed: NDArray[np.bool_], k: int
) -> DocIds:
    """Return the k allowed products whose signs differ least from these, and any that tie."""
    pages, sizes = find(view[1], np.arange(-(-count // PAGE)).astype(np.uint64))
    never = 64 * len(signs) + 1
    distances, counts = np.full(count, never, np.uint16), np.zeros(never + 1, np.int64)
    for page in range(len(pages)):
        at = pages[page]
        for doc_id in range(page * PAGE, min(count, (page + 1) * PAGE) if sizes[page] else 0):
            differing, present = 0, 0
            for word in range(len(signs)):
                own = i64(at + 8 * word)
                differing, present = differing + bits_set(own ^ signs[word]), present | own
            if present and (not len(allowed) or allowed[doc_id]):
                distances[doc_id] = differing
                counts[differing] += 1
            at += 8 * len(signs)
    furthest, total = -1, 0
    while total < k and furthest + 1 < never:
        furthest += 1
        total += counts[furthest]
    found, total = np.empty(total + 1, np.uint32), 0
    for doc_id in range(count):
        found[total] = doc_id
        total += distances[doc_id] <= furthest
    return found[:total]


@kernel
def dots(view: VectorsView, doc_ids: DocIds, other: Floats) -> Floats:
    """Return the dot product of each product's vector with another, or NaN if it has none."""
    rows, sizes = find(view[0], doc_ids.astype(np.uint64))
    peak, whole = np.float32(1e-9), np.empty(len(other), np.int16)
    for value in other:
        peak = max(peak, abs(value))
    for i in range(len(other)):
        whole[i] = np.rint(other[i] * _LARGEST / peak)
    found = np.full(len(rows), np.nan, np.float32)
    for i in range(len(rows)):
        for offset in range(0, sizes[i + 4] if i + 4 < len(rows) else 0, CACHE_LINE):
            prefetch(rows[i + 4] + offset)
        if sizes[i] == _VALUES + len(whole):
            dot = dot64(rows[i] + _VALUES, np.int64(whole.ctypes.data), len(whole) // 64)
            found[i] = dot * f32(rows[i] + _SCALE) * peak / _LARGEST
    return found


@kernel
def signals(view: VectorsView, doc_ids: DocIds, query: Floats) -> Floats:
    cosines, usual = dots(view, doc_ids, query), dots(view, doc_ids, view[2])
    rows = np.zeros((len(doc_ids), WIDTH), np.float32)
    for i in range(len(rows)):
        if not np.isnan(cosines[i]):
            rows[i, SCORE], rows[i, CENTRED], rows[i, KNOWN] = cosines[i], cosines[i] - usual[i], 1
    return rows


@kernel
def centre(view: VectorsView, doc_ids: DocIds) -> Floats:
    """Return the mean of some products' vectors, less the catalog's mean."""
    (rows, sizes), mean = find(view[0], doc_ids.astype(np.uint64)), view[2]
    found, values = np.zeros(len(mean), np.float32), np.empty(len(mean), np.int8)
    for i in range(len(rows)):
        if sizes[i]:
            copy(np.int64(values.ctypes.data), rows[i] + _VALUES, len(values))
            scale = f32(rows[i] + _SCALE)
            for at in range(len(values)):
                found[at] += (scale * values[at] - mean[at]) / len(rows)
    return found
