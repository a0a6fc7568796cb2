"""ELIAS's edges from clusters to products, and the paths along them that one step trains."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from solar_stream.kernels.arrays import Floats
from solar_stream.training.builds.matrices import Indices
from solar_stream.training.layer import Layer

_RATE = 0.3
_SHORTLIST = 512  # The paths past these are too weak to teach much, and cost the most.
_WEAKEST = math.log(1e-3)


class Paths(NamedTuple):
    """Pairs of a query and a product, in order of query, each with the edge on its best path.

    A path leads from a query through one cluster, and along one edge, to a product.
    """

    queries: Tensor
    products: Tensor
    edges: Tensor


class Graph:
    """The edges from clusters to products. Every cluster has the same number, so `ends` is a
    [clusters, width] matrix of products.

    If `values` is None, every weight is fixed at 1. Otherwise a cluster's weights are min(1, beta *
    softmax(values)), and the values are learnt.
    """

    def __init__(
        self, ends: Indices, values: Floats | None, beta: float, device: torch.device
    ) -> None:
        self.ends, self._beta = torch.from_numpy(ends.astype(np.int64)).to(device), beta
        self.values = None if values is None else Layer(values.reshape(-1, 1), _RATE, device)
        self.width = ends.shape[1]
        self._by_product = self.ends.ravel().argsort(stable=True)
        self._counts = self.ends.ravel().bincount()
        self._starts = self._counts.cumsum(0) - self._counts

    def log_weights(self, values: Tensor | None) -> Tensor:
        """Return the log of each edge's weight, as a [clusters, width] matrix."""
        if values is None:
            return torch.zeros(self.ends.shape, device=self.ends.device)
        return (values.view(self.ends.shape).log_softmax(1) + math.log(self._beta)).clamp(max=0)

    def to_answers(
        self, clusters: Tensor, weights: Tensor, queries: Tensor, products: Tensor
    ) -> Paths:
        """Return the best path for each pair of a query and a product, among all of that product's
        edges."""
        counts = self._counts[products]
        pairs = torch.repeat_interleave(counts)
        shifts = self._starts[products] - (counts.cumsum(0) - counts)
        edges = self._by_product[torch.arange(len(pairs), device=pairs.device) + shifts[pairs]]
        scores = clusters[queries[pairs], edges // self.width] + weights.ravel()[edges]
        best = scores.new_empty(len(products)).scatter_reduce(
            0, pairs, scores, "amax", include_self=False
        )
        chosen = torch.where(scores == best[pairs], edges, -1)
        return Paths(queries, products, (-counts).scatter_reduce(0, pairs, chosen, "amax"))

    def to_others(self, clusters: Tensor, weights: Tensor, answers: Paths, beam: int) -> Paths:
        """Return the best paths to products that are not answers, which are the negative examples.

        They come from each query's beam of clusters, which the answers' best clusters join first.
        """
        forced = clusters.exp()
        forced[answers.queries, answers.edges // self.width] += 1
        best = forced.topk(min(beam, forced.shape[1]), sorted=False).indices
        scores = weights[best].add_(clusters.gather(1, best).unsqueeze(2)).flatten(1)
        scores, places = scores.topk(min(_SHORTLIST, scores.shape[1]))
        edges = best.gather(1, places // self.width) * self.width + places % self.width
        queries, ranks = (scores > _WEAKEST).nonzero(as_tuple=True)
        edges, size = edges[queries, ranks], len(self._counts)
        # A stable sort puts the answers first among equal pairs, and then the best path.
        pairs = [answers.queries * size + answers.products, queries * size + self.ends.take(edges)]
        keys, order = torch.cat(pairs).sort(stable=True)
        first = torch.cat([keys[:1] >= 0, keys[1:] != keys[:-1]]) & (order >= len(answers.edges))
        keys = keys[first]
        return Paths(keys // size, keys % size, edges[order[first] - len(answers.edges)])
