"""The compiled inner loops of SOLAR's inference (section 3.3 of the paper).

`probe` computes every bucket of a few chunks. `propose` reads the products in the top buckets, and
cuts those down. `signals` scores what is left. A *slot* is chunk * B + bucket, and a product's
*code* is its bucket in each chunk. The tests compare these kernels with a numpy version.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.buckets import SLOTS_PER_LIST
from solar_stream.kernels import postings
from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.btree import BTree
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import prefetch, u32
from solar_stream.kernels.nets import ANSWERING, Activation, Table, all_logits, some_logits
from solar_stream.kernels.postings import ADDRESS, LENGTH, NAME
from solar_stream.kernels.probing import rough_logits
from solar_stream.kernels.selection import distinct, highest

BucketsView: TypeAlias = tuple[BTree, int, NDArray[Any]]
"""A bucket index as kernels take it: its postings, the number of doc ids in a segment, and the code
of each doc id."""
_Read: TypeAlias = tuple[NDArray[np.uint32], DocIds]  # Slots, and the allowed products in them.

BUCKETS = 40
"""The fewest top buckets to read in each probed chunk."""
# For a first and a second look: the buckets to read, and the least that pruning first keeps, as a
# multiple of the square of the number of chunks.
_LOOKS = (BUCKETS, 2), (4 * BUCKETS, 16)
_UNSURE = -3.5  # A mean log-probability, so about 3%.
_LEAST_SCORED = 16  # Pruning is not exact, so a few more than a page are kept.
_FEW = 5_000  # If no more products than this pass the filters, it is quicker to score them all.
_RUNS_AHEAD, _CODES_AHEAD = 4, 32  # How far ahead of their use they are prefetched.

WEAKEST_CHUNK, ANSWERED, WIDTH = 1, 2, 3
"""The columns of the signals that follow `SCORE`, and how many there are in all."""


@kernel
def probed(chunks: int) -> int:
    """Return how many chunks to probe: three in eight, and at least three if there are that many. A
    model with more chunks relies less on each, so it needs more of them."""
    return min(chunks, max(3, -(-3 * chunks // 8)))


@kernel
def probe(nets: Table, activations: Sequence[Activation]) -> Floats:
    """Return [queries, chunks, buckets]: rough logits from the nets that each query probes."""
    width, buckets = activations[0][1].shape[1], nets[0].buckets if len(nets) else 0
    logits = np.empty((len(activations), probed(len(nets)), buckets), np.float32)
    layers = np.empty((len(activations), width), np.int16)
    scales, out = np.empty(len(activations), np.float32), np.empty(len(activations), np.int64)
    for index in range(len(nets)):
        count = 0
        for q in range(len(activations)):
            answering, hidden, own_scales = activations[q]
            for i in range(probed(len(answering))):
                if answering[i] == index:
                    for unit in range(width):
                        layers[count, unit] = hidden[i, unit]
                    scales[count], out[count] = own_scales[i], logits[q, i].ctypes.data
                    count += 1
        if count:
            rough_logits(nets[index], layers, scales, out[:count])
    return logits


@kernel
def propose(
    nets: Table,
    activation: Activation,
    logits: Floats,
    index: BucketsView,
    allowed: NDArray[np.bool_],
    share: tuple[int, int],
    depth: int,
) -> DocIds:
    """Return about the best `depth` of the allowed products, given one query's `probe`. `share` is
    how many products are allowed, and how many there are.

    When the nets are unsure, the right product is often not in their top buckets. So if even the
    best that is found is unlikely, it looks again, further down, unless it has every allowed one.
    """
    chunks, doc_ids = len(activation[ANSWERING]), np.empty(0, np.uint32)
    logits, last, (passing, _) = logits[: probed(chunks)], max(depth, _LEAST_SCORED), share
    if not chunks:
        return doc_ids
    read = doc_ids, doc_ids
    for least, kept in _LOOKS:
        read = _candidates(nets, activation, logits, index, allowed, share, (least, depth), read)
        first = max(kept * max(chunks, 8) ** 2, 4 * depth)
        doc_ids, best = _prune(nets, activation, logits, read[1], index[2], first, last)
        if best > _UNSURE or depth >= _LOOKS[-1][0] or len(doc_ids) == passing:
            break
    return doc_ids


@kernel
def _candidates(
    nets: Table,
    activation: Activation,
    logits: Floats,
    index: BucketsView,
    allowed: NDArray[np.bool_],
    share: tuple[int, int],
    fewest: tuple[int, int],
    read: _Read,
) -> _Read:
    """Add the top buckets to what has been read. `fewest` is the number of buckets to read and of
    products to find, in each probed chunk."""
    (passing, size), (least, depth), buckets = share, fewest, logits.shape[1]
    if len(allowed) and passing <= _FEW:
        doc_ids, count = np.empty(passing + 1, np.uint32), 0
        for doc_id in range(len(allowed)):
            if allowed[doc_id] and count < passing:
                doc_ids[count], count = doc_id, count + 1
        return read[0], doc_ids[:count]
    m, (slots, doc_ids) = max(least, depth) * max(size, 1) // max(passing, 1), read
    while True:
        top, _ = top_slots(nets, activation, logits, min(m, buckets))
        if len(slots):
            top = distinct(np.concatenate((slots, top)))
            doc_ids = np.concatenate((doc_ids, posted(index, top[len(slots) :], allowed)))
        else:
            doc_ids = posted(index, top, allowed)
        if m >= buckets or len(doc_ids) >= len(logits) * depth:
            return top, doc_ids
        m, slots = 4 * m, top


@kernel
def every_logit(nets: Table, activation: Activation) -> Floats:
    """Return the exact logit of every bucket in every answering net."""
    answering, hidden, scales = activation
    logits = np.empty((len(answering), nets[0].buckets if len(nets) else 0), np.float32)
    for i in range(len(answering)):
        all_logits(nets[answering[i]], hidden[i], scales[i], logits[i])
    return logits


@kernel
def top_slots(
    nets: Table, activation: Activation, logits: Floats, m: int
) -> tuple[NDArray[np.uint32], Floats]:
    """Return the slots of the top m buckets in each row of logits, in ascending order, and the m-th
    highest logit of each row."""
    buckets, floors = logits.shape[1], np.empty(len(logits), np.float32)
    slots, count = np.empty(len(logits) * m, np.uint32), 0
    for i in range(len(logits)):
        top, floor = highest(logits[i], m), np.float32(np.inf)
        for bucket in top:
            floor = min(floor, logits[i, bucket])
        floors[i], spare = floor, len(top) - m
        for bucket in top:
            if spare and logits[i, bucket] == floor:
                spare -= 1
            else:
                slots[count] = nets[activation[ANSWERING][i]].chunk * buckets + bucket
                count += 1
    # With every bucket wanted, one chunk holds every product.
    return slots[: min(count, m) if m == buckets else count], floors


@kernel
def posted(index: BucketsView, slots: NDArray[np.uint32], allowed: NDArray[np.bool_]) -> DocIds:
    """Return the allowed products in these slots, once for each slot that has them."""
    tree, span, codes = index
    names, members, used = np.empty(len(slots), np.uint64), np.zeros(len(slots), np.int64), 0
    for slot in slots:
        used += not used or names[used - 1] != slot // SLOTS_PER_LIST
        names[used - 1] = slot // SLOTS_PER_LIST
        members[used - 1] |= 1 << slot % SLOTS_PER_LIST
    doc_ids, found, bits = np.empty(0, np.uint32), 0, int(math.log2(span))
    # A segment at a time, as the pages of many would push each other out of the CPU's caches.
    for segment in range(-(-len(codes) // span)):
        heads, lengths = postings.heads(tree, names[:used], segment, segment + 1)
        runs = postings.whole(tree, names, heads, np.ones(used, np.bool_))
        doc_ids = _with_room(doc_ids, found, lengths.sum() + 1)
        for run in range(len(runs)):
            postings.fetch(runs, run + _RUNS_AHEAD)
            wanted, address = members[runs[run, NAME]], runs[run, ADDRESS]
            for at in range(runs[run, LENGTH]):
                entry = u32(address + 4 * at)
                doc_ids[np.uint32(found)] = segment * span + (entry & span - 1)
                found += wanted >> (entry >> bits) & 1
    if not len(allowed):
        return doc_ids[:found]
    kept = 0
    for at in range(found):
        doc_id = doc_ids[np.uint32(kept)] = doc_ids[at]
        kept += allowed[doc_id]
    return doc_ids[:kept]


@kernel
def _with_room(doc_ids: DocIds, count: int, more: int) -> DocIds:
    """Return an array that starts with the first `count` doc ids, and has room for `more`."""
    if count + more <= len(doc_ids):
        return doc_ids
    grown = np.empty(2 * count + more, np.uint32)
    for at in range(count):
        grown[at] = doc_ids[at]
    return grown


@kernel
def _prune(
    nets: Table,
    activation: Activation,
    logits: Floats,
    doc_ids: DocIds,
    codes: NDArray[Any],
    first: int,
    last: int,
) -> tuple[DocIds, float]:
    """Cut the candidates down to about the best `last`, without running every net on them all. Also
    return the best one's mean log-probability, in the nets that were run.

    It keeps the best `first` according to the probed nets. Each further net then scores only those
    that are left, and halves them, down to `last`. Ties are kept, so the order of doc ids never
    matters.
    """
    chunks = len(activation[ANSWERING])
    if len(doc_ids) > len(logits) * first:  # A product is there at most once for each probed net.
        totals = _probed_totals(nets, activation, logits, doc_ids, codes)
        doc_ids = doc_ids[highest(totals, len(logits) * first)]
    doc_ids = distinct(doc_ids)
    totals, keep = _probed_totals(nets, activation, logits, doc_ids, codes), first
    for i in range(len(logits), chunks + 1):
        kept = highest(totals[: len(doc_ids)], last if i == chunks else keep)
        for to, at in enumerate(kept):
            doc_ids[to], totals[to] = doc_ids[at], totals[at]
        doc_ids, keep = doc_ids[: len(kept)], max(keep // 2, last)
        if i == chunks or len(doc_ids) <= last:
            break
        own = _logits(nets, activation, i, doc_ids, codes)
        for at in range(len(doc_ids)):
            totals[at] += _near_log_sigmoid(own[at])
    best = -np.inf
    for at in range(len(doc_ids)):
        best = max(best, totals[at] / i)
    return doc_ids, best


@kernel
def _probed_totals(
    nets: Table, activation: Activation, logits: Floats, doc_ids: DocIds, codes: NDArray[Any]
) -> Floats:
    """Return the sum of each product's log-probabilities in the probed nets."""
    chunks, buckets = (
        np.empty(len(logits), np.uint32),
        np.empty((len(logits), len(doc_ids)), np.uint32),
    )
    for i in range(len(chunks)):
        chunks[i] = nets[activation[ANSWERING][i]].chunk
    for at in range(len(doc_ids)):
        if at + _CODES_AHEAD < len(doc_ids):
            prefetch(np.int64(codes.ctypes.data) + codes.strides[0] * doc_ids[at + _CODES_AHEAD])
        for i in range(len(chunks)):
            buckets[i, at] = codes[doc_ids[at], chunks[i]]
    totals, own = np.zeros(len(doc_ids), np.float32), np.empty(len(doc_ids), np.float32)
    for i in range(len(chunks)):
        for at in range(len(doc_ids)):
            own[at] = logits[i, buckets[i, at]]
        for at in range(len(doc_ids)):
            totals[at] += _near_log_sigmoid(own[at])
    return totals


