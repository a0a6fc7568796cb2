"""A weight matrix that learns by row-wise Adagrad, which keeps one float of state for each row."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import embedding_bag

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import loose_kernel
from solar_stream.kernels.memory import prefetch

# Plain Adagrad's steps shrink to nothing on an endless stream, so old gradients slowly decay.
_MEMORY = 0.9995
# Without it, the first and smallest gradients of a row would get a full-sized step.
_EPSILON = 1e-8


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

    def on_cpu(self, pace: float) -> tuple[Floats, Floats, float]:
        """Return its weights and squares for a kernel to change, and its rate at this pace."""
        return self.weights.numpy(), self.squares.numpy(), self._rate * pace

    def update(self, rows: Tensor, gradient: Tensor | SparseProduct, pace: float) -> None:
        """Take one Adagrad step on `rows`, which must be distinct.

        `pace` scales the learning rate. The gradient may be overwritten.
        """
        if isinstance(gradient, SparseProduct):
            if self.weights.is_cpu:
                arrays = (each.numpy() for each in (self.weights, self.squares, rows, *gradient))
                _update_in_one_pass(self._rate * pace, *arrays)
                return
            gradient = gradient.computed()
        mean_square = torch.linalg.vector_norm(gradient, dim=1).square_().div_(gradient.shape[1])
        squares = mean_square.add_(self.squares.index_select(0, rows), alpha=_MEMORY)
        self.squares.index_copy_(0, rows, squares)
        step = squares.add_(_EPSILON).rsqrt_().mul_(-self._rate * pace)
        self.weights.index_add_(0, rows, gradient.mul_(step.unsqueeze_(1)))


@loose_kernel
def _update_in_one_pass(
    rate: float,
    weights: Floats,
    squares: Floats,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    starts: NDArray[np.int64],
    values: Floats,
    dense: Floats,
) -> None:
    """Do what `Layer.update` does, computing and applying each row's gradient while that row is in
    the CPU cache."""
    width = weights.shape[1]
    gradient = np.empty(width, np.float32)
    for i in range(len(rows)):
        ahead = rows[min(i + 4, len(rows) - 1)]
        prefetch(np.int64(squares.ctypes.data) + 4 * ahead)
        for offset in range(0, min(4 * width, 512) + 1, 64):
            prefetch(np.int64(weights.ctypes.data) + 4 * width * ahead + offset)
        for unit in range(width):
            gradient[unit] = 0
        for at in range(starts[i], starts[i + 1] if i + 1 < len(rows) else len(values)):
            column, value = np.uint32(columns[at]), values[at]
            for unit in range(width):
                gradient[unit] += value * dense[column, unit]
        descend(weights, squares, rows[i], gradient, rate)


@loose_kernel
def descend(weights: Floats, squares: Floats, place: int, gradient: Floats, rate: float) -> None:
    """Take one Adagrad step on one row."""
    row, total = np.uint32(place), np.float32(0)
    for unit in range(len(gradient)):
        total += gradient[unit] * gradient[unit]
    squares[row] = total / len(gradient) + _MEMORY * squares[row]
    step = np.float32(rate / np.sqrt(squares[row] + _EPSILON))
    for unit in range(len(gradient)):
        weights[row, unit] -= step * gradient[unit]
