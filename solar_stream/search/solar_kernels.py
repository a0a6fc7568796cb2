"""The compiled inner loops of SOLAR's inference (section 3.3). The tests hold numpy twins."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numba.extending import register_jitable
from numba.typed import List
from numpy.typing import NDArray

from solar_stream import hashing
from solar_stream.checkpoints.snapshot import HIDDEN_FLOOR
from solar_stream.search.heap import push
from solar_stream.search.jit import kernel

for _function in (hashing.mix, hashing.row, hashing.signature):
    register_jitable(_function)

Floats: TypeAlias = NDArray[np.float32]


class Net(NamedTuple):
    """A chunk's snapshot, ready to run."""

    chunk: int
    seed: np.uint64
    places: NDArray[np.int32]
    """[inputs] Where each hashed row lies in the embedding, or -1 if it was never trained."""
    signatures: NDArray[np.uint64]
    embedding: NDArray[np.int8]
    embedding_scale: Floats
    hidden_bias: Floats
    output: NDArray[np.int8]
    output_scale: Floats
    output_bias: Floats


Activation: TypeAlias = tuple[NDArray[np.int64], NDArray[np.int16], Floats, Floats]
"""A query inside the networks that know it: their indices among the nets, their hidden layers as
int16, the scale of each, and their logits, which are NaN until they are needed."""


@kernel
def new_list(first: Net) -> Sequence[Net]:
    """A typed list reaches a kernel in one step. Built from Python, it would compile each run."""
    nets: list[Net] = List()
    nets.append(first)
    return nets


@kernel
def append(nets: Any, net: Net) -> None:
    nets.append(net)


