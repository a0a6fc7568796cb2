"""Decides which weights serve. Learning must earn its place: new weights replace the present ones
only if they are better than those, and no worse than words alone, on queries that neither was
fitted to."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import evidence
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.ranker import Weights, scores
from solar_stream.models.ranker import blend
from solar_stream.search import features, ranker
from solar_stream.search.features import FEATURES, FIXED, OF_OPTIONAL
from solar_stream.training.ranker import fit
from solar_stream.training.ranker.fit import Example

_FEWEST_CHECKS = 10
_FEWEST_TITLES, _RARELY = 15, 0.1
_TO_RISE, _TO_FALL = 2.0, 1.0  # The standard errors by which other weights must be better.
_SWING = 0.5
_CONVINCING = 1_000  # With this many fresh examples, a network need only be no worse.
_LEAST_EXPOSURE = 0.1
_DISCOUNTS = 1 / np.log2(np.arange(2, 12))
_VOTES = np.array([name.endswith(" vote") for name in FEATURES])
_LIKING = np.isin(FEATURES, ["solar liking", "solar stand-in"]).astype(np.float32)
_WORDS = blend(np.where(_VOTES, FIXED / 100, FIXED))
"""The fixed blend, with the models left only to break ties."""
_BOLDER = [blend(FIXED + weight * _LIKING) for weight in (3, 10)]
"""Blends that trust SOLAR more. The check may hold no new product, and so not see one buried. The
stand-in keeps them in reach."""


class Check(NamedTuple):
    """How the weights that serve compare, by mean nDCG@10 over `queries` examples."""

    queries: int
    serving: float
    previous: float
    words: float


def choose_each(
    examples: Sequence[Example], present: Mapping[tuple[str, ...], Weights], fresh: int
) -> tuple[dict[tuple[str, ...], Weights], Check]:
    """Choose weights for each combination of optional matchers that answered in at least half of
    the examples, and for none of them. Also return the check of the largest.

    A single network would do worse whenever an optional matcher is left out or switched off.
    """
    width, chosen, checks = examples[0].rows.shape[1], {}, []
    for choice in ranker.CHOICES:
        needed = [FEATURES.index(f"{name} answered") for name in choice]
        some = [e for e in examples if all(at < width and e.rows[0, at] for at in needed)]
        if not choice or len(some) >= max(fit.FEWEST, len(examples) / 2):
            kept = np.ones(features.count_for(choice), np.float16)
            for name in OF_OPTIONAL.keys() - choice:
                kept[OF_OPTIONAL[name]] = 0
            some = [each._replace(rows=each.rows[:, : len(kept)] * kept) for each in some]
            chosen[choice], check = choose(some, ranker.weights_for(present, set(choice)), fresh)
            checks.append(check)
    return chosen, checks[0]


def choose(examples: Sequence[Example], present: Weights, fresh: int) -> tuple[Weights, Check]:
    """Let ever bolder weights challenge the present ones, and return those that are left.

    The more `fresh` examples a new network has over the present weights, the less it has to prove.
    With enough, it is a bolder blend that must prove better: the network has also been fitted to
    serve new products, which the check does not reward.
    """
    fitting = [each for each in examples if not each.checks]
    trust = min(fresh, len(examples), _CONVINCING) / _CONVINCING
    rivals = [(present, 0.0), (_WORDS, _TO_FALL)]
    rivals += [(each, _TO_RISE) for each in (ranker.UNFITTED, *_BOLDER)]
    if len(fitting) >= fit.FEWEST:
        rivals.append((fit.fit(fitting), _TO_RISE * (1 - trust)))
    exact_first = _titles_lead(examples)
    rivals = [(each._replace(exact_first=exact_first), margin) for each, margin in rivals]
    trials = [trial for each in examples if (trial := _Trial.of(each))]
    results = [np.array([trial.ndcg(weights) for trial in trials]) for weights, _ in rivals]
    unseen, sizes = np.array([t.unseen for t in trials]), np.array([t.weight for t in trials])

    def fair(*compared: int) -> NDArray[np.float64]:
        """Return each trial's weight. A blend was fitted to nothing, so any can check it."""
        fitted = any(len(rivals[n][0].hidden) for n in compared)
        on = sizes * unseen if fitted else sizes
        return np.asarray(on / (on.sum() or 1))

    best, (previous, words, *_) = 0, results
    for rival, (weights, margin) in enumerate(rivals):
        if trust == 1 and len(weights.hidden) and _is_bolder(rivals[best][0]):
            margin = -_TO_RISE
        on, gains = fair(rival, best), results[rival] - results[best]
        if np.count_nonzero(on) >= _FEWEST_CHECKS and on @ results[rival] >= on @ words:
            # As if the heaviest trial had varied too, so that a lucky few can decide nothing.
            error = np.hypot(np.linalg.norm(on * (gains - on @ gains)), _SWING * on.max())
            best = rival if on @ gains > margin * error else best
    on = fair(best, 0)
    means = (float(on @ each) for each in (results[best], previous, words))
    return rivals[best][0], Check(int(np.count_nonzero(on)), *means)


def _is_bolder(weights: Weights) -> bool:
    return not len(weights.hidden) and bool(weights.direct @ _LIKING)


def _titles_lead(examples: Sequence[Example]) -> bool:
    """Whether a query that is a product's title asks for that product. It does, unless shoppers
    nearly always choose others, as when the events say what is bought with what."""
    marked = ((e.rows[:, features.MARKS[0]] > 0, e.answers) for e in examples)
    chosen = [answers[exact].any() for exact, answers in marked if exact.any()]
    return len(chosen) < _FEWEST_TITLES or float(np.mean(chosen)) >= _RARELY


class _Trial(NamedTuple):
    """An example, made into a fair test of any weights.

    Shoppers choose what was shown high up, which would favour the weights that showed it. So each
    choice is divided by its exposure, and products that nobody saw are left out.
    """

    features: Floats
    gains: Floats
    """They are scaled so that the best order has a DCG of 1."""
    weight: float
    unseen: bool

    @classmethod
    def of(cls, example: Example) -> "_Trial | None":
        kept = (example.exposure > 0) & ~example.made_new
        if not (answers := example.answers[kept].astype(np.float32)).any():
            return None
        gains = answers / example.exposure[kept].clip(min=_LEAST_EXPOSURE)
        ideal, uncorrected = (_dcg(-np.sort(-each)) for each in (gains, answers))
        values = example.rows[kept].T.astype(np.float32, order="C")
        return cls(values, gains / ideal, ideal / uncorrected, example.checks)

    def ndcg(self, weights: Weights) -> float:
        clicks = np.zeros((len(self.gains), evidence.WIDTH), np.float32)
        found = scores(self.features, weights, features.MARKS, 0.0, clicks)
        return _dcg(self.gains[np.argsort(-found)])


def _dcg(ranked: Floats) -> float:
    return float(ranked[: len(_DISCOUNTS)] @ _DISCOUNTS[: len(ranked)])
