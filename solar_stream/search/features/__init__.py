"""The ranker's features, in groups of one file each, and their registry. Read `group` first.

Features are known by name. Their order matters only within one process, as stored weights and
examples carry their own list of names.
"""

from collections.abc import Container
from functools import cache
from importlib import import_module

import numpy as np

from solar_stream.kernels.arrays import SCORE, Floats
from solar_stream.search.features import built, semantic
from solar_stream.search.features.group import Candidates, Group
from solar_stream.search.matchers import ALWAYS_ON, OPTIONAL, SEMANTIC

# Each names a file in this folder that defines `GROUP`.
_REGISTRY = [
    "blend",
    "solar",
    "lexical",
    "popularity",
    "reach",
]


def _score_of(matcher: str) -> Group:
    """Make the group for a matcher that has none of its own. It adds its score to the blend."""

    def fill(candidates: Candidates, out: Floats) -> None:
        out[:] = candidates.signals[matcher][:, SCORE]

    return Group((f"{matcher} score",), fill, {f"{matcher} score": 1.0}, matcher)


_GROUPS: list[Group] = [import_module(f"{__name__}.{name}").GROUP for name in _REGISTRY]
_DESCRIBED = {"clicks", *(g.matcher for g in _GROUPS)}  # Clicks are evidence, and no feature.
_GROUPS += [_score_of(name) for name in ALWAYS_ON if name not in _DESCRIBED]
ALWAYS_ON_GROUPS = tuple(_GROUPS)
# The optional matchers' come last, so that arrays can stop short of them.
_GROUPS += [semantic.GROUP if name == SEMANTIC else built.group_of(name) for name in OPTIONAL]

FEATURES = tuple(name for group in _GROUPS for name in group.names)
FIXED = np.array([g.fixed.get(name, 0) for g in _GROUPS for name in g.names], np.float32)
"""The weight of each feature before anything is learnt."""
MARKS = FEATURES.index("exact title"), FEATURES.index("new and never clicked")
"""The features that the ranker has rules for, besides weights."""
_SPANS = [slice(FEATURES.index(g.names[0]), FEATURES.index(g.names[-1]) + 1) for g in _GROUPS]
OF_OPTIONAL = dict(zip(OPTIONAL, _SPANS[-len(OPTIONAL) :], strict=True))
"""For each optional matcher, the slice of `FEATURES` that holds its features."""
_ALWAYS = OF_OPTIONAL[OPTIONAL[0]].start


def count_for(matchers: Container[str]) -> int:
    """Return how many of `FEATURES` these matchers need: all up to the end of the last optional
    matcher among them."""
    return max([_ALWAYS, *[at.stop for name, at in OF_OPTIONAL.items() if name in matchers]])


@cache
def _plan(*matchers: str) -> tuple[int, list[tuple[Group, slice]]]:
    """Return the number of features that these matchers need, and the groups that fill them."""
    count = count_for(matchers)
    return count, [(g, span) for g, span in zip(_GROUPS, _SPANS, strict=True) if span.stop <= count]


def compute(candidates: Candidates) -> Floats:
    """Return an array with a row for each feature, and a column for each candidate."""
    count, groups = _plan(*candidates.signals)
    values = np.zeros((count, len(candidates.doc_ids)), np.float32)
    for group, span in groups:
        group.fill(candidates, values[span])
    return values
