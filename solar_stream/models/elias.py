"""A built ELIAS index (Gupta and others, 2022): clusters, learnt edges to products, a re-ranker.

    cluster score   s = min(1, ALPHA * softmax(W . encoder(query)))
    path score      the highest s * weight among a product's edges
    p               path score * sigmoid(w . encoder(query))
    score           log(p * q), where q comes from the product's sparse linear classifier

Scores and the edges' weights are kept as logs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.vectors import vectorise
from solar_stream.checkpoints.blobs import Blobs
from solar_stream.config import Config
from solar_stream.kernels import nets, tfidf
from solar_stream.kernels.arrays import Floats, Labels
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.linear import Linear, margins
from solar_stream.kernels.nets import Net
from solar_stream.kernels.selection import distinct, highest
from solar_stream.kernels.tfidf import Row, Vocabulary
from solar_stream.models.label_map import LabelMap
from solar_stream.models.solar import Snapshot
from solar_stream.records import Query

ALPHA = 10.0
SEED = 0
"""Of the encoder's hashing."""
FAMILY = 16
"""The re-ranker's classifiers are stored in families of so many labels."""

_SHORTLIST_A_CLUSTER = 100  # The paper's 2,000 for a beam of 20.


class Edges(NamedTuple):
    """From each cluster to its products, or from each product to its clusters."""

    starts: NDArray[np.int64]
    ends: NDArray[np.int32]
    weights: Floats


class _Encoded(NamedTuple):
    index: "EliasIndex"  # type: ignore[assignment]
    query: Query
    state: tuple[NDArray[np.int16], np.float32, Floats]
    """The hidden layer, its scale, and the clusters' scores."""

    def reach(self, beam: int) -> tuple[Labels, Floats]:
        labels = _shortlist(self.index.down, self.state[2], beam)
        return labels, _scores(self.index.products, self.index.up, *self.state, labels)[:, 0].copy()

    def signals(self, labels: Labels) -> Floats:
        rows = _scores(self.index.products, self.index.up, *self.state, labels)
        if reranker := self.index.reranker:
            _rerank(reranker[1], tfidf.row_of(reranker[0], self.query), labels, rows)
        return rows


class EliasIndex:
    def __init__(self, blobs: Blobs, config: Config) -> None:
        encoder, products = Snapshot(**blobs["encoder"]), dict(blobs["products"])
        self._encoder = nets.prepare(encoder, 0, SEED, config.model.inputs)
        self._nets = nets.typed_list([self._encoder])
        self.label_map = LabelMap(products.pop("keys"), admit=None)
        self.products = self._encoder._replace(**products)  # type: ignore[arg-type]
        self.down, self.up = Edges(**blobs["down"]), Edges(**blobs["up"])
        self.beam, self.widest, self.reranked = config.elias.beam, len(encoder.output), 0
        self.reranker: tuple[Vocabulary, Linear] | None = None
        if "linear" in blobs and config.elias.reranked:
            self.reranker = Vocabulary(**blobs["vocabulary"]), Linear(**blobs["linear"])
            self.reranked = config.elias.reranked

    def encode(self, query: Query) -> _Encoded | None:
        features, values = vectorise(query)
        answering, hidden, scales = nets.activate(
            self._nets, np.frombuffer(features, "<u4"), np.frombuffer(values, "<f4")
        )
        return self._encoded(query, hidden[0], scales[0]) if len(answering) else None

    def _encoded(self, query: Query, hidden: NDArray[np.int16], scale: np.float32) -> _Encoded:
        return _Encoded(self, query, (hidden, scale, _clusters(self._encoder, hidden, scale)))

    def warm_up(self) -> None:
        self.encode("warm")
        query = self._encoded("", np.zeros(len(self._encoder.hidden_bias), np.int16), np.float32(1))
        query.signals(query.reach(1)[0])


@kernel
def _clusters(encoder: Net, hidden: NDArray[np.int16], scale: np.float32) -> Floats:
    scores = np.empty(len(encoder.output), np.float32)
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
def _shortlist(down: Edges, clusters: Floats, beam: int) -> Labels:
    """The products at the ends of the best paths through the best clusters."""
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
def _scores(
    products: Net,
    up: Edges,
    hidden: NDArray[np.int16],
    scale: np.float32,
    clusters: Floats,
    labels: Labels,
) -> Floats:
    """Log p, the path's score, and a 0 for the re-ranker's margin."""
    rows, logits = np.zeros((len(labels), 3), np.float32), np.empty(len(labels), np.float32)
    nets.some_logits(products, hidden, scale, labels.view(np.uint32), logits)
    for i in range(len(labels)):
        path = np.float32(-np.inf)
        for edge in range(up.starts[labels[i]], up.starts[labels[i] + 1]):
            path = max(path, clusters[up.ends[edge]] + up.weights[edge])
        rows[i, 0], rows[i, 1] = path + _log_sigmoid(logits[i]), path
    return rows


@kernel
def _rerank(linear: Linear, row: Row, labels: Labels, rows: Floats) -> None:
    found, family = np.empty(FAMILY, np.float32), -1
    for i in range(len(labels)):
        if family != labels[i] // FAMILY:
            family = labels[i] // FAMILY
            margins(linear, family, row, found)
        rows[i, 2] = found[labels[i] % FAMILY]
        rows[i, 0] += _log_sigmoid(np.float32(4) * rows[i, 2])


@kernel
def _log_sigmoid(logit: np.float32) -> np.float32:
    return np.float32(min(logit, np.float32(0)) - np.log(np.float32(1) + np.exp(-abs(logit))))
