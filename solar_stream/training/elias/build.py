"""Builds an ELIAS index.

Stage 1 trains the network with each product fixed in one cluster. Stage 2 gives each cluster edges
to more products, and learns the edges' weights too. Weak edges are then pruned, and the re-ranker
is trained.
"""

import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from scipy.sparse import csr_array, vstack

from solar_stream.analysis.vectors import vectorise
from solar_stream.checkpoints.blobs import Arrays, Blobs, frozen
from solar_stream.config import Config
from solar_stream.errors import SolarStreamError
from solar_stream.kernels.elias import Edges
from solar_stream.models.elias import SEED, EliasIndex
from solar_stream.models.solar import Snapshot, quantise
from solar_stream.training import devices
from solar_stream.training.builds import clustering
from solar_stream.training.builds import vectors as features
from solar_stream.training.builds.corpus import Corpus
from solar_stream.training.builds.matrices import Indices, Matrix, unit_rows
from solar_stream.training.elias import reranker
from solar_stream.training.elias.graph import Graph
from solar_stream.training.elias.network import EliasNetwork
from solar_stream.util import hashing
from solar_stream.util.threads import ThreadPool

_BATCH, _LEAST_STEPS, _WARM_UP = 256, 40, 16  # A small log gets smaller batches.
_DROPOUT = 0.25  # The share of features dropped. Stage 2 learns edges from the resulting misses.
_BETA = 1.5  # The paper's beta, as a multiple of a cluster's size in stage 1: it has 150 for 100.


def build(corpus: Corpus, config: Config, pool: ThreadPool, device: str) -> Blobs:
    """Train an ELIAS index on the corpus, and return the arrays to publish."""
    with devices.threads(pool.threads):
        training = Training(corpus, config, pool, devices.choose(device))
        training.train("stage 1", config.elias.first_epochs)
        if config.elias.second_epochs:
            training.adapt()
            training.train("stage 2", config.elias.second_epochs)
    blobs = training.index(config.elias.threshold)
    return training.with_reranker(blobs) if config.elias.reranked else blobs


