"""Matchers propose, and one ranker orders (figure 1 of the XR-Linear paper)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from solar_stream.config import BUILT
from solar_stream.index.clicks import Click
from solar_stream.kernels.arrays import DocIds, Floats
from solar_stream.kernels.selection import distinct
from solar_stream.search import ranker
from solar_stream.search.context import Context
from solar_stream.search.matchers import clicks as clicked
from solar_stream.search.matchers import lexical, solar
from solar_stream.search.matchers.built import BuiltMatch
from solar_stream.search.matchers.match import DEPTH, Match
from solar_stream.search.request import ALWAYS_ON
from solar_stream.training.builds import schedule

_WIDTHS = {"solar": 3, "lexical": 6, "clicks": 1}


class Scored(NamedTuple):
    scores: Floats
    signals: dict[str, Floats]
    """By matcher, with "history" too if the ranker ran."""


class Matching:
    """The request's matchers, at work on its query."""

    def __init__(self, context: Context, without: Sequence[Click] = ()) -> None:
        self._context, self._without = context, without
        self.matches: dict[str, Match] = {}
        self.chunks, self._answering = 0, set[str]()
        built = context.models.built
        names = context.request.matchers or (*ALWAYS_ON, *built)
        if "solar" in names:
            self.matches["solar"] = match = solar.SolarMatch(context)
            self.chunks = match.chunks
        if "lexical" in names:
            self.matches["lexical"] = lexical.LexicalMatch(context)
        if "clicks" in names:
            self.matches["clicks"] = clicked.ClickMatch(context, without)
        for name in BUILT:
            if name in names:
                schedule.check_enabled(name, built)
                self.matches[name] = of_build = BuiltMatch(context, built[name])
                if of_build.answers:
                    self._answering.add(name)

    def candidates(self, depth: int) -> tuple[DocIds, list[DocIds]]:
        """The union of each matcher's best, and the lists of those that may have more."""
        if len(self.matches) > 1:
            depth = max(depth, DEPTH)
        found = [match.candidates(depth) for match in self.matches.values()]
        union = found[0] if len(found) == 1 else distinct(np.concatenate(found))
        return union, [doc_ids for doc_ids in found if len(doc_ids) >= depth]

    def signals(self, doc_ids: DocIds) -> dict[str, Floats]:
        """What `ranker.rows_of` takes. One of the first three that is not in use gives zeros."""
        signals = {
            name: self.matches[name].signals(doc_ids)
            if name in self.matches
            else np.zeros((len(doc_ids), width), np.float32)
            for name, width in _WIDTHS.items()
        }
        signals |= {
            name: self.matches[name].signals(doc_ids) for name in BUILT if name in self.matches
        }
        return signals | {"history": clicked.history(self._context, doc_ids, self._without)}

    def score(self, doc_ids: DocIds) -> Scored:
        if len(self.matches) == 1:
            ((name, match),) = self.matches.items()
            signals = match.signals(doc_ids)
            return Scored(signals[:, 0].copy(), {name: signals})
        # The correction has only ever seen these two together.
        fitted = "solar" in self.matches and "lexical" in self.matches
        weights = ranker.weights_for(
            self._context.models.weights if fitted else {}, self._answering
        )
        all_signals = self.signals(doc_ids)
        rows = ranker.rows_of(all_signals)
        return Scored(
            ranker.scores(rows, weights, self._context.settings.new_product_boost), all_signals
        )