@kernel
def activate(nets: Sequence[Net], features: NDArray[np.uint32], values: Floats) -> Activation:
    """Run the hidden layers. If under half of the nets know any feature, none answers."""
    buckets, width = nets[0].output.shape
    answering = np.empty(len(nets), np.int64)
    hidden = np.empty((len(nets), width), np.int16)
    scales = np.empty(len(nets), np.float32)
    sums = np.empty(width, np.float32)
    # As fine as int16 allows without letting a dot product overflow int32.
    steps = np.float32(min(32_767, 2**31 // (128 * width)))
    count = 0
    for index in range(len(nets)):
        if _embed(nets[index], features, values, sums):
            scale = max(sums.max(), np.float32(-HIDDEN_FLOOR)) / steps
            for unit in range(width):
                hidden[count, unit] = np.rint(max(sums[unit], np.float32(HIDDEN_FLOOR)) / scale)
            answering[count], scales[count] = index, scale
            count += 1
    if 2 * count < len(nets):
        count = 0
    return answering[:count], hidden, scales, np.full((count, buckets), np.nan, np.float32)


@kernel
def _embed(net: Net, features: NDArray[np.uint32], values: Floats, sums: Floats) -> bool:
    """Sum the rows of the features that the net was trained on. False if there are none."""
    for unit in range(len(sums)):
        sums[unit] = net.hidden_bias[unit]
    known = False
    for i in range(len(features)):
        mixed = hashing.mix(np.uint64(features[i]), net.seed)
        place = net.places[hashing.row(mixed, np.uint64(len(net.places)))]
        if place >= 0 and not hashing.signature(mixed) & ~net.signatures[place]:
            known = True
            scale = values[i] * net.embedding_scale[place]
            for unit in range(len(sums)):
                sums[unit] += scale * np.float32(net.embedding[place, unit])
    return known


@kernel
def _dot(weights: NDArray[np.int8], row: int, hidden: NDArray[np.int16], net: int) -> np.float32:
    total = np.int32(0)
    for unit in range(weights.shape[1]):
        # The casts keep the lanes 32 bits wide; numba would widen them to 64.
        total = np.int32(total + np.int32(weights[row, unit]) * np.int32(hidden[net, unit]))
    return np.float32(total)


@kernel
def top_slots(
    nets: Sequence[Net], activation: Activation, m: int
) -> tuple[NDArray[np.int64], Floats]:
    """The m best buckets of each net, as slots of the index, and each net's m-th best logit."""
    answering, hidden, scales, logits = activation
    buckets = logits.shape[1]
    slots = np.empty(len(answering) * m, np.int64)
    floors = np.empty(len(answering), np.float32)
    for i in range(len(answering)):
        net = nets[answering[i]]
        heap = np.full(m, -np.inf, np.float32)
        for bucket in range(buckets):
            scale = scales[i] * net.output_scale[bucket]
            logits[i, bucket] = (
                _dot(net.output, bucket, hidden, i) * scale + net.output_bias[bucket]
            )
        for bucket in range(buckets):
            if logits[i, bucket] > heap[0]:
                push(heap, logits[i, bucket])
        floors[i] = heap[0]
        ties, filled = np.sum(heap == heap[0]), i * m
        for bucket in range(buckets):
            if logits[i, bucket] > heap[0] or (logits[i, bucket] == heap[0] and ties > 0):
                ties -= logits[i, bucket] == heap[0]
                slots[filled] = net.chunk * buckets + bucket
                filled += 1
    return slots, floors


@kernel
def _log_sigmoid(logit: np.float32) -> float:
    return min(float(logit), 0.0) - math.log1p(math.exp(-abs(logit)))


@kernel
def _score(
    logits: Floats, floors: Floats, chunks: NDArray[np.int64], code: NDArray[Any], paper: bool
) -> np.float32:
    """The mean over the nets of the log-probability of the product's bucket. With `paper` it is
    the mean of the probabilities, counting only buckets among a net's top m."""
    total = 0.0
    for i in range(len(chunks)):
        logit = logits[i, code[chunks[i]]]
        if not paper:
            total += _log_sigmoid(logit)
        elif logit >= floors[i]:
            total += math.exp(_log_sigmoid(logit))
    return np.float32(total / len(chunks))


@kernel
def best(
    nets: Sequence[Net],
    activation: Activation,
    floors: Floats,
    postings: NDArray[np.uint32],
    codes: NDArray[Any],
    allowed: NDArray[np.bool_],
    k: int,
    paper: bool,
) -> NDArray[np.uint32]:
    """The k best of the posted products, and any that tie with the last, in no order."""
    answering, _, _, logits = activation
    chunks = np.array([nets[index].chunk for index in answering])
    met = np.zeros(len(codes) // 8 + 1, np.uint8)
    heap = np.full(k, -np.inf, np.float32)
    numbers = np.empty(len(postings), np.uint32)
    scores = np.empty(len(postings), np.float32)
    kept = 0
    for number in postings:
        if met[number >> 3] & (1 << (number & 7)) or (len(allowed) and not allowed[number]):
            continue
        met[number >> 3] |= 1 << (number & 7)
        # log(sigmoid(x)) <= min(x, 0), and that bound dismisses most candidates cheaply.
        bound = 0.0
        for i in range(len(chunks)):
            bound += min(float(logits[i, codes[number, chunks[i]]]), 0.0)
        if paper or np.float32(bound / len(chunks)) >= heap[0]:
            score = _score(logits, floors, chunks, codes[number], paper)
            if score >= heap[0]:
                push(heap, score)
                numbers[kept], scores[kept] = number, score
                kept += 1
    return numbers[np.flatnonzero(scores[:kept] >= heap[0])]


@kernel
def signals(
    nets: Sequence[Net],
    activation: Activation,
    floors: Floats,
    numbers: NDArray[np.uint32],
    codes: NDArray[Any],
    paper: bool,
) -> Floats:
    """For each product: its score, the log-probability from its weakest chunk, and 1."""
    answering, _, _, logits = activation
    chunks = np.array([nets[index].chunk for index in answering])
    rows = np.ones((len(numbers), 3), np.float32)
    for row, number in enumerate(numbers):
        weakest = np.float32(np.inf)
        for i in range(len(chunks)):
            weakest = min(weakest, logits[i, codes[number, chunks[i]]])
        rows[row, 0] = _score(logits, floors, chunks, codes[number], paper)
        rows[row, 1] = _log_sigmoid(weakest)
    return rows
