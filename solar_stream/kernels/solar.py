"""The compiled inner loops of SOLAR's inference (section 3.3 of the paper).

`probe` finds the top buckets of a few chunks, `posted` reads the products in them, `prune` cuts
those down, and `signals` scores what is left. A *slot* is chunk * B + bucket, and a product's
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
from solar_stream.kernels.nets import ANSWERING, Activation, Net, all_logits, some_logits
from solar_stream.kernels.postings import ADDRESS, LENGTH, NAME, SEGMENT
from solar_stream.kernels.selection import highest

Probe: TypeAlias = tuple[Floats, Floats, NDArray[np.uint32]]
"""The result of `probe`. For the probed nets it holds the logit of every bucket, the m-th highest
logit, and the slots of the top m buckets in ascending order."""
LOGITS, FLOORS = 0, 1
_RUNS_AHEAD, _CODES_AHEAD = 4, 32  # How far ahead of their use they are prefetched.

WEAKEST_CHUNK, ANSWERED, WIDTH = 1, 2, 3
"""The columns of the signals that follow `SCORE`, and how many there are in all."""


@kernel
def probe(nets: Sequence[Net], activation: Activation, probed: int, m: int) -> Probe:
    """Compute every bucket's logit in the first `probed` answering nets, and find each net's top m
    buckets."""
    answering, hidden, scales = activation
    buckets = len(nets[0].output)
    logits, floors = np.empty((probed, buckets), np.float32), np.empty(probed, np.float32)
    slots, count = np.empty(probed * m, np.uint32), 0
    for i in range(probed):
        net = nets[answering[i]]
        all_logits(net, hidden[i], scales[i], logits[i])
        top, floor = highest(logits[i], m), np.float32(np.inf)
        for bucket in top:
            floor = min(floor, logits[i, bucket])
        floors[i], spare = floor, len(top) - m
        for bucket in top:
            if spare and logits[i, bucket] == floor:
                spare -= 1
            else:
                slots[count] = net.chunk * buckets + bucket
                count += 1
    # With every bucket wanted, one chunk holds every product.
    return logits, floors, slots[: min(count, m) if m == buckets else count]


@kernel
def posted(
    index: tuple[BTree, int, int], slots: NDArray[np.uint32], allowed: NDArray[np.bool_]
) -> DocIds:
    """Return the allowed products in these slots, each once.

    `index` is the bucket index's B-tree, the number of doc ids in a segment, and the number in use.
    """
    tree, span, count = index
    names, members, used = np.empty(len(slots), np.uint64), np.zeros(len(slots), np.int64), 0
    for slot in slots:
        used += not used or names[used - 1] != slot // SLOTS_PER_LIST
        names[used - 1] = slot // SLOTS_PER_LIST
        members[used - 1] |= 1 << slot % SLOTS_PER_LIST
    heads, lengths = postings.heads(tree, names[:used], -(-count // span))
    runs = postings.whole(tree, names, heads, np.ones(used, np.bool_))
    doc_ids, found, bits = np.empty(lengths.sum() + 1, np.uint32), 0, int(math.log2(span))
    for run in range(len(runs)):
        postings.fetch(runs, run + _RUNS_AHEAD)
        first, wanted = runs[run, SEGMENT] * span, members[runs[run, NAME]]
        address = runs[run, ADDRESS]
        for at in range(runs[run, LENGTH]):
            entry = u32(address + 4 * at)
            doc_ids[np.uint32(found)] = first + (entry & span - 1)
            found += wanted >> (entry >> bits) & 1
    met, kept = np.zeros(count // 8 + 1, np.uint8), 0
    for doc_id in doc_ids[:found]:
        byte, bit = np.uint32(doc_id >> 3), 1 << (doc_id & 7)
        doc_ids[np.uint32(kept)] = doc_id
        kept += not met[byte] & bit and (not len(allowed) or allowed[doc_id])
        met[byte] |= bit
    return doc_ids[:kept]


@kernel
def prune(
    nets: Sequence[Net],
    activation: Activation,
    probed: Probe,
    doc_ids: DocIds,
    codes: NDArray[Any],
    first: int,
    last: int,
) -> DocIds:
    """Cut the candidates down to about the best `last`, without running every net on them all.

    It keeps the best `first` according to the probed nets. Each further net then scores only those
    that are left, and halves them, down to `last`. Ties are kept, so the order of doc ids never
    matters.
    """
    chunks, keep = len(activation[ANSWERING]), first
    totals, doc_ids = np.zeros(len(doc_ids), np.float32), doc_ids.copy()
    for i in range(chunks):
        if len(doc_ids) <= last:
            break
        logits = _logits(nets, activation, probed, i, doc_ids, codes)
        for at in range(len(doc_ids)):
            totals[at] += _near_log_sigmoid(logits[at])
        if i + 1 >= len(probed[LOGITS]):
            kept = highest(totals[: len(doc_ids)], last if i + 1 == chunks else keep)
            for to, at in enumerate(kept):
                doc_ids[to], totals[to] = doc_ids[at], totals[at]
            doc_ids, keep = doc_ids[: len(kept)], max(keep // 2, last)
    return doc_ids


@kernel
def _near_log_sigmoid(logit: np.float32) -> np.float32:
    """Approximate log(sigmoid(x)) to within 0.03, without a library call that would stop a loop
    from being vectorised."""
    zero, near = np.float32(0), np.float32(1) - abs(logit) * np.float32(1 / 6)
    near = near * near if near > zero else zero
    return (logit if logit < zero else zero) - np.float32(math.log(2)) * near * near


@kernel
def _logits(
    nets: Sequence[Net],
    activation: Activation,
    probed: Probe,
    i: int,
    doc_ids: DocIds,
    codes: NDArray[Any],
) -> Floats:
    """Return the logit of each product's bucket in the i-th answering net."""
    answering, hidden, scales = activation
    net, known = nets[answering[i]], probed[LOGITS]
    buckets, logits = np.empty(len(doc_ids), np.uint32), np.empty(len(doc_ids), np.float32)
    chunk = np.uint32(net.chunk)
    for at in range(len(doc_ids)):
        if i == 0 and at + _CODES_AHEAD < len(doc_ids):
            prefetch(np.int64(codes.ctypes.data) + codes.strides[0] * doc_ids[at + _CODES_AHEAD])
        buckets[at] = codes[doc_ids[at], chunk]
    if i < len(known):
        for at in range(len(doc_ids)):
            logits[at] = known[i, buckets[at]]
    else:
        some_logits(net, hidden[i], scales[i], buckets, logits)
    return logits


