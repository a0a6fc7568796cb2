"""Runs a request's matchers on its query, and scores the union of their candidates.

Matchers propose, and one ranker orders, as in figure 1 of the XR-Linear paper.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.arrays import SCORE, DocIds, Floats
from solar_stream.kernels.selection import distinct
from solar_stream.search import ranker
from solar_stream.search.context import Context
from solar_stream.search.features.group import Candidates
from solar_stream.search.history import ALL_VOTES, history_of
from solar_stream.search.matchers import ALWAYS_ON, MATCHERS, SEMANTIC
from solar_stream.search.matchers.built import BuiltMatch
from solar_stream.search.matchers.lexical import LexicalMatch
from solar_stream.search.matchers.match import DEPTH, Match

_UNTAUGHT = ("lexical", SEMANTIC)


class Scored(NamedTuple):
    """The scores of some products, and what they were computed from."""

    scores: Floats
    signals: dict[str, Floats]
    history: Floats | None

    def only(self, kept: NDArray[np.bool_]) -> "Scored":
        """Return the rows of some of the products."""
        signals = {name: rows[kept] for name, rows in self.signals.items()}
        return Scored(
            self.scores[kept], signals, None if self.history is None else self.history[kept]
        )


class Matching:
    """Holds a `Match` for each matcher that the request uses, and combines their results."""

    def __init__(self, context: Context) -> None:
        self._context = context
        names = context.request.matchers or (*ALWAYS_ON, *context.models.optional)
        if not context.request.learning:
            names = [name for name in names if name in _UNTAUGHT]
        self._alone = len(set(names)) == 1 and context.request.learning
        self.matches: dict[str, Match] = {
            name: BuiltMatch(context, name) if matcher.built else matcher.implementation(context)
            for name, matcher in MATCHERS.items()
            if name in names
        }

    def candidates(self, depth: int) -> tuple[DocIds, list[DocIds]]:
        """Return the union of the matchers' best products, and the separate list of each matcher
        that may have more."""
        if not self._alone:
            depth = max(depth, DEPTH)
        found = [match.candidates(depth) for match in self.matches.values()]
        union = found[0] if len(found) == 1 else distinct(np.concatenate(found))
        return union, [doc_ids for doc_ids in found if len(doc_ids) >= depth]

    def has_more_matches(self, depth: int) -> bool:
        """Whether words match more products than a proposal of this depth must hold."""
        lexical = self.matches.get("lexical")
        return isinstance(lexical, LexicalMatch) and lexical.total > depth

    def named_product(self) -> int | None:
        """Return the doc id of a product that the query names outright, if a matcher finds one."""
        for match in self.matches.values():
            if (doc_id := match.named_product()) is not None:
                return doc_id
        return None

    def describe(self, doc_ids: DocIds) -> Candidates:
        """Gather all that the ranker's features are computed from."""
        signals = {name: match.signals(doc_ids) for name, match in self.matches.items()}
        for name in ALWAYS_ON:
            if name not in signals:
                width = MATCHERS[name].implementation.width
                signals[name] = np.zeros((len(doc_ids), width), np.float32)
        history = history_of(self._context, doc_ids, signals["clicks"])
        if not self._context.request.learning:
            history.fill(0)
        return Candidates(self._context, doc_ids, signals, history)

    def score(self, doc_ids: DocIds) -> Scored:
        """Score with the ranker or, if there is only one matcher, with that matcher alone."""
        if self._alone:
            ((name, match),) = self.matches.items()
            signals = match.signals(doc_ids)
            return Scored(signals[:, SCORE].copy(), {name: signals}, None)
        candidates = self.describe(doc_ids)
        return Scored(ranker.rank(candidates, self.matches), candidates.signals, candidates.history)

    def explain(self, scored: Scored, index: int) -> dict[str, float]:
        """Give one product's score from each matcher, and then what else the ranker saw."""
        scores, details = dict[str, float](), dict[str, float]()
        for name, match in self.matches.items():
            row = scored.signals[name][index].tolist()
            scores |= {name: row[SCORE]} if match.has_score(row) else {}
            details |= {label: row[column] for label, column in match.explained}
        if scored.history is not None:
            details["popularity"] = float(scored.history[index, ALL_VOTES])
        return scores | details
