"""SOLAR in plain numpy, from the trainers' float weights, scoring every product.

It is the obviously right twin of the compiled query path, for the tests and the benchmarks.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from solar_stream.analysis.analyzer import analyzer_for
from solar_stream.analysis.vectors import vectorise
from solar_stream.kernels.nets import HIDDEN_FLOOR
from solar_stream.node import Node
from solar_stream.records import Query
from solar_stream.training.solar.learner import Learner
from solar_stream.util import hashing


class Reference:
    def __init__(self, node: Node) -> None:
        self._config = config = node.config
        with node.catalog.db.read() as txn:
            self.ids = sorted(record.id for _, record in node.catalog.records(txn))
        self._codes = [
            np.array(hashing.buckets(self.ids, s, config.model.buckets)) for s in config.seeds
        ]
        self._chunks = []
        for chunk, series in enumerate(node.model.chunks):
            assert series.latest(), f"{series.name} is not trained"
            learner = Learner(config, chunk, series, torch.device("cpu"))
            inputs, network = learner._rows.to_arrays(), learner._network
            places = {row: place for place, row in enumerate(inputs["rows"].tolist())}
            self._chunks.append((network.to_arrays(len(places)), places, inputs["signatures"]))

    def _logits(self, chunk: int, query: Query) -> NDArray[np.float64] | None:
        network, places, signatures = self._chunks[chunk]
        vector = vectorise(analyzer_for("en").normalised(query))
        features = np.frombuffer(vector.features, "<u4").astype(np.uint64)
        mixed = hashing.mix(features, np.uint64(self._config.seeds[chunk]))
        rows = hashing.row(mixed, np.uint64(self._config.model.inputs)).tolist()
        equal = np.full(len(rows), max(len(rows), 1) ** -0.5)
        values = np.frombuffer(vector.values, "<f4") if vector.values else equal
        known = [
            value * network["embedding"][places[row]]
            for row, signature, value in zip(rows, hashing.signature(mixed), values, strict=True)
            if row in places and signatures[places[row]] & signature == signature
        ]
        if not known:
            return None
        hidden = np.maximum(np.sum(known, axis=0) + network["hidden_bias"][:, 0], HIDDEN_FLOOR)
        return np.asarray(network["output"] @ hidden + network["output_bias"][:, 0], np.float64)

    def scores(self, query: Query, paper_m: int | None = None) -> NDArray[np.float64] | None:
        """In the order of `ids`. With `paper_m`, the paper's sum over the top m buckets."""
        by_chunk = []
        for chunk, codes in enumerate(self._codes):
            if (logits := self._logits(chunk, query)) is not None:
                scores = -np.logaddexp(0, -logits)
                if paper_m:
                    scores = np.exp(scores) * (logits >= np.sort(logits)[-paper_m])
                by_chunk.append(scores[codes])
        return np.mean(by_chunk, axis=0) if 2 * len(by_chunk) >= len(self._codes) else None

    def search(self, query: Query, k: int) -> Sequence[str]:
        if (scores := self.scores(query)) is None:
            return []
        best = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
        return [self.ids[i] for i in best[np.argsort(-scores[best], kind="stable")[:k]]]
