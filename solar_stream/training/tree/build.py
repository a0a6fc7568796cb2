"""Builds a label tree as XR-Linear does (Chang and others, 2021, section 3).

It clusters products by the queries that led to them, and then trains a linear classifier for each
tree node to tell its queries from those of its siblings.
"""

from itertools import pairwise

import numpy as np

from solar_stream.checkpoints.blobs import Blobs
from solar_stream.config import Config
from solar_stream.training.builds import clustering, svm
from solar_stream.training.builds import vectors as features
from solar_stream.training.builds.corpus import Corpus
from solar_stream.training.builds.matrices import Indices, by_entry, unit_rows
from solar_stream.util.threads import ThreadPool

_HALVINGS_A_LEVEL = 4  # Sixteen children, which `svm` trains in one pass.


def build(corpus: Corpus, config: Config, pool: ThreadPool, device: str = "cpu") -> Blobs:
    """Train the tree. It always runs on the CPU, whatever the device."""
    vocabulary, queries = features.learn(corpus.queries)
    by_product = corpus.answers.T.tocsr()
    # Sum each product's queries (PIFA, equation 5). With none, use its title or leave it out.
    unclicked = (np.diff(by_product.indptr) == 0).tolist()
    titles = [title * wanted for title, wanted in zip(corpus.titles, unclicked, strict=True)]
    vectors = unit_rows(by_product @ queries + features.vectors(vocabulary, titles))
    products = np.flatnonzero(np.diff(vectors.indptr) + np.diff(by_product.indptr))
    depth = clustering.halvings(len(products), config.tree.leaf)
    products = products[clustering.order(vectors[products], depth, pool)]
    del vectors
    by_product = by_product[products]

    def fit(edges: Indices) -> svm.Family:
        """Train the children of one tree node. The examples are only the queries that have an
        answer under that node, which the paper calls teacher forcing."""
        under = by_product[edges[0] : edges[-1]]
        rows, places = np.unique(under.indices, return_inverse=True)
        labels = np.full((len(rows), len(edges) - 1), -1, np.int8)
        labels[places, by_entry(under, np.repeat(np.arange(len(edges) - 1), np.diff(edges)))] = 1
        return svm.fit(queries, rows, labels, config.tree.threshold)

    families = pool.map("Training the tree's classifiers", fit, _families(len(products), depth))
    return {
        "vocabulary": vocabulary._asdict(),
        "linear": svm.joined(families, first=1)._asdict(),
        "products": {
            "keys": corpus.keys[products],
            "titles_lead": np.array([corpus.titles_lead], np.uint8),
        },
    }


def _families(products: int, depth: int) -> list[Indices]:
    """Return, for each tree node with children, level by level, the bounds of each child's range of
    products."""
    depths = sorted({0, *range(depth, 0, -_HALVINGS_A_LEVEL)})
    found = []
    for upper, lower in pairwise(depths):
        edges, width = clustering.bounds(products, lower), 2 ** (lower - upper)
        found += [edges[start : start + width + 1] for start in range(0, 2**lower, width)]
    leaves = pairwise(clustering.bounds(products, depth).tolist())
    return found + [np.arange(low, high + 1) for low, high in leaves]
