"""Beam search in a label tree (XR-Linear, section 3.3), and the exact score of any product.

Tree nodes are numbered level by level from the root, which is 0. The products come last, in the
order of their labels, and all lie at the same depth. A leaf is a node whose children are products.
Each node but the root has a linear classifier, whose output for a query is its *margin*.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import SCORE, Floats, Labels
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.labels import KNOWN, MARGIN, PATH
from solar_stream.kernels.linear import Linear, margins
from solar_stream.kernels.selection import highest
from solar_stream.kernels.tfidf import Row

NEIGHBOURS, OWN_WEIGHTS = 3, 48
_LEAF, _PREVIOUS = 0, 1  # The columns of `Newcomers.links`.
_TIE_BREAK, _WIDEST_MARGIN = np.float32(1e-3), np.float32(4)
_NEWCOMERS_A_LEAF = 500  # Only a leaf's newest are scored, to bound the cost of a large import.


class Shape(NamedTuple):
    """The structure of a tree: each node's parent, and the depth at which the products lie."""

    parents: NDArray[np.int32]
    depth: int
    width: int
    """The most children of any node."""


class Newcomers(NamedTuple):
    """The products that joined the tree after it was built. Their labels follow the others'.

    A newcomer has no trained classifier. Its weights are the mean of a few neighbours' in its leaf,
    plus a few of its own.
    """

    newest: NDArray[np.int32]
    """[nodes with children] The last newcomer to join each leaf, or -1."""
    links: NDArray[np.int32]
    """[newcomers, 2] Each newcomer's leaf, and the newcomer that joined that leaf before it, or
    -1."""
    sources: NDArray[np.int32]
    """[newcomers, NEIGHBOURS + OWN_WEIGHTS] The ranks of its neighbours within the leaf, then the
    columns of its own weights."""
    weights: Floats
    """The weight of each item of `sources`."""


@kernel
def search(
    linear: Linear, shape: Shape, newcomers: Newcomers, row: Row, beam: int
) -> tuple[Labels, Floats]:
    """Descend the tree, keeping the `beam` best nodes at each level. Return the labels and scores
    of the products in the leaves that it reaches."""
    firsts, found = linear.firsts, np.empty(shape.width, np.float32)
    families, products = len(firsts) - 1, len(linear.biases) - len(firsts) + 1
    nodes, scores = np.zeros(1, np.int32), np.zeros(1, np.float32)
    for _ in range(shape.depth):
        kept, room = highest(scores, beam), 0
        for i in kept:
            room += shape.width + _NEWCOMERS_A_LEAF * (newcomers.newest[nodes[i]] >= 0)
        children, sums, count = np.empty(room, np.int32), np.empty(room, np.float32), 0
        for i in kept:
            node = nodes[i]
            margins(linear, node, row, found)
            for rank in range(firsts[node + 1] - firsts[node]):
                children[count], sums[count] = firsts[node] + rank, scores[i] + _log(found[rank])
                count += 1
            newcomer, last = newcomers.newest[node], count + _NEWCOMERS_A_LEAF
            while newcomer >= 0 and count < last:
                children[count] = families + products + newcomer
                sums[count] = scores[i] + _log(_borrowed(newcomers, newcomer, found, row))
                newcomer, count = newcomers.links[newcomer, _PREVIOUS], count + 1
        nodes, scores = children[:count], sums[:count]
    for i in range(len(nodes)):
        nodes[i] -= families
    return nodes, scores


@kernel
def signals(linear: Linear, shape: Shape, newcomers: Newcomers, row: Row, labels: Labels) -> Floats:
    """Return a row for each label: its score, its leaf's score, and its own margin.

    It is fastest with ascending labels, because neighbours then share the work for their path.
    """
    firsts, rows = linear.firsts, np.empty((len(labels), KNOWN), np.float32)
    families, products = len(firsts) - 1, len(linear.biases) - len(firsts) + 1
    found = np.empty((shape.depth, shape.width), np.float32)
    path, computed = np.empty(shape.depth, np.int32), np.full(shape.depth, -1, np.int32)
    for i in range(len(labels)):
        newcomer, node = labels[i] - products, families + labels[i]
        path[-1] = shape.parents[node] if newcomer < 0 else newcomers.links[newcomer, _LEAF]
        for level in range(shape.depth - 1, 0, -1):
            path[level - 1] = shape.parents[path[level]]
        score = np.float32(0)
        for level in range(shape.depth):
            if computed[level] != path[level]:
                computed[level] = path[level]
                margins(linear, path[level], row, found[level])
            if level:
                score += _log(found[level - 1, path[level] - firsts[path[level - 1]]])
        if newcomer < 0:
            margin = found[-1, node - firsts[path[-1]]]
        else:
            margin = _borrowed(newcomers, newcomer, found[-1], row)
        rows[i, SCORE], rows[i, PATH], rows[i, MARGIN] = score + _log(margin), score, margin
    return rows


@kernel
def _log(margin: np.float32) -> np.float32:
    """Turn a margin into a log-score with the paper's activation, the L3 hinge. That is 0 for every
    margin from 1 up, so a small second term breaks those ties."""
    short = max(np.float32(1) - margin, np.float32(0))
    return -short * short * short - _TIE_BREAK * max(_WIDEST_MARGIN - margin, np.float32(0))


@kernel
def _borrowed(newcomers: Newcomers, newcomer: int, siblings: Floats, row: Row) -> np.float32:
    """Return a newcomer's margin, from its neighbours' margins and its own few weights."""
    sources, weights, margin = newcomers.sources, newcomers.weights, np.float32(0)
    for i in range(NEIGHBOURS):
        margin += weights[newcomer, i] * siblings[sources[newcomer, i]]
    columns, values = row
    for i in range(NEIGHBOURS, NEIGHBOURS + OWN_WEIGHTS):
        if weights[newcomer, i]:
            column, value = np.uint32(sources[newcomer, i]), np.float32(0)
            for at in range(len(columns)):
                value += values[at] if columns[at] == column else np.float32(0)
            margin += weights[newcomer, i] * value
    return margin
