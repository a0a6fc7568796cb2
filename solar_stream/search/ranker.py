"""The ranker, which orders the union of the matchers' candidates.

It has two steps. First it estimates a prior from the query's words and the products' history:

    p = softmax(fixed blend + learnt correction)

Then the clicks that this very query has had are added, as counts to a Dirichlet prior:

    score = log((p + clicks * trust) / total)

So with no clicks the first step decides, and a few clicks outweigh it. `trust` is learnt too, but
it tends to 1 as clicks add up, so five clicks count whatever the ranker has seen.
"""

from collections.abc import Mapping
from functools import cache
from itertools import combinations

import numpy as np

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.kernels import ranker
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.ranker import HIDDEN, OUTPUTS, Weights
from solar_stream.models.ranker import read_weights
from solar_stream.search import features
from solar_stream.search.features import FEATURES
from solar_stream.search.features.group import Candidates
from solar_stream.search.matchers import BUILT
from solar_stream.search.matchers.match import Match

CLICKS = FEATURES.index("clicks")
CHOICES = {
    choice: "-".join(["weights", *choice])
    for size in range(len(BUILT), -1, -1)
    for choice in combinations(BUILT, size)
}
"""The ranker keeps one set of weights for each combination of built matchers. These are the names
that they are stored under, from the largest combination down."""

_SHAPES = (0, HIDDEN), HIDDEN, (OUTPUTS, HIDDEN), OUTPUTS
NO_CORRECTION = Weights(*(np.zeros(shape, np.float32) for shape in _SHAPES))

_FITTED_WITH = {"solar", "lexical"}  # The correction has only ever seen these two together.


def load(checkpoint: Checkpoint) -> dict[tuple[str, ...], Weights]:
    """Read a checkpoint's weights for each combination that it has, in the order of `CHOICES`."""
    return {
        choice: read_weights(checkpoint.arrays(blob), checkpoint.info["features"], FEATURES)
        for choice, blob in CHOICES.items()
        if blob in checkpoint.blobs
    }


def weights_for(fitted: Mapping[tuple[str, ...], Weights], answered: set[str]) -> Weights:
    """Choose the weights of the largest combination whose matchers have all answered."""
    for choice, weights in fitted.items():
        if answered.issuperset(choice):
            return weights
    return NO_CORRECTION


def rank(candidates: Candidates, matches: Mapping[str, Match]) -> Floats:
    """Score the candidates that these matchers have proposed."""
    context, answered = candidates.context, {name for name in matches if matches[name].answered}
    fitted = context.models.weights if matches.keys() >= _FITTED_WITH else {}
    boost = context.settings.new_product_boost
    return scores(features.compute(candidates), weights_for(fitted, answered), boost)


def scores(values: Floats, weights: Weights, boost: float) -> Floats:
    """Apply the formula to an array with a row for each feature."""
    return ranker.scores(values, _boosted(boost), weights, values[CLICKS])


@cache
def _boosted(boost: float) -> Floats:
    """Return the blend's weights, with a boost for new products that have no clicks.

    They can earn clicks only if they are shown. The boost is left out of the fitting, which would
    cancel it.
    """
    fixed = features.FIXED.copy()
    fixed[FEATURES.index("new and never clicked")] += boost
    return fixed
