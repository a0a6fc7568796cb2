"""The compiled inner loops of ELIAS. `models.elias` explains the method and gives its formula."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import nets
from solar_stream.kernels.arrays import SCORE, Floats, Labels
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.labels import KNOWN, MARGIN, PATH
from solar_stream.kernels.linear import Linear, margins
from solar_stream.kernels.selection import distinct, highest
from solar_stream.kernels.tfidf import Row

ALPHA = 10.0
"""Scales the softmax over clusters, so that about this many can have the full score at once."""
FAMILY = 16
"""The re-ranker's classifiers are stored in families of this many consecutive labels."""

_SHARPNESS = np.float32(4)  # Turns a margin of the re-ranker into a logit.
_SHORTLIST_A_CLUSTER = 100  # The paper's 2,000 for a beam of 20.


class Edges(NamedTuple):
    """Weighted edges as a sparse matrix in compressed rows: either from each cluster to its
    products, or from each product to its clusters. The weights are logs."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int32]
    weights: Floats


@kernel
def cluster_scores(encoder: Any, hidden: NDArray[np.int16], scale: np.float32) -> Floats:
    """Return the log of each cluster's score, min(1, ALPHA * softmax), for an encoded query."""
    scores = np.empty(encoder.buckets, np.float32)
    nets.all_logits(encoder, hidden, scale, scores)
    peak, total = scores[0], 0.0
    for score in scores:
        peak = max(peak, score)
    for score in scores:
        total += np.exp(score - peak)
    shift = np.float32(peak + math.log(total / ALPHA))
    for i in range(len(scores)):
        scores[i] = min(scores[i] - shift, np.float32(0))
    return scores


@kernel
def shortlist(down: Edges, clusters: Floats, beam: int) -> Labels:
    """Return the distinct products on the best-scoring edges out of the `beam` best clusters."""
    starts, best, room = down.starts, highest(clusters, beam), 0
    for cluster in best:
        room += starts[cluster + 1] - starts[cluster]
    labels, paths, count = np.empty(room, np.int32), np.empty(room, np.float32), 0
    for cluster in best:
        for edge in range(starts[cluster], starts[cluster + 1]):
            labels[count], paths[count] = down.ends[edge], clusters[cluster] + down.weights[edge]
            count += 1
    if beam < len(clusters):
        labels = labels[highest(paths, _SHORTLIST_A_CLUSTER * beam)]
    return distinct(labels)


@kernel
def signals(
    products: Any,
    up: Edges,
    hidden: NDArray[np.int16],
    scale: np.float32,
    clusters: Floats,
    labels: Labels,
) -> Floats:
    """Return a row for each label: its log p, the score of its best path, and a 0 where `rerank`
    puts the margin."""
    rows, logits = np.zeros((len(labels), KNOWN), np.float32), np.empty(len(labels), np.float32)
    nets.some_logits(products, hidden, scale, labels.view(np.uint32), logits)
    for i in range(len(labels)):
        path = np.float32(-np.inf)
        for edge in range(up.starts[labels[i]], up.starts[labels[i] + 1]):
            path = max(path, clusters[up.ends[edge]] + up.weights[edge])
        rows[i, SCORE], rows[i, PATH] = path + _log_sigmoid(logits[i]), path
    return rows


@kernel
def rerank(linear: Linear, row: Row, labels: Labels, rows: Floats) -> None:
    """Update `rows` in place with the re-ranker's margins, and add its log-probabilities to their
    scores."""
    found, family = np.empty(FAMILY, np.float32), -1
    for i in range(len(labels)):
        if family != labels[i] // FAMILY:
            family = labels[i] // FAMILY
            margins(linear, family, row, found)
        rows[i, MARGIN] = found[labels[i] % FAMILY]
        rows[i, SCORE] += _log_sigmoid(_SHARPNESS * rows[i, MARGIN])


@kernel
def _log_sigmoid(logit: np.float32) -> np.float32:
    return np.float32(min(logit, np.float32(0)) - np.log(np.float32(1) + np.exp(-abs(logit))))
