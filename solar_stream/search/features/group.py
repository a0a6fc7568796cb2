"""What a group of the ranker's features is, and what it is computed from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.jit import kernel
from solar_stream.search.context import Context

LOWEST = -16.0
"""Log-probabilities are cut off here, because differences further down are noise."""
NEUTRAL = -8.0
"""The log-probability that stands in for a model's opinion of a product that has no history."""


class Candidates(NamedTuple):
    """The products that are being ranked for one query. Each array has a row for each product."""

    context: Context
    doc_ids: DocIds
    signals: dict[str, Floats]
    """Each matcher's signals, by its name. A matcher that is always on, but that the request left
    out, has zeros."""
    history: Floats


@dataclass(frozen=True)
class Group:
    """Features that are computed together."""

    names: tuple[str, ...]
    """Weights are stored under these names, so give a feature a new one if its meaning changes."""
    fill: Callable[[Candidates, Floats], None]
    """Writes the values into an array of zeros, which has a row for each name and a column for
    each candidate."""
    fixed: Mapping[str, float] = field(default_factory=dict)
    """The weights, by name, of those features that count before anything is learnt."""
    matcher: str = ""
    """The matcher whose signals they describe, if any."""


@kernel
def opinion(score: float, echo: float) -> float:
    """Return a model's log-probability for a product, within bounds. So far as it may only be
    repeating this query's own votes, it can be no better than neutral."""
    return min(max(score, LOWEST), NEUTRAL * echo)


@kernel
def log1p(value: float) -> float:
    """Return log(1 + value) quickly. Most values are 0, and a float's log takes half the time of a
    double's log1p."""
    return float(np.float64(np.log(np.float32(1 + value)))) if value else 0.0
