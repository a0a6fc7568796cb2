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

_EXACT_LEAD = 1.0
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


@kernel
def scores(features: Floats, weights: Weights, extra: Floats, exact: int, clicks: Floats) -> Floats:
    """Return each candidate's final score, which is a log-probability.

    `features` has a column for each candidate. `extra` is added to the direct weights, `exact` is
    the feature that marks exact titles, and `clicks` holds the click matcher's signals.
    """
    logits, peak = _network(features, weights), np.float32(-np.inf)
    for feature in range(len(features)):
        weight = weights.direct[feature] + extra[feature]
        for i in range(len(logits) if weight else 0):
            logits[i] += weight * features[feature, i]
    _put_first(logits, features[exact])
    for logit in logits:
        peak = max(peak, logit)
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
