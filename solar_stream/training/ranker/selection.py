"""Decides which weights serve. Learning must earn its place: new weights replace the present ones
only if they are clearly better, and no worse than words alone, on queries that neither was fitted
to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import evidence
from solar_stream.kernels.ranker import Weights, scores
from solar_stream.models.ranker import blend
from solar_stream.search import features, ranker
from solar_stream.search.features import FEATURES, FIXED, OF_BUILD
from solar_stream.training.ranker import fit
from solar_stream.training.ranker.fit import Example

_FEWEST_CHECKS = 10
_TO_RISE, _TO_FALL = 2.0, 1.0  # The standard errors by which other weights must be better.
_DISCOUNTS = 1 / np.log2(np.arange(2, 12))
_VOTES = np.array([name.endswith(" vote") for name in FEATURES])
_LIKING = np.array([name == "solar liking" for name in FEATURES], np.float32)
_WORDS = blend(np.where(_VOTES, FIXED / 100, FIXED))
"""The fixed blend, with the models left only to break ties."""
_BOLDER = [blend(FIXED + weight * _LIKING) for weight in (3, 10)]


class Check(NamedTuple):
    """How the weights that serve compare, by mean nDCG@10 over `queries` examples."""

    queries: int
    serving: float
    previous: float
    words: float


def choose_each(
    examples: Sequence[Example], present: Mapping[tuple[str, ...], Weights]
) -> tuple[dict[tuple[str, ...], Weights], Check]:
    """Choose weights for each combination of built matchers that answered in at least half of the
    examples, and for none of them. Also return the check of the largest.

    A single network would do worse whenever a built matcher is left out or switched off.
    """
    width, chosen, checks = examples[0].rows.shape[1], {}, []
    for choice in ranker.CHOICES:
        needed = [FEATURES.index(f"{name} answered") for name in choice]
        some = [e for e in examples if all(at < width and e.rows[0, at] for at in needed)]
        if not choice or len(some) >= max(fit.FEWEST, len(examples) / 2):
            kept = np.ones(features.count_for(choice), np.float16)
            for name in OF_BUILD.keys() - choice:
                kept[OF_BUILD[name]] = 0
            some = [each._replace(rows=each.rows[:, : len(kept)] * kept) for each in some]
            chosen[choice], check = choose(some, ranker.weights_for(present, set(choice)))
            checks.append(check)
    return chosen, checks[0]


def choose(examples: Sequence[Example], present: Weights) -> tuple[Weights, Check]:
    """Let ever bolder weights challenge the present ones, and return those that are left."""
    fitting = [each for each in examples if not each.checks]
    rivals = [present, _WORDS, ranker.UNFITTED, *_BOLDER]
    if len(fitting) >= fit.FEWEST:
        rivals.append(fit.fit(fitting))
    results = [_ndcg(examples, each) for each in rivals]
    unseen, (previous, words, *_) = np.array([each.checks for each in examples]), results

    def fair(*compared: int) -> NDArray[np.bool_]:
        """A blend was fitted to nothing, so every example can check it."""
        return unseen if any(len(rivals[n].hidden) for n in compared) else np.ones_like(unseen)

    best = 0
    for rival in range(1, len(rivals)):
        on, margin = fair(rival, best), _TO_FALL if rivals[rival] is _WORDS else _TO_RISE
        gains = (results[rival] - results[best])[on]
        if len(gains) >= _FEWEST_CHECKS and results[rival][on].mean() >= words[on].mean():
            best = rival if gains.mean() > margin * gains.std() / len(gains) ** 0.5 else best
    on = fair(best, 0)
    means = (
        float(each[on].mean()) if on.any() else 0.0 for each in (results[best], previous, words)
    )
    return rivals[best], Check(int(on.sum()), *means)


def _ndcg(examples: Sequence[Example], weights: Weights) -> NDArray[np.float64]:
    found, extra = [], np.zeros_like(FIXED)
    for rows, answers, _, _ in examples:
        clicks = np.zeros((len(rows), evidence.WIDTH), np.float32)
        values = rows.T.astype(np.float32, order="C")
        order = np.argsort(-scores(values, weights, extra, features.EXACT, clicks))
        ranked, ideal = answers[order[:10]], np.sort(answers)[:-11:-1]
        found.append((ranked @ _DISCOUNTS[: len(ranked)]) / (ideal @ _DISCOUNTS[: len(ideal)]))
    return np.array(found)
