"""The ranker, which orders the union of the matchers' candidates.

It has two steps. First, what is likely from the query's words and the products' history:

    p = softmax(fixed blend + learnt correction)

Then the clicks that this very query has had are added, as counts to a Dirichlet prior:

    score = log((p + clicks * trust) / total)

So with no clicks the first step decides, and a few clicks outweigh it. `trust` is learnt too, but
it tends to 1 as clicks add up, so five clicks count whatever the ranker has seen.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from solar_stream.config import BUILT
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.labels import ANSWERED, KNOWN

_ALWAYS = (
    "blend",
    "clicks",
    "log clicks",
    "log query clicks",
    "solar",
    "solar gap",
    "solar weakest chunk",
    "solar best",
    "solar probability",
    "solar answered",
    "lexical",
    "log title",
    "title share",
    "log text",
    "text share",
    "query in title",
    "query in text",
    "title in query",
    "best query in title",
    "log popularity",
    "log events",
    "never clicked",
    "new and never clicked",
)
_OF_A_BUILD = ("answered", "vote", "known", "score", "gap", "best", "path", "margin")
FEATURES = (*_ALWAYS, *(f"{name} {feature}" for name in BUILT for feature in _OF_A_BUILD))
"""Rows and weights may stop short of the builds'. All of those are 0 if it did not answer."""
GROUPS = {
    name: slice(FEATURES.index(f"{name} answered"), FEATURES.index(f"{name} margin") + 1)
    for name in BUILT
}
"""The columns of each build."""
CHOICES = {
    choice: "-".join(["weights", *choice])
    for size in range(len(BUILT), -1, -1)
    for choice in combinations(BUILT, size)
}
"""Each choice of builds may have weights of its own, under this name. The fullest is first."""
VOTES = tuple(FEATURES.index(f"{name} vote") for name in BUILT)
"""They are added to the blend, so a build counts before the ranker has been fitted to it."""
BLEND, CLICKS, LOG_CLICKS = 0, 1, 2
"""The correction sees neither of the last two. Of them, `trust` sees the log."""
NEW = FEATURES.index("new and never clicked")

HIDDEN = 32
LEAST_TRUST, MOST_TRUST = -6.0, 2.0

_VOTE = 1.0
_LOWEST = -16.0
_NEUTRAL = -8.0  # The SOLAR score of a product without history, whose real one is noise.


class Weights(NamedTuple):
    hidden: Floats
    """[features, HIDDEN]"""
    hidden_bias: Floats
    output: Floats
    """[2, HIDDEN + features] The correction and the log of trust, from both layers."""
    output_bias: Floats


def _frozen(*shape: int) -> Floats:
    """Read-only, like mapped weights, because numba compiles those separately."""
    return np.frombuffer(bytes(4 * math.prod(shape)), np.float32).reshape(shape)


NO_CORRECTION = Weights(
    _frozen(len(_ALWAYS), HIDDEN), _frozen(HIDDEN), _frozen(2, HIDDEN + len(_ALWAYS)), _frozen(2)
)


def usable(stored: Sequence[str]) -> bool:
    """Whether weights or rows over these features mean the same today."""
    return len(stored) >= len(_ALWAYS) and tuple(stored) == FEATURES[: len(stored)]


def width_for(matchers: Collection[str]) -> int:
    return max([len(_ALWAYS), *[GROUPS[name].stop for name in BUILT if name in matchers]])


def weights_for(fitted: Mapping[tuple[str, ...], Weights], builds: set[str]) -> Weights:
    """The fullest that need no other builds than these. `fitted` is in the order of `CHOICES`."""
    for choice, weights in fitted.items():
        if builds.issuperset(choice):
            return weights
    return NO_CORRECTION


def rows_of(signals: Mapping[str, Floats]) -> Floats:
    """A row of `FEATURES` for each candidate, from the matchers' signals and its history."""
    width, history = width_for(signals), signals["history"]
    rows = _features(signals["solar"], signals["lexical"], signals["clicks"], history, width)
    for name, group in GROUPS.items():
        if name in signals:
            _add_build(rows, group.start, signals[name], history)
    return rows


def warm_up_for(build: str) -> None:
    names = ("solar", "lexical", "clicks", "history", build)
    rows_of(dict.fromkeys(names, np.empty((0, 0), np.float32)))


@kernel
def _add_build(rows: Floats, first: int, build: Floats, history: Floats) -> None:
    """As with SOLAR, the score of a product without history is left out."""
    best = _LOWEST
    for i in range(len(rows)):
        if build[i, KNOWN] and history[i, 1]:
            best = max(best, build[i, 0])
    for i in range(len(rows)):
        if build[i, ANSWERED]:
            known = build[i, KNOWN] and history[i, 1]
            score = max(build[i, 0], _LOWEST) if known else _NEUTRAL
            row = (
                1.0,
                _VOTE * math.exp(score),
                1.0 if known else 0.0,
                score - _NEUTRAL,
                score - best if known else 0.0,
                best - _NEUTRAL,
                max(build[i, 1], _LOWEST) - _NEUTRAL if known else 0.0,
                min(max(build[i, 2], -4.0), 4.0) if known else 0.0,
            )
            _store(rows[i, first:], row)


