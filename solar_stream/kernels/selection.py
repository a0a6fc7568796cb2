"""Top-k selection, sorting and removal of duplicates, for use inside kernels."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import DocIds, Floats, Indices
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import COMPARED, at_least, lowest_bit

_BINS = 256
_FEW = 8  # So few values are quicker to sort.


@kernel
def highest(scores: Floats, k: int) -> Indices:
    """Return the indices of the k highest scores, and of any that tie with the last, in ascending
    order of index. The scores must be finite, and contiguous."""
    indices, size = _above_a_floor(scores, k)
    if size <= k:
        return indices[:size]
    values = np.empty(size, np.float32)
    for i in range(size):
        values[i] = scores[indices[i]]
    floor, kept = _kth(values, k), 0
    for i in range(size):
        index = indices[np.uint32(kept)] = indices[i]
        kept += scores[index] >= floor
    return indices[:kept]


@kernel
def leading(doc_ids: DocIds, scores: Floats, keys: NDArray[np.uint64], k: int) -> DocIds:
    """Return the k doc ids with the highest scores, in any order. Lower keys win ties, so it is
    quick even if millions tie. Scores and keys are by doc id."""
    if len(doc_ids) <= k:
        return doc_ids.copy()
    heap = [(scores[doc_id], ~keys[doc_id], doc_id) for doc_id in doc_ids[:k]]
    heapq.heapify(heap)
    floor, tie_break, _ = heap[0]
    for doc_id in doc_ids[k:]:
        if scores[doc_id] > floor or (scores[doc_id] == floor and ~keys[doc_id] > tie_break):
            heapq.heapreplace(heap, (scores[doc_id], ~keys[doc_id], doc_id))
            floor, tie_break, _ = heap[0]
    return np.array([doc_id for _, _, doc_id in heap], np.uint32)


@kernel
def _above_a_floor(scores: Floats, k: int) -> tuple[Indices, int]:
    """Cheaply rule out scores that cannot be in the top k. Return the others' indices and count.

    The scores are split into at least k groups. Each group has a score as high as the lowest of the
    groups' maxima, so no score below that can be in the top k.
    """
    groups, floor = (k + 7) // 8 * 8, np.float32(-np.inf)
    if 0 < 8 * groups <= len(scores):
        peaks = np.full(groups, floor, np.float32)
        for start in range(0, len(scores) - groups + 1, groups):
            for i in range(groups):
                score = scores[np.uint32(start + i)]
                peaks[i] = score if score > peaks[i] else peaks[i]
        floor = peaks[0]
        for i in range(groups):
            floor = min(floor, peaks[i])
    indices, size = np.empty(len(scores) + 1, np.uint32), 0
    sparse = len(scores) // COMPARED * COMPARED if floor > -np.inf else 0
    for start in range(0, sparse, COMPARED):
        reached = at_least(np.int64(scores.ctypes.data) + 4 * start, floor)
        while reached:
            indices[np.uint32(size)] = start + lowest_bit(reached)
            size, reached = size + 1, reached & reached - 1
    for i in range(sparse, len(scores)):
        indices[np.uint32(size)] = i
        size += scores[i] >= floor
    return indices, size


@kernel
def _kth(values: Floats, k: int) -> np.float32:
    """Return the k-th highest value, overwriting `values`.

    It narrows the range with histograms, which avoid a heap's unpredictable branches.
    """
    size, counts = len(values), np.empty(_BINS + 1, np.uint32)
    while True:
        if size <= _FEW:
            return np.float32(values[argsort_descending(values[:size])[k - 1]])
        low = high = values[0]
        for i in range(size):
            low = values[i] if values[i] < low else low
            high = values[i] if values[i] > high else high
        if low == high:
            return np.float32(low)
        start, scale = np.float64(low), _BINS / (np.float64(high) - np.float64(low))
        for i in range(len(counts)):
            counts[i] = 0
        for i in range(size):
            counts[np.uint32((values[i] - start) * scale)] += 1
        chosen, kept = _BINS, 0
        while counts[chosen] < k:
            k -= counts[chosen]
            chosen -= 1
        for i in range(size):
            value = values[np.uint32(kept)] = values[i]
            kept += np.uint32((value - start) * scale) == chosen
        size = kept


@kernel
def argsort_descending(scores: Floats) -> Indices:
    """Return the indices in descending order of score. Ties keep their order.

    It is a Shell sort, because numba takes seconds to compile its own sort.
    """
    order = np.empty(len(scores), np.uint32)
    for i in range(len(order)):
        order[i] = i
    gap = len(order)
    while gap > 1:
        gap = gap * 3 // 7 if gap > 8 else 1
        for i in range(gap, len(order)):
            moving, at = order[i], i
            while at >= gap and (
                scores[order[at - gap]] < scores[moving]
                or (scores[order[at - gap]] == scores[moving] and order[at - gap] > moving)
            ):
                order[at] = order[at - gap]
                at -= gap
            order[at] = moving
    return order


@kernel
def distinct(values: NDArray[Any]) -> NDArray[Any]:
    """Return the integers without duplicates, in order of first appearance."""
    table = np.zeros(table_size(len(values)), np.uint32)
    kept, count, mask = np.empty_like(values), 0, len(table) - 1
    for value in values:
        slot = np.int64(value) * 0x9E3779B1 >> 16 & mask
        while table[slot] and kept[table[slot] - 1] != value:
            slot = slot + 1 & mask
        if not table[slot]:
            kept[count], table[slot] = value, count + 1
            count += 1
    return kept[:count]


@kernel
def table_size(entries: int) -> int:
    """Return a size that keeps a hash table nearly empty, so a miss is one predictable branch."""
    size = 1_024
    while size < 16 * entries:
        size *= 2
    return size
