"""The ranker's formula, compiled. `search.ranker` explains it, and `training.ranker.fit` has the
same formula in torch."""

import math
from typing import NamedTuple

import numpy as np

from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel

HIDDEN = 32
"""How many hidden units the network has."""
LEAST_TRUST, MOST_TRUST = -6.0, 2.0
"""The bounds of the log of the trust."""

_CORRECTION, _TRUST, OUTPUTS = range(3)
_LOWEST_LOGIT = np.float32(-600)  # Any lower, and its exponential would vanish even as a double.


class Weights(NamedTuple):
    """The weights of the ranker's network. They may cover only the first of the features, and the
    network then ignores the rest."""

    hidden: Floats
    """[features, HIDDEN]"""
    hidden_bias: Floats
    output: Floats
    """[OUTPUTS, HIDDEN + features] Maps the hidden units and the features themselves to the two
    outputs: the correction and the log of the trust."""
    output_bias: Floats


@kernel
def scores(features: Floats, fixed: Floats, weights: Weights, clicks: Floats) -> Floats:
    """Return each candidate's final score, which is a log-probability.

    `features` has a column for each candidate. `fixed` is each feature's weight in the blend.
    """
    outputs, count = _outputs(features, weights), len(clicks)
    logits, blend, evidence = outputs[_CORRECTION], np.zeros(count, np.float32), np.zeros(count)
    for feature in range(len(features)):
        for i in range(count if fixed[feature] else 0):
            blend[i] += fixed[feature] * features[feature, i]
    peak, prior, total = np.float32(-np.inf), 0.0, 1.0
    for i in range(count):
        logits[i] += blend[i]
        peak = max(peak, logits[i])
    for i in range(count):
        logits[i] = max(logits[i] - peak, _LOWEST_LOGIT)
        prior += math.exp(logits[i])
        if clicks[i] > 0:
            trust = min(max(outputs[_TRUST, i], LEAST_TRUST), MOST_TRUST)
            evidence[i] = clicks[i] * math.exp(trust / max(clicks[i], 1.0))
            total += evidence[i]
    shares, log_prior, log_total = np.empty(count, np.float32), math.log(prior), math.log(total)
    for i in range(count):
        share = logits[i] - log_prior
        shares[i] = (math.log(math.exp(share) + evidence[i]) if evidence[i] else share) - log_total
    return shares


@kernel
def _outputs(features: Floats, weights: Weights) -> Floats:
    """Run the network, and return an [OUTPUTS, candidates] array. Each inner loop runs along the
    candidates, so that it is vectorised."""
    first, output = weights.hidden, weights.output
    count, width = features.shape[1], min(len(features), len(first))
    outputs, hidden = np.empty((OUTPUTS, count), np.float32), np.empty(count, np.float32)
    for each in range(OUTPUTS):
        outputs[each] = weights.output_bias[each]
    for unit in range(HIDDEN + width):
        if unit < HIDDEN:
            hidden[:] = weights.hidden_bias[unit]
            for feature in range(width):
                weight = first[feature, unit]
                for i in range(count):
                    hidden[i] += weight * features[feature, i]
            for i in range(count):
                hidden[i] = hidden[i] if hidden[i] > 0 else np.float32(0)
        else:
            for i in range(count):
                hidden[i] = features[unit - HIDDEN, i]
        for each in range(OUTPUTS):
            weight = output[each, unit]
            for i in range(count):
                outputs[each, i] += weight * hidden[i]
    return outputs
