"""A built label tree (XR-Linear), and how a product that is added later joins it."""

from typing import NamedTuple

import numpy as np

from solar_stream.checkpoints.blobs import Blobs
from solar_stream.config import Config
from solar_stream.kernels import tfidf, tree
from solar_stream.kernels.arrays import Floats, Labels
from solar_stream.kernels.labels import MARGIN
from solar_stream.kernels.linear import Linear
from solar_stream.kernels.tfidf import Row, Vocabulary
from solar_stream.kernels.tree import NEIGHBOURS, OWN_WEIGHTS, Newcomers, Shape
from solar_stream.models.label_map import LabelMap, grown
from solar_stream.records import Query


class _Encoded(NamedTuple):
    linear: Linear
    shape: Shape
    newcomers: Newcomers
    row: Row

    def reach(self, beam: int) -> tuple[Labels, Floats]:
        return tree.search(*self, beam)

    def signals(self, labels: Labels) -> Floats:
        return tree.signals(*self, labels)


class LabelTree:
    """The `Build` of the tree matcher.

    Products are clustered into a balanced tree with a linear classifier at each tree node, and a
    beam search descends from the root to the products.
    """

    reranked = 0

    def __init__(self, blobs: Blobs, config: Config) -> None:
        self._vocabulary = Vocabulary(**blobs["vocabulary"])
        self._linear = Linear(**blobs["linear"])
        keys, sizes = blobs["products"]["keys"], np.diff(self._linear.firsts)
        self._titles_lead = bool(blobs["products"]["titles_lead"][0])
        parents = np.repeat(np.arange(-1, len(sizes), dtype=np.int32), [1, *sizes.tolist()])
        node, depth = len(parents) - 1, 0
        while node:
            node, depth = parents[node], depth + 1
        self._shape = Shape(parents, depth, int(sizes.max()))
        self._none = self._newcomers = Newcomers(
            np.full(len(sizes), -1, np.int32),
            np.empty((0, 2), np.int32),
            np.empty((0, NEIGHBOURS + OWN_WEIGHTS), np.int32),
            np.empty((0, NEIGHBOURS + OWN_WEIGHTS), np.float32),
        )
        self._products, self._joined = len(keys), 0
        self.beam, self.widest = config.tree.beam, len(sizes)
        self.label_map = LabelMap(keys, self._admit)

    def encode(self, query: Query) -> _Encoded | None:
        row = tfidf.row_of(self._vocabulary, query)
        return _Encoded(self._linear, self._shape, self._newcomers, row) if len(row[0]) else None

    def warm_up(self) -> None:
        query = _Encoded(self._linear, self._shape, self._none, tfidf.row_of(self._vocabulary, ""))
        query.signals(query.reach(1)[0])

    def _admit(self, title: str) -> int | None:
        """Add a product to the tree by its title. Return its label, or None if the title has no
        known feature.

        It joins the leaf of the title's best hit, and takes the mean weights of the title's best
        hits in that leaf. If the tree was trained on titles as queries, it also gets the smallest
        weights that give its own title a margin of 1, as one step of training on it would. Other
        newcomers play no part, so every host places it alike.
        """
        columns, values = row = tfidf.row_of(self._vocabulary, title)
        if not len(columns):
            return None
        query, firsts = _Encoded(self._linear, self._shape, self._none, row), self._linear.firsts
        labels, scores = query.reach(self.beam)
        leaves = self._shape.parents[len(firsts) - 1 + labels]
        leaf = leaves[scores.argmax()]
        near = labels[leaves == leaf][np.argsort(-scores[leaves == leaf], stable=True)[:NEIGHBOURS]]
        heaviest = np.argsort(-values, stable=True)[:OWN_WEIGHTS]
        short = max(0, 1 - query.signals(near)[:, MARGIN].mean()) * self._titles_lead

        index, (newest, *tables) = self._joined, self._newcomers
        newest, (links, sources, weights) = newest.copy(), (grown(t, index + 1, 0) for t in tables)
        links[index], newest[leaf] = (leaf, newest[leaf]), index
        sources[index, : len(near)] = len(firsts) - 1 + near - firsts[leaf]
        weights[index, : len(near)] = 1 / len(near)
        own = slice(NEIGHBOURS, NEIGHBOURS + len(heaviest))
        sources[index, own] = columns[heaviest]
        weights[index, own] = short * values[heaviest] / np.square(values[heaviest]).sum()
        self._newcomers, self._joined = Newcomers(newest, links, sources, weights), index + 1
        return self._products + index
