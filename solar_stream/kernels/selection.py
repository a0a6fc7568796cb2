"""Top-k selection, sorting and removal of duplicates, for use inside kernels."""

import heapq
from typing import Any

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import DocIds, Floats, Indices
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import COMPARED, at_least, lowest_bit

_GROUPS_A_PLACE, _HIGHEST = 3, 2**31 - 1


@kernel
def highest(scores: Floats, k: int) -> Indices:
    """Return the indices of the k highest scores, and of any that tie with the last, in ascending
    order of index. The scores must be finite, and contiguous."""
    if not 0 < k < len(scores):
        return reaching(scores, np.float32(-np.inf))
    groups = (_GROUPS_A_PLACE * k + 31) // 32 * 32
    if 4 * groups > len(scores):
        return reaching(scores, _kth(scores, k))
    # The k-th highest of some groups' maxima is a floor that the top k all reach, and few others.
    # They are found as integers, because for floats the loop compiles to slow masked stores.
    peaks, bits = np.full(groups, ~_HIGHEST, np.int32), scores.view(np.int32)
    for start in range(0, len(scores) - groups + 1, groups):
        part = bits[start:]
        for i in range(groups):
            peaks[i] = max(peaks[i], _flipped(part[i]))
    for i in range(groups):
        peaks[i] = _flipped(peaks[i])
    indices = reaching(scores, _kth(peaks.view(np.float32), k))
    values = np.empty(len(indices), np.float32)
    for i in range(len(indices)):
        values[i] = scores[indices[i]]
    floor, kept = _kth(values, k), 0
    for i in range(len(indices)):
        indices[np.uint32(kept)] = indices[i]
        kept += values[i] >= floor
    return indices[:kept]


@kernel
def reaching(scores: Floats, floor: np.float32) -> Indices:
    """Return the indices of the scores that are at least this high."""
    indices, size = np.empty(len(scores) + 1, np.uint32), 0
    whole = len(scores) // COMPARED * COMPARED
    for start in range(0, whole, COMPARED):
        reached = at_least(np.int64(scores.ctypes.data) + 4 * start, floor)
        while reached:
            indices[np.uint32(size)] = start + lowest_bit(reached)
            size, reached = size + 1, reached & reached - 1
    for i in range(whole, len(scores)):
        indices[np.uint32(size)] = i
        size += scores[i] >= floor
    return indices[:size]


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
def _kth(values: Floats, k: int) -> np.float32:
    """Return the k-th highest value.

    It halves the range of the values' bits until it has that one. Each step is a pass with no
    branch, which is quicker than any heap for the few thousand values that it is given.
    """
    ordered = np.empty(len(values), np.int32)
    low, high = np.int32(_HIGHEST), np.int32(~_HIGHEST)
    for i in range(len(values)):
        ordered[i] = _flipped(np.float32(values[i] + np.float32(0)).view(np.int32))
        low, high = min(low, ordered[i]), max(high, ordered[i])
    while low < high:
        middle, count = np.int32((np.int64(low) + high + 1) >> 1), np.int32(0)
        above, below = high, low
        for i in range(len(ordered)):
            reaches = ordered[i] >= middle
            count = np.int32(count + reaches)
            above = min(above, ordered[i] if reaches else np.int32(_HIGHEST))
            below = max(below, np.int32(~_HIGHEST) if reaches else ordered[i])
        low, high = (low, below) if count < k else (above, above if count == k else high)
    return np.int32(_flipped(low)).view(np.float32)


@kernel
def _flipped(bits: np.int32) -> np.int32:
    """Turn a float's bits into an integer that is ordered as the float is, or back."""
    return np.int32(bits ^ bits >> 31 & _HIGHEST)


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
    table = np.zeros(table_size(len(values)) // 4, np.uint32)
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


@kernel
def peak(values: Floats) -> np.float32:
    """Return the highest value, or 0 if none is higher. Positive floats are ordered as their bits
    are, and integers vectorise."""
    found = np.int32(0)
    for i in range(len(values)):
        found = max(found, np.float32(values[i]).view(np.int32))
    return np.int32(found).view(np.float32)