@kernel
def signals(
    nets: Sequence[Net],
    activation: Activation,
    probed: Probe,
    doc_ids: DocIds,
    codes: NDArray[Any],
    paper: bool,
) -> Floats:
    """Return a row for each product: its score, its weakest chunk's log-probability, and a 1.

    The score is the mean over the nets of the log-probability of the product's bucket. With `paper`
    it is the mean of the probabilities, counting only buckets among a net's top m.
    """
    count, chunks = len(doc_ids), len(activation[ANSWERING])
    sums, products = np.zeros(count), np.ones(count)
    weakest = np.full(count, np.inf, np.float32)
    for i in range(chunks):
        logits = _logits(nets, activation, probed, i, doc_ids, codes)
        for at in range(count):
            logit = logits[at]
            weakest[at] = min(weakest[at], logit)
            if not paper:  # log(sigmoid(x)) is min(x, 0) - log(1 + exp(-|x|)): one log serves all.
                sums[at] += min(logit, np.float32(0))
                products[at] *= 1.0 + math.exp(-abs(logit))
            elif logit >= probed[FLOORS][i]:
                sums[at] += 1.0 / (1.0 + math.exp(-logit))
    rows = np.ones((count, WIDTH), np.float32)
    for at in range(count):
        logit = weakest[at]
        rows[at, SCORE] = (sums[at] - math.log(products[at])) / chunks
        log_sigmoid = min(logit, np.float32(0)) - math.log(np.float32(1) + math.exp(-abs(logit)))
        rows[at, WEAKEST_CHUNK] = log_sigmoid
    return rows
