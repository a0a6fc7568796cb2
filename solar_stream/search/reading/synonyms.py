"""Applies the store's rules of synonyms to a query's words."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.analyzer import Analyzer
from solar_stream.analysis.analyzer import Word as AnalyzedWord
from solar_stream.analysis.synonyms import Rule
from solar_stream.kernels import murmur, strings
from solar_stream.kernels.clauses import MOST_TERMS
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.strings import SPACE, Text
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.language import LanguageView, Word
from solar_stream.util import hashing

Thesaurus: TypeAlias = tuple[int, NDArray[np.uint64], Text]
"""The rules as kernels take them: the most words in a phrase that has synonyms, two rows, and a
text with a line for each synonym. The first row has the phrases' hashes in order, and the second
where the lines of each one end."""
_NEWLINE = np.uint32(ord("\n"))


def thesaurus_of(rules: Sequence[Rule], analyzer: Analyzer) -> Thesaurus:
    """A phrase also applies in the plural."""

    def key(words: Sequence[AnalyzedWord]) -> str:
        return " ".join([analyzer.singular(word.text) for word in words])

    lines, longest = defaultdict[int, str](str), 0
    for rule in rules:
        found = [(key(words), words) for each in rule.found if (words := analyzer.words(each))]
        for typed in map(analyzer.words, rule.typed):
            own, longest = key(typed), max(longest, len(typed))
            others = [f"{lang.written(words)}\n" for name, words in found if name != own]
            lines[hashing.key(own)] += "".join(others)
    hashes = sorted(lines)
    texts = [lines[each] for each in hashes]
    rows = np.array([hashes, [*accumulate(map(len, texts))]], np.uint64)
    return min(longest, MOST_TERMS), rows, strings.of("".join(texts))


@kernel
def within(
    thesaurus: Thesaurus, language: LanguageView, words: list[Word]
) -> list[tuple[int, int, Text]]:
    """Return each synonym of a phrase in the query, as `language.written` gives it, after that
    phrase's start and end."""
    (longest, rows, lines), found = thesaurus, []
    keys = [lang.singular(language, word[0]) for word in words[: len(words) if longest else 0]]
    for start in range(len(keys)):
        for end in range(start + 1, min(start + longest, len(keys)) + 1):
            phrase = strings.joined(keys[start:end], strings.letter(SPACE))
            hashed = murmur.wide(strings.encoded(phrase), np.uint64(0))
            at = np.searchsorted(rows[0], hashed)
            if at < rows.shape[1] and rows[0, at] == hashed:
                first = np.int64(rows[1, at - 1]) if at else 0
                for line in strings.items(lines[first : np.int64(rows[1, at])], _NEWLINE):
                    found.append((start, end, line))
    return found
