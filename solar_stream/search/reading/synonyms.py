"""Applies the store's rules of synonyms to a query's words."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from solar_stream.analysis.analyzer import Analyzer, Word
from solar_stream.analysis.synonyms import Rule
from solar_stream.kernels.clauses import MOST_TERMS


class Thesaurus:
    """The rules, ready to be looked up. A phrase also applies in the plural."""

    def __init__(self, rules: Sequence[Rule], analyzer: Analyzer) -> None:
        self._singular = analyzer.singular
        self._found: dict[tuple[str, ...], list[Sequence[Word]]] = defaultdict(list)
        for rule in rules:
            found = [words for phrase in rule.found if (words := analyzer.words(phrase))]
            for phrase in rule.typed:
                self._found[self._key(analyzer.words(phrase))] += found
        self._longest = min(max(map(len, self._found), default=0), MOST_TERMS)

    def _key(self, words: Sequence[Word]) -> tuple[str, ...]:
        return tuple([self._singular(word.text) for word in words])

    def within(self, words: Sequence[Word]) -> Iterator[tuple[int, int, Sequence[Word]]]:
        """Yield each synonym of a phrase in the query, after that phrase's start and end."""
        keys = self._key(words) if self._longest else ()
        for start in range(len(keys)):
            for end in range(start + 1, min(start + self._longest, len(keys)) + 1):
                for phrase in self._found.get(keys[start:end], ()):
                    if self._key(phrase) != keys[start:end]:
                        yield start, end, phrase
