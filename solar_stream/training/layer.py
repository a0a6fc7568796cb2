"""A weight matrix that learns by row-wise Adagrad, which keeps one float of state for each row."""

from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import loose_kernel
from solar_stream.kernels.memory import prefetch
from solar_stream.training.sums import prefetch_row, weighted_sum

# Plain Adagrad's steps shrink to nothing on an endless stream, so old gradients slowly decay.
_MEMORY = 0.9995
# Without it, the first and smallest gradients of a row would get a full-sized step.
_EPSILON = 1e-8

OnCpu: TypeAlias = tuple[Floats, Floats, float]
"""A layer's weights and squares, for a kernel to change, and its learning rate."""


class SparseProduct(NamedTuple):
    """The product of a sparse matrix, in compressed rows, and a dense one, not yet computed."""

    columns: Tensor
    starts: Tensor
    values: Tensor
    dense: Tensor

    def computed(self) -> Tensor:
        return embedding_bag(
            self.columns, self.dense, self.starts, mode="sum", per_sample_weights=self.values
        )


class Layer:
    """A weight matrix, with a decayed sum of each row's mean squared gradients."""

    def __init__(self, initial: Floats, rate: float, device: torch.device) -> None:
        self.weights = torch.from_numpy(initial).to(device)
        self.squares = torch.zeros(len(initial), device=device)
        self._rate = rate

    def on_cpu(self, pace: float) -> OnCpu:
        return self.weights.numpy(), self.squares.numpy(), self._rate * pace

    def update(self, rows: Tensor, gradient: Tensor | SparseProduct, pace: float) -> None:
        """Take one Adagrad step on `rows`, which must be distinct.

        `pace` scales the learning rate. The gradient may be overwritten.
        """
        if isinstance(gradient, SparseProduct):
            if self.weights.is_cpu:
                arrays = (each.contiguous().numpy() for each in (rows, *gradient))
                update_in_one_pass(self.on_cpu(pace), *arrays)
                return
            gradient = gradient.computed()
        mean_square = torch.linalg.vector_norm(gradient, dim=1).square_().div_(gradient.shape[1])
        squares = mean_square.add_(self.squares.index_select(0, rows), alpha=_MEMORY)
        self.squares.index_copy_(0, rows, squares)
        step = squares.add_(_EPSILON).rsqrt_().mul_(-self._rate * pace)
        self.weights.index_add_(0, rows, gradient.mul_(step.unsqueeze_(1)))


@loose_kernel
def update_in_one_pass(
    layer: OnCpu,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    starts: NDArray[np.int64],
    values: Floats,
    dense: Floats,
) -> None:
    """Do what `Layer.update` does for a `SparseProduct`, computing and applying each row's gradient
    while that row is in the CPU cache."""
    weights, squares, _ = layer
    gradient = np.empty(weights.shape[1], np.float32)
    for i in range(len(rows)):
        ahead = rows[min(i + 4, len(rows) - 1)]
        prefetch(np.int64(squares.ctypes.data) + 4 * ahead)
        prefetch_row(weights, ahead)
        end = starts[i + 1] if i + 1 < len(rows) else len(values)
        weighted_sum(gradient, dense, columns, values, starts[i], end)
        descend(layer, rows[i], gradient)


@loose_kernel
def descend(layer: OnCpu, place: int, gradient: Floats) -> None:
    """Take one Adagrad step on one row."""
    (weights, squares, rate), row, total = layer, np.uint32(place), np.float32(0)
    for unit in range(len(gradient)):
        total += gradient[unit] * gradient[unit]
    squares[row] = total / len(gradient) + _MEMORY * squares[row]
    step = np.float32(rate / np.sqrt(squares[row] + _EPSILON))
    for unit in range(len(gradient)):
        weights[row, unit] -= step * gradient[unit]
