"""Reads what shoppers did under one query, in place from the click index."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.clicks import tally
from solar_stream.index.clicks.tally import ALONE, Row
from solar_stream.kernels import evidence, unpacking
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.btree import BTree, find, find_text
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import big_endian, copy
from solar_stream.kernels.selection import argsort_descending

ClickView: TypeAlias = tuple[BTree, BTree, NDArray[np.float64], float, float]
"""The click index as kernels take it: the queries' counts, the products' histories, the calendar,
the half-life, and the time after which a product is new. The calendar has a row of its `starts`,
and one of its `elapsed`."""
Counted: TypeAlias = tuple[DocIds, Floats]
"""The products that a query has counts for, best first. And their signals, with one more row for
any other product."""

_MOST = 256  # One event can name thousands of products. Only this many are looked up.
_ITEMS = len(Row._fields)


@kernel
def counted(view: ClickView, ids: BTree, records: BTree, keys: NDArray[np.uint64]) -> Counted:
    """Read the counts under a query's key. `keys` holds that, or nothing."""
    queries, _, spans, half_life, _ = view
    addresses, sizes = find(queries, keys)
    for i in range(len(keys)):
        if sizes[i]:
            time, shoppers, unplaced, names, counts = _unpacked(addresses[i])
            decay = np.exp2(-active_since(time, spans) / half_life)
            return _present(
                ids, records, names, evidence.weighed(counts, shoppers, unplaced, decay)
            )
    return np.empty(0, np.uint32), np.zeros((1, evidence.WIDTH), np.float32)


@kernel
def _unpacked(at: int) -> tuple[float, float, float, NDArray[np.int64], Floats]:
    """Do what `Row.unpack` does. Each id is given as its address and its length."""
    items, at = unpacking.head(at)
    time, at = unpacking.number(at)
    shoppers = unplaced = 0.0
    if items == _ITEMS:
        parts, at = unpacking.head(at)
        for _ in range(parts + 1):  # The first event's place, and the turnover.
            _, at = unpacking.number(at)
        shoppers, at = unpacking.number(at)
        unplaced, at = unpacking.number(at)
    size, at = unpacking.head(at)
    names, counts = np.empty((size, 2), np.int64), np.zeros((size, tally.WIDTH), np.float32)
    for i in range(size):
        length, at = unpacking.head(at)
        names[i, 0], names[i, 1], at = at, length, at + length
        if items != _ITEMS:  # Format 1 maps each id to its count.
            votes, at = unpacking.number(at)
            counts[i, tally.VOTES] = counts[i, tally.WORTH] = counts[i, tally.UNPLACED] = votes
            counts[i, tally.LEARNT] = 1
            shoppers = unplaced = shoppers + votes
    if items == _ITEMS:
        length, at = unpacking.head(at)
        copy(np.int64(counts.ctypes.data), at, min(length, counts.nbytes))
    return time, shoppers, unplaced, names, counts


@kernel
def _present(ids: BTree, records: BTree, names: NDArray[np.int64], rows: Floats) -> Counted:
    """Keep the best rows whose products are in the catalog."""
    scores = np.empty(len(names), np.float32)
    for i in range(len(names)):
        scores[i] = rows[i, SCORE]
    order = argsort_descending(scores)[:_MOST]
    keys = np.full(len(order), 2**63 - 1, np.uint64)
    for i in range(len(order)):
        at, size = find_text(ids, names[order[i], 0], names[order[i], 1])
        keys[i] = big_endian(at) if size else keys[i]
    _, sizes = find(records, keys)
    doc_ids, count = np.empty(len(order), np.uint32), 0
    kept = np.empty((len(order) + 1, evidence.WIDTH), np.float32)
    for i in range(len(order) + 1):
        if i == len(order) or sizes[i]:
            for column in range(evidence.WIDTH):
                kept[count, column] = rows[np.int64(order[i]) if i < len(order) else -1, column]
        if i < len(order) and sizes[i]:
            doc_ids[count], count = keys[i], count + 1
    if not count:
        kept[:] = 0
    return doc_ids[:count], kept[: count + 1]


@kernel
def propose(found: Counted, allowed: NDArray[np.bool_], depth: int) -> DocIds:
    """Return the best that were chosen, and all that may be matches, to be counted."""
    (doc_ids, rows), firm = found, 0
    for i in range(len(doc_ids)):
        firm += rows[i, evidence.VOTES] >= ALONE
    best, count = np.empty(len(doc_ids), np.uint32), 0
    for i in range(len(doc_ids)):
        if rows[i, SCORE] > 0 and (not len(allowed) or allowed[doc_ids[i]]):
            best[count], count = doc_ids[i], count + 1
    return best[: min(count, max(depth, firm))]


@kernel
def active_since(time: float, spans: NDArray[np.float64]) -> float:
    """Return the seconds from a time until now that were not idle, as a `Calendar` counts them."""
    span, after = -1, spans.shape[1] - 1
    while after - span > 1:
        middle = (span + after) // 2
        span, after = (middle, after) if spans[0, middle] <= time else (span, middle)
    before = min(spans[1, span] + time - spans[0, span], spans[1, span + 1]) if span >= 0 else 0.0
    return float(spans[1, -1] - before)
