"""Finds the merchandising rules that apply to a search, and what they ask for."""

import logging
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

from solar_stream.analysis.analyzer import Analyzer
from solar_stream.analysis.filters import Filter, predicates_in, tidy_path
from solar_stream.errors import InputError
from solar_stream.log.rules import CONTROL, Rule
from solar_stream.search.request import Request
from solar_stream.search.values.mirror import Values
from solar_stream.search.values.passing import Mask, passing
from solar_stream.util import hashing

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Applied:
    """The rules that apply to one search, in order of id, and the search's variant."""

    rules: Sequence[Rule] = ()
    variant: str | None = None

    def masks(self, values: Values, effect: str) -> dict[str, Mask]:
        """Return the products that each rule would "hide", "boost" or "bury", by the rule's id."""
        found = {}
        for rule in self.rules:
            try:
                if tree := rule.filter_for(effect):
                    found[rule.id] = passing(values, tree)
            except InputError as error:  # A field has changed since. No shopper is to blame.
                _warn_once(f"The rule {rule.id!r} cannot {effect}: {error}")
        return found


NO_RULES = Applied()


@lru_cache(maxsize=1_024)
def _warn_once(message: str) -> None:
    _logger.warning("%s", message)


class Rulebook:
    """One version of the rules, ready to be looked up."""

    def __init__(self, rules: Sequence[Rule], analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self._experiments = [(rule, rule.period) for rule in rules if rule.share]
        self._by_start: dict[str, list[tuple[Rule, str, str, tuple[float, float]]]]
        self._by_start = defaultdict(list)
        for rule in rules:
            words, category = self._words(rule.query), _category(rule.category)
            start = words[0] if words else f" {category}"
            self._by_start[start].append((rule, " ".join(words), category, rule.period))

    def _words(self, query: str) -> list[str]:
        return [self._analyzer.singular(word.text) for word in self._analyzer.words(query)]

    def applied(self, query: str, request: Request) -> Applied:
        now, words, selected = time.time(), self._words(query), {*_selected(request.conditions)}
        variant, typed, found = request.variant or self._variant(request, now), " ".join(words), []
        for start in {*words, *(f" {each}" for each in ("", *selected))}:
            for rule, own, category, (begins, ends) in self._by_start.get(start, ()):
                within = rule.match == "contains" and f" {own} " in f" {typed} "
                chosen = category in ("", *selected) and rule.variant in ("", variant)
                if (own in ("", typed) or within) and chosen and begins <= now < ends:
                    found.append(rule)
        return Applied(sorted(found, key=lambda rule: rule.id), variant)

    def _variant(self, request: Request, now: float) -> str | None:
        """A user's lot depends only on their id and the variant, so every host gives the same."""
        running = [rule for rule, (begins, ends) in self._experiments if begins <= now < ends]
        if not (running and request.user):
            return None
        lots = ((rule, hashing.key(f"{rule.variant} {request.user}") / 2**64) for rule in running)
        return next((rule.variant for rule, lot in lots if lot < rule.share), CONTROL)


def _category(value: object) -> str:
    return tidy_path(str(value)).casefold()


def _selected(conditions: Sequence[Filter]) -> Iterator[str]:
    for predicate in (each for tree in conditions for each in predicates_in(tree, negated=False)):
        if predicate.kind in ("one of", "under"):
            yield from map(
                _category,
                predicate.operand[:100] if predicate.kind == "one of" else [predicate.operand],
            )