@kernel
def _features(
    solar: Floats, lexical: Floats, clicks: Floats, history: Floats, width: int
) -> Floats:
    rows = np.zeros((len(solar), width), np.float32)
    best_solar, best_title, best_text, best_cover, total = _LOWEST, 1e-9, 1e-9, 0.0, 0.0
    for i in range(len(rows)):
        if solar[i, 2] and history[i, 1]:
            best_solar = max(best_solar, solar[i, 0])
        best_title, best_text = max(best_title, lexical[i, 1]), max(best_text, lexical[i, 2])
        best_cover = max(best_cover, lexical[i, 3])
        total += clicks[i, 0]
    for i in range(len(rows)):
        learnt = solar[i, 2] and history[i, 1]
        score = max(solar[i, 0], _LOWEST) if learnt else _NEUTRAL
        popularity = _log1p(history[i, 0])
        row = (
            8.0 * lexical[i, 0] + 0.7 * max(score, _NEUTRAL) + 0.1 * popularity,
            np.float64(clicks[i, 0]),
            _log1p(clicks[i, 0]),
            _log1p(total),
            score,
            score - best_solar if learnt else 0.0,
            max(solar[i, 1], _LOWEST) if learnt else _NEUTRAL,
            best_solar,
            math.exp(score),
            np.float64(solar[i, 2]),
            np.float64(lexical[i, 0]),
            _log1p(lexical[i, 1]),
            lexical[i, 1] / best_title,
            _log1p(lexical[i, 2]),
            lexical[i, 2] / best_text,
            np.float64(lexical[i, 3]),
            np.float64(lexical[i, 4]),
            np.float64(lexical[i, 5]),
            best_cover,
            popularity,
            _log1p(history[i, 1]),
            0.0 if history[i, 1] else 1.0,
            0.0 if history[i, 1] else np.float64(history[i, 2]),
        )
        _store(rows[i], row)
    return rows


@kernel
def _log1p(value: float) -> float:
    """Most values are 0, and a float's log takes half the time of a double's log1p."""
    return float(np.float64(np.log(np.float32(1 + value)))) if value else 0.0


@kernel
def _store(row: Floats, values: tuple[float, ...]) -> None:
    for column, value in enumerate(values):
        row[column] = value


@kernel
def scores(rows: Floats, weights: Weights, boost: float) -> Floats:
    """The formula at the top of this file. `training.ranker_fit` has its twin in torch.

    `boost` lifts new products, which can earn clicks only if they are shown. It is left out of
    the fitting, which would cancel it.
    """
    count = len(rows)
    outputs, evidence = _outputs(rows, weights), np.zeros(count)
    logits, peak, prior, total = outputs[0], np.float32(-np.inf), 0.0, 1.0
    for i in range(count):
        logits[i] += rows[i, BLEND] + np.float32(boost) * rows[i, NEW]
        for vote in VOTES:
            logits[i] += rows[i, vote] if vote < rows.shape[1] else np.float32(0)
        peak = max(peak, logits[i])
    for i in range(count):
        logits[i] = max(logits[i] - peak, np.float32(-600))
        prior += math.exp(logits[i])
        if rows[i, CLICKS] > 0:
            trust = min(max(outputs[1, i], LEAST_TRUST), MOST_TRUST)
            evidence[i] = rows[i, CLICKS] * math.exp(trust / max(rows[i, CLICKS], 1.0))
            total += evidence[i]
    shares, log_prior, log_total = np.empty(count, np.float32), math.log(prior), math.log(total)
    for i in range(count):
        share = logits[i] - log_prior
        shares[i] = (math.log(math.exp(share) + evidence[i]) if evidence[i] else share) - log_total
    return shares


@kernel
def _outputs(rows: Floats, weights: Weights) -> Floats:
    """[2, candidates] Each loop runs along the candidates, so that it is vectorised."""
    first, output = weights.hidden, weights.output
    count, width = len(rows), min(rows.shape[1], len(first))
    columns = np.empty((width, count), np.float32)
    outputs, hidden = np.empty((2, count), np.float32), np.empty(count, np.float32)
    for i in range(count):
        outputs[0, i], outputs[1, i] = weights.output_bias[0], weights.output_bias[1]
        for column in range(width):
            columns[column, i] = rows[i, column]
    for unit in range(HIDDEN + width):
        if unit < HIDDEN:
            hidden[:] = weights.hidden_bias[unit]
            for column in range(width):
                weight = first[column, unit]
                for i in range(count):
                    hidden[i] += weight * columns[column, i]
            for i in range(count):
                hidden[i] = hidden[i] if hidden[i] > 0 else np.float32(0)
        else:
            for i in range(count):
                hidden[i] = columns[unit - HIDDEN, i]
        for each in range(2):
            weight = output[each, unit]
            for i in range(count):
                outputs[each, i] += weight * hidden[i]
    return outputs
