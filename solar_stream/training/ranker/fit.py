"""Fitting the ranker's weights to a window of examples. `search.ranker` has the formula."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solar_stream.kernels.ranker import HIDDEN, Weights
from solar_stream.search import features
from solar_stream.search.features import FEATURES, FIXED

FEWEST = 60
"""No network is fitted to fewer examples than this."""

_STEPS, _PASSES, _BATCH, _RATE, _DECAY = 600, 30, 64, 0.01, 0.3
_ABSENT = -1e4
_LEAST_EXPOSURE = (
    0.3  # It is added to each, so that a product that was never shown counts a little.
)
# Only format 1's weights use the first two, and only the fixed blends the last.
_UNUSED = [FEATURES.index(name) for name in ("blend", "log events", "solar stand-in")]


class Example(NamedTuple):
    """One query: a row of features for each candidate, and what shoppers did with it."""

    rows: NDArray[np.float16]
    answers: NDArray[np.float16]
    """What the choices of each are worth, as a share of the most."""
    exposure: NDArray[np.float16]
    """The share of the shoppers who looked at each."""
    made_new: NDArray[np.bool_]
    """Which of them were made to look new."""
    checks: bool = False
    """Whether it is kept for checking weights, and never fitted to."""


def widened(examples: Collection[Example]) -> list[Example]:
    """Pad the examples with zeros to the width of the widest. Older ones may lack the columns of a
    new feature or built matcher."""
    width = max(features.count_for(()), *(example.rows.shape[1] for example in examples))
    return [
        each._replace(rows=np.pad(each.rows, ((0, 0), (0, width - each.rows.shape[1]))))
        if each.rows.shape[1] < width
        else each
        for each in examples
    ]


class Model(nn.Module):
    """The ranker's prior in torch. It starts as the fixed blend."""

    def __init__(self, mean: Tensor, deviation: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        self._mean, width = mean, len(mean)
        # A feature that never varied is switched off, so that it does no harm once it does.
        self._scale = torch.where(deviation > 1e-3, 1 / deviation.clamp(min=0.1), 0)
        self._scale[_UNUSED] = 0
        start = torch.randn(width, HIDDEN, generator=generator) / width**0.5
        self.hidden = nn.Parameter(start)
        self.hidden_bias = nn.Parameter(torch.zeros(HIDDEN))
        self.output = nn.Parameter(torch.zeros(HIDDEN))
        self.direct = nn.Parameter(torch.zeros(width))

    def weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the arrays of a `Weights`. The standardisation is folded in, so they apply to raw
        features."""
        hidden = self.hidden * self._scale[:, None]
        learnt = nn.functional.pad(self.direct * self._scale, (0, len(FIXED) - len(hidden)))
        direct = torch.from_numpy(FIXED) + learnt
        return direct, hidden, self.hidden_bias - self._mean @ hidden, self.output

    def forward(self, rows: Tensor, offsets: Tensor) -> Tensor:
        """Return the log-probability that each candidate of each query is chosen. `offsets` holds
        what its place on the page adds, so that the weights need not explain that."""
        direct, hidden, bias, output = self.weights()
        logits = rows @ direct[: len(hidden)] + (rows @ hidden).add_(bias).relu_() @ output
        return (logits + offsets).log_softmax(-1)


class _AdamW:
    """A minimal AdamW. torch's own imports its compiler, which takes as long as the whole fit."""

    def __init__(self, parameters: Sequence[Tensor]) -> None:
        self._parameters, self._steps = parameters, 0
        self._moments = [(torch.zeros_like(each), torch.zeros_like(each)) for each in parameters]

    def step(self, loss: Tensor, rate: float) -> None:
        self._steps += 1
        gradients = torch.autograd.grad(loss, self._parameters)
        for each, gradient, (mean, square) in zip(
            self._parameters, gradients, self._moments, strict=True
        ):
            mean.lerp_(gradient, 0.1)
            spread = (square.lerp_(gradient**2, 0.001) / (1 - 0.999**self._steps)).sqrt_()
            each.data.mul_(1 - rate * _DECAY)
            each.data.addcdiv_(mean, spread.add_(1e-8), value=-rate / (1 - 0.9**self._steps))


def fit(examples: Sequence[Example]) -> Weights:
    """Fit the weights to all of the examples."""
    rows, offsets, targets = _padded(examples)
    generator, real = torch.Generator().manual_seed(0), rows[offsets > _ABSENT].float()
    model = Model(real.mean(0), real.std(0), generator)
    optimiser = _AdamW(list(model.parameters()))
    steps = min(_STEPS, _PASSES * len(examples) // _BATCH)
    for step in range(steps):
        some = torch.randint(len(examples), (_BATCH,), generator=generator)
        loss = -(model(rows[some].float(), offsets[some]) * targets[some]).sum(-1).mean()
        optimiser.step(loss, _RATE * min(1.0, 2 * (1 - step / steps)))
    direct, hidden, bias, output = (tensor.detach().numpy() for tensor in model.weights())
    return Weights(direct, hidden, bias, output)


def _padded(examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
    """Pad the examples to one length. Return the rows, the offsets for their exposure, and targets
    that share each query among its answers."""
    sizes = np.array([len(example.rows) for example in examples])
    present = np.arange(sizes.max()) < sizes[:, None]
    rows = np.zeros((*present.shape, examples[0].rows.shape[1]), np.float16)
    targets = np.zeros(present.shape, np.float32)
    rows[present] = np.concatenate([example.rows for example in examples])
    offsets = np.full(present.shape, _ABSENT, np.float32)
    offsets[present] = np.log(np.concatenate([e.exposure for e in examples]) + _LEAST_EXPOSURE)
    targets[present] = np.concatenate(
        [e.answers / e.answers.sum(dtype=np.float32) for e in examples]
    )
    return torch.from_numpy(rows), torch.from_numpy(offsets), torch.from_numpy(targets)
