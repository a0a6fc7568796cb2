"""Clusters products by splitting them in half again and again, with balanced spherical k-means
(XR-Linear, section 3.1)."""

from functools import partial
from itertools import pairwise

import numpy as np

from solar_stream.training.builds.matrices import Indices, Matrix, excerpt
from solar_stream.util.threads import ThreadPool

_ROUNDS = 20
_SETTLED = 0.002  # A split is finished once at most this share of the products changes sides.


def halvings(products: int, most: int) -> int:
    """Return how many halvings it takes until no cluster has more than `most` products."""
    return ((products - 1) // most).bit_length()


def bounds(products: int, depth: int) -> Indices:
    """Return where each cluster starts in the result of `order` after `depth` halvings, followed by
    where the last one ends."""
    return np.arange((1 << depth) + 1) * products >> depth


def order(vectors: Matrix, depth: int, pool: ThreadPool) -> Indices:
    """Cluster the rows, which must have unit length, and return their indices arranged so that each
    cluster is contiguous."""
    found = np.arange(count := vectors.shape[0])
    for level in range(depth):
        edges = bounds(count, level + 1).tolist()
        spans = zip(pairwise(edges[::2]), edges[1::2], strict=True)
        tasks = [(found[low:high], middle - low) for (low, high), middle in spans]
        stage = f"Clustering, level {level + 1} of {depth}"
        found = np.concatenate(pool.map(stage, partial(_halved, vectors), tasks))
    return found


def _halved(vectors: Matrix, task: tuple[Indices, int]) -> Indices:
    """Split rows in two by 2-means, and return them with the first cluster at the front. That
    cluster has a fixed size, and takes the rows that prefer it most."""
    rows, size = task
    local, _ = excerpt(vectors, rows)
    transposed, rng = local.T, np.random.default_rng([len(rows), rows[0]])
    total = transposed @ np.ones(len(rows), np.float32)
    direction = transposed @ rng.standard_normal(len(rows), np.float32)
    first = np.zeros(len(rows), np.float32)
    for _ in range(_ROUNDS):
        ranked, before = np.argsort(-(local @ direction), stable=True), first
        first = np.zeros(len(rows), np.float32)
        first[ranked[:size]] = 1
        if np.count_nonzero(first != before) <= _SETTLED * len(rows):
            break
        one = transposed @ first
        direction = one / _length(one) - (total - one) / _length(total - one)
    return rows[ranked]


def _length(vector: Indices) -> np.float32:
    return np.float32(max(np.sqrt(np.square(vector).sum()), 1e-30))
