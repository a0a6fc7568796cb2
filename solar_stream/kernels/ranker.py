"""The ranker's formula, compiled. `search.ranker` explains it, and `training.ranker.fit` has the
same formula in torch."""

import math
from typing import NamedTuple

import numpy as np

from solar_stream.kernels import evidence
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel

HIDDEN = 32
"""How many hidden units the network has."""

_EXACT_LEAD, _GAP_CLOSED = 1.0, 0.65
_LOWEST_LOGIT = np.float32(-600)  # Any lower, and its exponential would vanish even as a double.


class Weights(NamedTuple):
    """The weights of the ranker's prior: a weighted sum of the features, plus a small network."""

    direct: Floats
    """[features]"""
    hidden: Floats
    """[features, HIDDEN] It may cover only the first of the features, or none."""
    hidden_bias: Floats
    output: Floats
    """[HIDDEN]"""
    exact_first: bool = True
    """Whether a product comes first for its own title."""

    def to_arrays(self) -> dict[str, Floats]:
        return {
            name: np.array(value, np.float32, ndmin=1) for name, value in self._asdict().items()
        }


@kernel
def scores(
    features: Floats, weights: Weights, marks: tuple[int, int], boost: float, clicks: Floats
) -> Floats:
    """Return each candidate's final score, which is a log-probability.

    `features` has a column for each candidate. `marks` says which features mark exact titles, and
    new products to `boost`. `clicks` holds the click matcher's signals.
    """
    logits, (exact, new) = _network(features, weights), marks
    for feature in range(len(features)):
        weight = weights.direct[feature]
        for i in range(len(logits) if weight else 0):
            logits[i] += weight * features[feature, i]
    _lift(logits, features[new], boost)
    if weights.exact_first:
        _put_first(logits, features[exact])
    peak = _highest(logits)
    for i in range(len(logits)):
        logits[i] = max(logits[i] - peak, _LOWEST_LOGIT)
    if len(logits) and clicks[0, evidence.SHOPPERS] > 0:
        evidence.add(logits, clicks)
    total = 0.0
    for logit in logits:
        total += math.exp(np.float64(logit))
    logits -= np.float32(math.log(total))
    return logits


@kernel
def _highest(logits: Floats) -> float:
    peak = np.float32(-np.inf)
    for logit in logits:
        peak = max(peak, logit)
    return float(peak)


@kernel
def _lift(logits: Floats, new: Floats, boost: float) -> None:
    """Lift new products, which can earn clicks only if they are shown. A boost of up to 1 closes
    only part of the gap to the leader, as a wrong first hit costs far more than a wrong tenth."""
    peak = _highest(logits)
    for i in range(len(logits)):
        if new[i]:
            logits[i] += boost - max(0, min(boost, 1) - _GAP_CLOSED * (peak - logits[i]))


@kernel
def _put_first(logits: Floats, exact: Floats) -> None:
    """Lift the products whose title is the query until one leads, whatever the weights have learnt
    from other queries. Only this query's own shoppers can then overrule it."""
    best, other = -np.inf, -np.inf
    for i in range(len(logits)):
        best, other = (max(best, logits[i]), other) if exact[i] else (best, max(other, logits[i]))
    for i in range(len(logits)):
        if exact[i]:
            logits[i] += max(0, other + _EXACT_LEAD - best)


@kernel
def _network(features: Floats, weights: Weights) -> Floats:
    """Run the network. Each inner loop runs along the candidates, so that it is vectorised."""
    count, width = features.shape[1], min(len(features), len(weights.hidden))
    outputs, hidden = np.zeros(count, np.float32), np.empty(count, np.float32)
    for unit in range(HIDDEN if width else 0):
        hidden[:] = weights.hidden_bias[unit]
        for feature in range(width):
            weight = weights.hidden[feature, unit]
            for i in range(count if weight else 0):
                hidden[i] += weight * features[feature, i]
        weight = weights.output[unit]
        for i in range(count):
            outputs[i] += weight * (hidden[i] if hidden[i] > 0 else np.float32(0))
    return outputs
