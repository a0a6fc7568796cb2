"""ELIAS's weights, and one step of training them. `models.elias` has the formula."""

import math
import warnings

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import logsigmoid

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.elias import ALPHA
from solar_stream.kernels.nets import HIDDEN_FLOOR
from solar_stream.training.builds.matrices import Indices, Matrix, by_entry, excerpt
from solar_stream.training.elias.graph import Graph, Paths
from solar_stream.training.layer import Layer, SparseProduct

_LAMBDA = 0.05  # The weight of the shortlist's loss.
_EMBEDDING_RATE, _CLUSTER_RATE, _PRODUCT_RATE = 0.2, 0.06, 0.04
_FIRST_BIAS, _LOWEST_LOGIT = -3.0, -40.0
_SURE = 0.999  # Bounds the loss of a wrong product.
_NEGLIGIBLE = 1e-3  # A gradient that is not worth a step of its product's weights.


class EliasNetwork:
    """The query encoder, and a classifier on its output for each cluster and each product."""

    def __init__(
        self, inputs: int, hidden: int, clusters: int, products: int, device: torch.device
    ) -> None:
        self._device, rng = device, np.random.default_rng(0)
        narrowing = min(1.0, (128 / hidden) ** 0.5)  # As in the chunks' networks.

        def drawn(rows: int, spread: float) -> Floats:
            return rng.standard_normal((rows, hidden), np.float32) * np.float32(spread * narrowing)

        # With under ALPHA clusters all score 1, so only random product weights break the symmetry.
        start = {
            "embedding": (np.zeros((inputs, hidden), np.float32), _EMBEDDING_RATE),
            "hidden_bias": (np.zeros((hidden, 1), np.float32), _CLUSTER_RATE),
            "cluster": (drawn(clusters, 0.1), _CLUSTER_RATE),
            "cluster_bias": (np.zeros((clusters, 1), np.float32), _CLUSTER_RATE),
            "products": (drawn(products, 0.01), _PRODUCT_RATE),
            "product_bias": (np.full((products, 1), _FIRST_BIAS, np.float32), 2 * _PRODUCT_RATE),
        }
        self.layers = {
            name: Layer(weights, rate * narrowing, device)
            for name, (weights, rate) in start.items()
        }

    def weights(self, name: str) -> Tensor:
        return self.layers[name].weights

    def cluster_scores(self, queries: Matrix) -> Tensor:
        """Return the [queries, clusters] scores, which lie between 0 and 1."""
        return _log_scores(self._logits(self._hidden(queries))).exp()

    def step(self, graph: Graph, queries: Matrix, answers: Matrix, beam: int, pace: float) -> None:
        """Train on one batch. `pace` scales the learning rates."""
        for layer, rows, gradient in self.gradients(graph, queries, answers, beam):
            layer.update(rows, gradient, pace)

    def gradients(
        self, graph: Graph, queries: Matrix, answers: Matrix, beam: int
    ) -> list[tuple[Layer, Tensor, Tensor | SparseProduct]]:
        """Return each layer with the rows to update and their gradient.

        Autograd finds the gradients of the scores. Those of the large matrices are derived from
        them by hand, so that only the rows in use are touched.
        """
        size, layers = queries.shape[0], self.layers
        hidden = self._hidden(queries)
        logits = self._logits(hidden).requires_grad_()
        values = graph.values.weights.detach().requires_grad_() if graph.values else None
        clusters, weights = _log_scores(logits), graph.log_weights(values)
        with torch.no_grad():
            pairs = self._sent(by_entry(answers, np.arange(size))), self._sent(answers.indices)
            right = graph.to_answers(clusters, weights, *pairs)
            wrong = graph.to_others(clusters, weights, right, beam)
            own = torch.cat([self._margins(hidden, right), self._margins(hidden, wrong)])
        paths, count = Paths(*map(torch.cat, zip(right, wrong, strict=True))), len(right.edges)
        through = paths.queries * clusters.shape[1] + paths.edges // graph.width
        path = clusters.take(through) + weights.take(paths.edges)
        log_p = path + logsigmoid(own.requires_grad_())
        loss = -log_p[:count].sum() - (-_SURE * log_p[count:].exp()).log1p().sum()
        (loss - _LAMBDA * path[:count].sum()).backward()  # type: ignore[no-untyped-call]

        assert logits.grad is not None
        assert own.grad is not None
        kept = (own.grad.abs() > _NEGLIGIBLE).nonzero().ravel()
        of_query, of_product, errors = paths.queries[kept], paths.products[kept], own.grad[kept]
        products, by_product = _grouped(of_product, of_query, errors, hidden)
        asked, by_query = _grouped(of_query, of_product, errors, self.weights("products"))
        back = (logits.grad @ self.weights("cluster")).index_add_(0, asked, by_query.computed())
        back.mul_(hidden > HIDDEN_FLOOR)
        local, inputs = excerpt(queries, np.arange(size))
        by_input = local.T.tocsr()
        every = torch.arange(clusters.shape[1], device=self._device)
        units = torch.arange(hidden.shape[1], device=self._device)
        biases = by_product._replace(dense=hidden.new_ones(size, 1))
        found: list[tuple[Layer, Tensor, Tensor | SparseProduct]] = [
            (layers["embedding"], self._sent(inputs), self._times(by_input, back)),
            (layers["hidden_bias"], units, back.sum(0).unsqueeze(1)),
            (layers["cluster"], every, logits.grad.T @ hidden),
            (layers["cluster_bias"], every, logits.grad.sum(0).unsqueeze(1)),
            (layers["products"], products, by_product),
            (layers["product_bias"], products, biases),
        ]
        if graph.values and values is not None and values.grad is not None:
            edges = torch.arange(len(values), device=self._device)
            found.append((graph.values, edges, values.grad))
        return found

    def _hidden(self, queries: Matrix) -> Tensor:
        summed = self._times(queries, self.weights("embedding")).computed()
        return summed.add_(self.weights("hidden_bias").T).clamp_(min=HIDDEN_FLOOR)

    def _logits(self, hidden: Tensor) -> Tensor:
        return torch.addmm(self.weights("cluster_bias").T, hidden, self.weights("cluster").T)

    def _margins(self, hidden: Tensor, paths: Paths) -> Tensor:
        """Return the output of the product's classifier for each of these paths, and no others."""
        rows = torch.arange(len(hidden) + 1, device=self._device)
        products, biases = self.weights("products"), self.weights("product_bias").ravel()
        with warnings.catch_warnings(action="ignore"):  # torch warns that sparse tensors are beta.
            pairs = torch.sparse_csr_tensor(
                torch.searchsorted(paths.queries, rows),
                paths.products,
                biases[paths.products],
                (len(hidden), len(products)),
                check_invariants=False,
            )
        margins: Tensor = torch.sparse.sampled_addmm(pairs, hidden, products.T).values()
        return margins

    def _times(self, sparse: Matrix, dense: Tensor) -> SparseProduct:
        values = torch.from_numpy(sparse.data).to(self._device)
        return SparseProduct(
            self._sent(sparse.indices), self._sent(sparse.indptr[:-1]), values, dense
        )

    def _sent(self, indices: Indices) -> Tensor:
        return torch.from_numpy(indices.astype(np.int64)).to(self._device)


def _log_scores(logits: Tensor) -> Tensor:
    # The floor keeps subnormal floats out of the gradient, as they are many times slower.
    lowered = logits - logits.detach().amax(1, keepdim=True)
    floored = lowered + (lowered.detach().clamp(min=_LOWEST_LOGIT) - lowered.detach())
    return (floored.log_softmax(1) + math.log(ALPHA)).clamp(max=0)


def _grouped(
    rows: Tensor, columns: Tensor, values: Tensor, dense: Tensor
) -> tuple[Tensor, SparseProduct]:
    """Take a sparse matrix as coordinates, and return its non-empty rows and the product of those
    rows with `dense`."""
    rows, order = rows.sort(stable=True)
    distinct, counts = rows.unique_consecutive(return_counts=True)  # type: ignore[no-untyped-call]
    return distinct, SparseProduct(columns[order], counts.cumsum(0) - counts, values[order], dense)