class Training:
    """The state of one ELIAS build.

    It starts in stage 1, with the products already clustered. Only products that answer some query
    take part.
    """

    def __init__(
        self, corpus: Corpus, config: Config, pool: ThreadPool, device: torch.device
    ) -> None:
        self._config, self._pool, self._device = config, pool, device
        self._vocabulary, self._vectors = features.learn(corpus.queries)
        by_product = corpus.answers.T.tocsr()
        products = np.flatnonzero(np.diff(by_product.indptr))
        depth = clustering.halvings(len(products), config.elias.cluster)
        centroids = unit_rows(by_product[products] @ self._vectors)
        products = products[clustering.order(centroids, depth, pool)]
        answers = corpus.answers[:, products].sorted_indices()
        self._corpus = replace(corpus, answers=answers, keys=corpus.keys[products], titles=())
        self._inputs, self._rows = _hashed(corpus, config.model.inputs)
        self._bounds = clustering.bounds(len(products), depth)
        # A cluster that is one short has its last product twice.
        ends = self._bounds[:-1, None] + np.arange(np.diff(self._bounds).max())
        self._graph = Graph(np.minimum(ends, self._bounds[1:, None] - 1), None, 0, device)
        self._network = EliasNetwork(
            self._inputs.shape[1], config.model.hidden, 2**depth, len(products), device
        )
        self._rng = np.random.default_rng(config.model.seed)

    def train(self, stage: str, epochs: int) -> None:
        """Train on the current graph for some epochs. `stage` only names it in the progress."""
        count, beam = len(self._corpus.queries), self._config.elias.beam
        batches = min(count, max(math.ceil(count / _BATCH), _LEAST_STEPS))
        for epoch in range(epochs):
            parts = np.array_split(self._rng.permutation(count), batches)
            for step, rows in enumerate(parts, epoch * batches + 1):
                batch = self._inputs[rows], self._corpus.answers[rows]
                batch[0].data *= (self._rng.random(batch[0].nnz) >= _DROPOUT) / (1 - _DROPOUT)
                self._network.step(self._graph, *batch, beam, min(1.0, step / _WARM_UP))
                self._pool.progress(f"Training ELIAS, {stage}", step, epochs * batches)

    def adapt(self) -> None:
        """Start stage 2. Each cluster keeps its products, and gains edges to the other products
        whose queries give that cluster the highest total score."""
        answers, size = self._corpus.answers, self._graph.width
        width = min(self._config.elias.edges * size, answers.shape[1])
        affinity = (self._beams().T.tocsr() @ answers).tocsr()
        ends = np.empty((len(self._bounds) - 1, width), np.int32)
        values = np.zeros(ends.shape, np.float32)
        for cluster, (low, high) in enumerate(pairwise(self._bounds.tolist())):
            row = affinity[cluster : cluster + 1]
            liked = row.indices[np.argsort(-row.data, stable=True)[:width]]
            # Too few may have any score. The next clusters' products are the nearest then.
            ranked = [*range(low, high), *liked.tolist()]
            ranked += [(low + step) % answers.shape[1] for step in range(width)]
            ends[cluster] = list(dict.fromkeys(ranked))[:width]
            # Its own products start at a weight of 1, and the others share what is left of beta.
            values[cluster, : high - low] = math.log(max(1, (width / size - 1) / (_BETA - 1)))
        self._graph = Graph(ends, values, _BETA * size, self._device)

    def _beams(self) -> Matrix:
        """Return a sparse [queries, clusters] matrix of the scores of each query's best
        clusters."""
        parts, count = [], len(self._corpus.queries)
        for start in range(0, count, _BATCH):
            scores = self._network.cluster_scores(self._inputs[start : start + _BATCH])
            best = scores.topk(min(self._config.elias.beam, scores.shape[1]))
            values, clusters = (each.cpu().numpy() for each in best)
            starts = np.arange(0, values.size + 1, values.shape[1])
            parts.append(csr_array((values.ravel(), clusters.ravel(), starts), scores.shape))
            self._pool.progress("Choosing ELIAS's edges", start + len(values), count)
        return vstack(parts, format="csr")

    def index(self, threshold: float) -> Blobs:
        """Quantise the network and prune the edges. Return the arrays of an index that has no
        re-ranker yet."""
        arrays = {name: layer.weights.cpu().numpy() for name, layer in self._network.layers.items()}
        if not all(np.isfinite(array.sum()) for array in arrays.values()):
            raise SolarStreamError("ELIAS has diverged, so it was not published.")
        encoder = Snapshot.of(self._rows, arrays, output="cluster")
        output, scale = quantise(arrays["products"])
        products = {"keys": self._corpus.keys, "output": output, "output_scale": scale}
        products["output_bias"] = arrays["product_bias"].flatten()
        return {"encoder": encoder._asdict(), "products": products, **self._edges(threshold)}

    def _edges(self, threshold: float) -> Blobs:
        """Return the edges in both directions, without those weaker than the threshold. Every
        product keeps its strongest edge."""
        graph, clusters = self._graph, len(self._bounds) - 1
        weights = graph.log_weights(graph.values.weights if graph.values else None).cpu().numpy()
        ends, strongest = graph.ends.cpu().numpy(), np.full(self._bounds[-1], -np.inf, np.float32)
        np.maximum.at(strongest, ends, weights)
        kept = (np.exp(weights) >= threshold) | (weights == strongest[ends])
        kept[:, 1:] &= ends[:, 1:] != ends[:, :-1]  # The padding of stage 1.
        starts, ranks = np.nonzero(kept)
        ends, weights = ends[starts, ranks], weights[starts, ranks]

        def edges(sources: Indices, targets: Indices, count: int) -> Arrays:
            order = np.argsort(sources, stable=True)
            firsts = np.searchsorted(sources[order], np.arange(count + 1))
            return Edges(firsts, targets[order].astype(np.int32), weights[order])._asdict()

        return {"down": edges(starts, ends, clusters), "up": edges(ends, starts, len(strongest))}

    def with_reranker(self, blobs: Blobs) -> Blobs:
        """Train the re-ranker on this index's results, and return the index with it added."""
        index, top = EliasIndex(frozen(blobs), self._config), self._config.elias.reranked
        linear = reranker.fit(index, self._corpus, self._vectors, top, self._pool)
        return {**blobs, "vocabulary": self._vocabulary._asdict(), "linear": linear._asdict()}


def _hashed(corpus: Corpus, inputs: int) -> tuple[Matrix, Arrays]:
    """Hash the queries' features to embedding rows. Return the queries as a matrix over the rows in
    use, and those rows with their signatures."""
    found, values, starts = features.stacked(map(vectorise, corpus.queries))
    mixed = hashing.mix(found.astype(np.uint64), np.uint64(SEED))
    hashed, signatures = hashing.row(mixed, np.uint64(inputs)), np.zeros(inputs, np.uint64)
    np.bitwise_or.at(signatures, hashed, hashing.signature(mixed))
    rows, places = np.flatnonzero(signatures), np.cumsum(signatures > 0, dtype=np.int32) - 1
    matrix = csr_array((values, places[hashed], starts))
    return unit_rows(matrix), {"rows": rows.astype(np.int32), "signatures": signatures[rows]}
