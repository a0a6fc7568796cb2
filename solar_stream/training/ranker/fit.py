"""Fitting the ranker's weights to a window of examples. `search.ranker` has the formula."""

import copy
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from solar_stream.kernels.ranker import HIDDEN, LEAST_TRUST, MOST_TRUST, OUTPUTS, Weights
from solar_stream.search import features, ranker
from solar_stream.search.features import FEATURES, OF_BUILD
from solar_stream.search.ranker import CLICKS

FEWEST = 100
"""With fewer examples than this, the fixed blend is the safer choice."""

_STEPS, _CHECK_EVERY, _BATCH, _RATE, _DECAY = 600, 50, 64, 0.01, 0.3
_VALIDATION = 0.125
_ABSENT = -1e4


class Example(NamedTuple):
    """One event: a row of features for each candidate, and which of them were clicked."""

    rows: NDArray[np.float16]
    clicked: NDArray[np.bool_]


def widened(examples: Collection[Example]) -> list[Example]:
    """Pad the examples with zeros to the width of the widest. Older ones may lack the columns of a
    new feature or built matcher."""
    width = max(features.count_for(()), *(example.rows.shape[1] for example in examples))
    return [
        Example(np.pad(rows, ((0, 0), (0, width - rows.shape[1]))), clicked)
        if rows.shape[1] < width
        else Example(rows, clicked)
        for rows, clicked in examples
    ]


class Model(nn.Module):
    """The ranker's formula in torch. Its output layer starts at zero, where it gives exactly the
    fixed blend."""

    def __init__(self, mean: Tensor, deviation: Tensor, generator: torch.Generator) -> None:
        super().__init__()
        self._mean = mean
        # A feature that never varied is switched off, so that it does no harm once it does.
        self._scale = torch.where(deviation > 1e-3, 1 / deviation.clamp(min=0.1), 0)
        self._scale[CLICKS] = 0  # They are added as counts afterwards.
        self._first_step = torch.ones(width := len(mean))
        self._first_step[FEATURES.index("log clicks")] = 0  # Only the trust may see it.
        start = torch.randn(width, HIDDEN, generator=generator) / width**0.5
        self.hidden = nn.Parameter(start)
        self.hidden_bias = nn.Parameter(torch.zeros(HIDDEN))
        self.output = nn.Parameter(torch.zeros(OUTPUTS, HIDDEN))
        self.direct = nn.Parameter(torch.zeros(OUTPUTS, width))
        self.output_bias = nn.Parameter(torch.zeros(OUTPUTS))

    def weights(self) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return the arrays of a `Weights`. The standardisation is folded in, so they apply to raw
        features."""
        hidden = self.hidden * (self._scale * self._first_step)[:, None]
        direct = self.direct * torch.stack([self._scale * self._first_step, self._scale])
        output = torch.cat([self.output, direct], 1)
        return (
            hidden,
            self.hidden_bias - self._mean @ hidden,
            output,
            self.output_bias - direct @ self._mean,
        )

    def forward(self, rows: Tensor, present: Tensor) -> Tensor:
        """Return [events, candidates] scores. `present` says which of the rows are not padding."""
        first, first_bias, output, bias = self.weights()
        hidden = (rows @ first).add_(first_bias).relu_()
        outputs = hidden @ output[:, :HIDDEN].T + rows @ output[:, HIDDEN:].T + bias
        correction, trust = outputs.unbind(-1)
        blend = rows @ torch.from_numpy(features.FIXED[: len(first)])
        prior = (blend + correction).masked_fill(~present, _ABSENT).log_softmax(-1)
        clicks = rows[..., CLICKS]
        trust = trust.clamp(LEAST_TRUST, MOST_TRUST) / clicks.clamp(min=1)
        evidence = torch.where(clicks > 0, clicks.log() + trust, _ABSENT)
        joint = torch.logaddexp(prior, evidence)
        return joint - joint.logsumexp(-1, keepdim=True)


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


def fit_each(examples: Sequence[Example]) -> dict[tuple[str, ...], Weights]:
    """Fit one set of weights for each combination of built matchers that answered in at least half
    of the examples, and one for none of them.

    A single network would do worse whenever a built matcher is left out or switched off.
    """
    width, fitted = examples[0].rows.shape[1], {}
    for choice in ranker.CHOICES:
        needed = [FEATURES.index(f"{name} answered") for name in choice]
        chosen = [e for e in examples if all(at < width and e.rows[0, at] for at in needed)]
        if not choice or len(chosen) >= max(FEWEST, len(examples) / 2):
            kept = np.ones(features.count_for(choice), np.float16)
            for name in OF_BUILD.keys() - choice:
                kept[OF_BUILD[name]] = 0
            fitted[choice] = fit([Example(rows[:, : len(kept)] * kept, c) for rows, c in chosen])
    return fitted


def fit(examples: Sequence[Example]) -> Weights:
    """Train the network, and return the weights that did best on a validation set of about an
    eighth of the examples. Those may be the initial weights, which make no correction."""
    if len(examples) < FEWEST:
        return ranker.NO_CORRECTION
    rows, present, targets = _padded(examples)
    generator = torch.Generator().manual_seed(0)
    order = torch.randperm(len(examples), generator=generator)
    cut = max(FEWEST // 3, int(len(examples) * _VALIDATION))
    validation, training = order[:cut], order[cut:]
    real = rows[present].float()
    model = Model(real.mean(0), real.std(0), generator)

    def loss(events: Tensor) -> Tensor:
        scores: Tensor = model(rows[events].float(), present[events])
        return -(scores * targets[events]).sum(-1).mean()

    optimiser = _AdamW(list(model.parameters()))
    best_loss, best = float("inf"), model
    for step in range(_STEPS + 1):
        if step % _CHECK_EVERY == 0:
            with torch.no_grad():
                if (current := loss(validation).item()) < best_loss:
                    best_loss, best = current, copy.deepcopy(model)
        events = training[torch.randint(len(training), (_BATCH,), generator=generator)]
        optimiser.step(loss(events), _RATE * min(1.0, 2 * (1 - step / _STEPS)))
    return Weights(*(tensor.detach().numpy() for tensor in best.weights()))


def _padded(examples: Sequence[Example]) -> tuple[Tensor, Tensor, Tensor]:
    """Pad the examples to one length. Return the rows, a mask of those that are real, and targets
    that share each event equally among its clicked products."""
    sizes = np.array([len(example.rows) for example in examples])
    present = np.arange(sizes.max()) < sizes[:, None]
    rows = np.zeros((*present.shape, examples[0].rows.shape[1]), np.float16)
    targets = np.zeros(present.shape, np.float32)
    rows[present] = np.concatenate([example.rows for example in examples])
    targets[present] = np.concatenate([e.clicked / e.clicked.sum() for e in examples])
    return torch.from_numpy(rows), torch.from_numpy(present), torch.from_numpy(targets)
