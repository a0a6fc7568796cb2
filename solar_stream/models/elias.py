"""A built ELIAS index (Gupta and others, 2022), as it is served.

    cluster score   s = min(1, ALPHA * softmax(W . encoder(query)))
    path score      the highest s * weight among a product's edges
    p               path score * sigmoid(w . encoder(query))
    score           log(p * q), where q comes from the product's sparse linear classifier

A network scores clusters for the query, and learnt, weighted edges lead from each cluster to its
products. A sparse classifier then re-ranks the best. Scores and the edges' weights are kept as
logs.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.vectors import vectorise
from solar_stream.checkpoints.blobs import Blobs
from solar_stream.config import Config
from solar_stream.kernels import elias, nets, tfidf
from solar_stream.kernels.arrays import SCORE, Floats, Labels
from solar_stream.kernels.elias import Edges
from solar_stream.kernels.linear import Linear
from solar_stream.kernels.tfidf import Vocabulary
from solar_stream.models.label_map import LabelMap
from solar_stream.models.solar import Snapshot
from solar_stream.records import Query

SEED = 0
"""The seed with which the encoder hashes features to embedding rows."""


class _Encoded(NamedTuple):
    index: "EliasIndex"  # type: ignore[assignment]
    query: Query
    state: tuple[NDArray[np.int16], np.float32, Floats]
    """The hidden layer, its scale, and the clusters' scores."""

    def reach(self, beam: int) -> tuple[Labels, Floats]:
        index, (_, _, clusters) = self.index, self.state
        labels = elias.shortlist(index.down, clusters, beam)
        return labels, elias.signals(index.products, index.up, *self.state, labels)[:, SCORE].copy()

    def signals(self, labels: Labels) -> Floats:
        rows = elias.signals(self.index.products, self.index.up, *self.state, labels)
        if self.index.reranker:
            vocabulary, linear = self.index.reranker
            elias.rerank(linear, tfidf.row_of(vocabulary, self.query), labels, rows)
        return rows


class EliasIndex:
    """The `Build` of the ELIAS matcher. It cannot find products that were added after it."""

    def __init__(self, blobs: Blobs, config: Config) -> None:
        encoder, products = Snapshot(**blobs["encoder"]), dict(blobs["products"])
        self.label_map = LabelMap(products.pop("keys"), admit=None)
        net = encoder.to_net(0, SEED, config.model.inputs)
        self._nets = nets.Nets([net, net._replace(**products)])  # type: ignore[arg-type]
        self._encoder, self.products = self._nets.table
        self.down, self.up = Edges(**blobs["down"]), Edges(**blobs["up"])
        self.beam, self.widest, self.reranked = config.elias.beam, len(encoder.output), 0
        self.reranker: tuple[Vocabulary, Linear] | None = None
        if "linear" in blobs and config.elias.reranked:
            self.reranker = Vocabulary(**blobs["vocabulary"]), Linear(**blobs["linear"])
            self.reranked = config.elias.reranked

    def encode(self, query: Query) -> _Encoded | None:
        answering, hidden, scales = nets.activate(self._nets.table[:1], *vectorise(query).arrays())
        return self._encoded(query, hidden[0], scales[0]) if len(answering) else None

    def _encoded(self, query: Query, hidden: NDArray[np.int16], scale: np.float32) -> _Encoded:
        clusters = elias.cluster_scores(self._encoder, hidden, scale)
        return _Encoded(self, query, (hidden, scale, clusters))

    def warm_up(self) -> None:
        self.encode("warm")
        query = self._encoded("", np.zeros(self._encoder["width"], np.int16), np.float32(1))
        query.signals(query.reach(1)[0])