@kernel
def _near_log_sigmoid(logit: np.float32) -> np.float32:
    """Approximate log(sigmoid(x)) to within 0.03, without a library call that would stop a loop
    from being vectorised."""
    zero, near = np.float32(0), np.float32(1) - abs(logit) * np.float32(1 / 6)
    near = near * near if near > zero else zero
    return (logit if logit < zero else zero) - np.float32(math.log(2)) * near * near


@kernel
def _logits(
    nets: Table, activation: Activation, i: int, doc_ids: DocIds, codes: NDArray[Any]
) -> Floats:
    """Return the exact logit of each product's bucket in the i-th answering net."""
    answering, hidden, scales = activation
    buckets, logits = np.empty(len(doc_ids), np.uint32), np.empty(len(doc_ids), np.float32)
    net = nets[answering[i]]
    for at in range(len(doc_ids)):
        buckets[at] = codes[doc_ids[at], np.uint32(net.chunk)]
    some_logits(net, hidden[i], scales[i], buckets, logits)
    return logits


@kernel
def signals(nets: Table, activation: Activation, doc_ids: DocIds, codes: NDArray[Any]) -> Floats:
    """Return a row for each product: its score, its weakest chunk's log-probability, and a 1. The
    score is the mean over the nets of the log-probability of the product's bucket. If no net
    answers, all are 0."""
    count, chunks = len(doc_ids), len(activation[ANSWERING])
    rows = np.zeros((count, WIDTH), np.float32)
    sums, products = np.zeros(count), np.ones(count)
    weakest = np.full(count, np.inf, np.float32)
    for i in range(chunks):
        logits = _logits(nets, activation, i, doc_ids, codes)
        for at in range(count):  # log(sigmoid(x)) is min(x, 0) - log(1 + exp(-|x|)).
            logit = logits[at]
            weakest[at] = min(weakest[at], logit)
            sums[at] += min(logit, np.float32(0))
            products[at] *= 1.0 + math.exp(-abs(logit))
    for at in range(count if chunks else 0):
        logit = weakest[at]
        rows[at, SCORE] = (sums[at] - math.log(products[at])) / chunks
        log_sigmoid = min(logit, np.float32(0)) - math.log(np.float32(1) + math.exp(-abs(logit)))
        rows[at, WEAKEST_CHUNK], rows[at, ANSWERED] = log_sigmoid, 1
    return rows
