"""The ranker, which orders the union of the matchers' candidates.

It has two steps. First it estimates a prior from the query's words, the models' scores and the
products' history under other queries:

    prior = softmax(weighted sum of the features + a small network)

Then what shoppers did under this very query is added as evidence; see `kernels.evidence`.
"""

from collections.abc import Container, Mapping, Set
from itertools import combinations

from solar_stream.checkpoints.series import Checkpoint
from solar_stream.kernels import ranker
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.ranker import Weights
from solar_stream.models.published import Models
from solar_stream.models.ranker import blend, read_weights
from solar_stream.search import features
from solar_stream.search.features import FEATURES, FIXED
from solar_stream.search.features.group import Candidates
from solar_stream.search.matchers import OPTIONAL
from solar_stream.search.matchers.match import Match

CHOICES = {
    choice: "-".join(["weights", *choice])
    for size in range(len(OPTIONAL), -1, -1)
    for choice in combinations(OPTIONAL, size)
}
"""The ranker keeps one set of weights for each combination of optional matchers. These are the
names that they are stored under, from the largest combination down."""

UNFITTED = blend(FIXED)


def load(checkpoint: Checkpoint) -> dict[tuple[str, ...], Weights]:
    """Read a checkpoint's weights for each combination that it has, in the order of `CHOICES`."""
    return {
        choice: read_weights(checkpoint.arrays(blob), checkpoint.info["features"], FEATURES, FIXED)
        for choice, blob in CHOICES.items()
        if blob in checkpoint.blobs
    }


def fitted_for(models: Models, matchers: Container[str]) -> Mapping[tuple[str, ...], Weights]:
    """The weights have only ever seen these two matchers together."""
    return models.weights if "solar" in matchers and "lexical" in matchers else {}


def weights_for(fitted: Mapping[tuple[str, ...], Weights], answered: Set[str]) -> Weights:
    """Choose the weights of the largest combination whose matchers have all answered."""
    for choice, weights in fitted.items():
        if answered >= set(choice):
            return weights
    return UNFITTED


def rank(candidates: Candidates, matches: Mapping[str, Match]) -> Floats:
    """Score the candidates that these matchers have proposed."""
    context, answered = candidates.context, {name for name in matches if matches[name].answered}
    weights = weights_for(fitted_for(context.models, matches), answered)
    values, boost = features.compute(candidates), float(context.settings.new_product_boost)
    return ranker.scores(values, weights, features.MARKS, boost, candidates.signals["clicks"])
