"""Reads the stored records of the best candidates, a page's worth in one kernel call."""

import msgpack
import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.btree import BTree, find
from solar_stream.kernels.hits import ARRAY32, FLOAT32, ITEM, UINT32, write
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import copy, u32
from solar_stream.kernels.selection import argsort_descending, highest

Row = tuple[float, int, tuple[str, str, bytes]]
"""A candidate's score, its index among the candidates, and the items of its `index.catalog.Stored`
record."""

_ARRAY3 = 0x93
_PREFIX = 1 + 2 * ITEM  # Before each record: an array of three, the score and the index.


def best(records: BTree, doc_ids: DocIds, scores: Floats, below: float, k: int) -> list[Row]:
    """Return the k best candidates that score less than `below`, and any that tie with the last.

    They come best first, and ties keep their order. Removed products are left out.
    """
    rows: list[Row] = msgpack.unpackb(_packed(records, doc_ids, scores, below, k))
    return rows


def ties_by_id(rows: list[Row]) -> list[Row]:
    if len({row[0] for row in rows}) < len(rows):
        rows.sort(key=lambda row: (-row[0], row[2][0]))
    return rows


@kernel
def _packed(
    records: BTree, doc_ids: DocIds, scores: Floats, below: float, k: int
) -> NDArray[np.uint8]:
    """Return the rows of `best` as one msgpack document. The records are msgpack already, so each
    needs only a few bytes before it."""
    left, values, count = np.empty(len(scores), np.uint32), np.empty(len(scores), np.float32), 0
    for i in range(len(scores)):
        left[count], values[count] = i, scores[i]
        count += scores[i] < below
    best = highest(values[:count], k)
    for i in range(len(best)):
        left[i], values[i] = left[best[i]], values[best[i]]
    order, keys = argsort_descending(values[: len(best)]), np.empty(len(best), np.uint64)
    for i in range(len(order)):
        order[i] = left[order[i]]
        keys[i] = doc_ids[order[i]]
    addresses, sizes = find(records, keys)
    out = np.empty(ITEM + _PREFIX * len(order) + sizes.sum(), np.uint8)
    at, count, floats = ITEM, 0, np.int64(scores.ctypes.data)
    for i in range(len(order)):
        if sizes[i]:
            out[at] = _ARRAY3
            write(out, at + 1, FLOAT32, u32(floats + 4 * order[i]))
            write(out, at + 1 + ITEM, UINT32, np.int64(order[i]))
            copy(np.int64(out.ctypes.data) + at + _PREFIX, addresses[i], sizes[i])
            at, count = at + _PREFIX + sizes[i], count + 1
    write(out, 0, ARRAY32, count)
    return out[:at]
