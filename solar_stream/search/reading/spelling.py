"""Corrects a word that the catalog does not have, or has only by a slip of its own."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import OSA
from rapidfuzz.process import extract

from solar_stream.analysis import terms, text
from solar_stream.analysis.analyzer import Analyzer, Word
from solar_stream.index.lexicon import Lexicon
from solar_stream.kernels import clauses, match_set, word_list
from solar_stream.kernels.bm25 import LexiconView
from solar_stream.kernels.btree import BTree
from solar_stream.search.reading.completion import doc_freqs
from solar_stream.util.database import Transaction

SHORTEST, _TWO_EDITS = 4, 8  # The letters that a word needs for one edit, and for two.
_START = 3
_MOST_READ, _MOST_TRIED, _AT_ONCE = 20_000, 32, 8
_LETTERS = 25  # A wrong or extra letter is one of about this many, so any one is less likely.
_OTHER_FORM = 0.1  # The chance that the catalog lacks the very form that was meant.
_AS_TYPED = 0.1  # The chance that the word is two joined together, or a part of a compound.
# A catalog's own typo is a long word in a few products, where many times more have the right one.
_LONG, _FEW, _TIMES_MORE = 7, 5, 30


class Correction(NamedTuple):
    word: Word
    sure: bool
    """False if what was typed is a real word, and nothing else in the query speaks for this one.
    A shop that has soda and no sofa has no match for "sofa"."""


@dataclass(frozen=True)
class Speller:
    """Chooses the likeliest word that was meant, as in Kernighan, Church and Gale (1990).

    That weighs the chance of the slip, and how many products have the word. A product counts for
    more if its title has the word, and for far more if it has the query's other words too.
    """

    lexicon: Lexicon
    txn: Transaction
    analyzer: Analyzer
    view: LexiconView
    keys: NDArray[np.uint64]
    vocabulary: BTree

    def correct(self, word: Word, query: Sequence[bytes], at: int) -> Correction | None:
        """Return the word that was meant, if any is likelier than the one that was typed. `query`
        has each word's clauses, and this one's are `at` that place."""
        clause = clauses.count(b"".join(query[:at]))
        near, best, meant, backed = self._candidates(word), 0.0, "", False
        for start in range(0, len(near), _AT_ONCE):
            tried = near[start : start + _AT_ONCE]
            both = [term(each) for _, each in tried for term in (terms.text_word, terms.title_word)]
            packed = terms.joined([*map(clauses.head, both), *query])
            found = match_set.support(self.view, self.keys, packed, len(tried), clause)
            support, in_context = found.tolist()
            best = max(best, _AS_TYPED * support[-1])
            for n, (chance, each) in enumerate(tried):
                if chance * support[n] > best:
                    best, meant, backed = chance * support[n], each, in_context[n] > 0
        if not meant:
            return None
        sure = backed or not self.analyzer.stemming.is_word(word.spelling)
        return Correction(Word(meant, self.lexicon.vocabulary.spelling(self.txn, meant)), sure)

    def commoner(self, word: Word, forms: Container[str]) -> str | None:
        """If a word that the catalog has looks like a typo there too, return the right one. `forms`
        are the word's own, such as its plural."""
        typed, is_word = word.text, self.analyzer.stemming.is_word
        if len(typed) < _LONG or not 0 < (own := doc_freqs(self.view, [typed])[0]) <= _FEW:
            return None
        alike = self._alike(typed, SHORTEST, 1)
        found = extract(typed, alike, scorer=OSA.distance, score_cutoff=1, limit=None)
        if not (near := [each for each, _, _ in found if each not in forms]):
            return None
        count, meant = max(zip(doc_freqs(self.view, near).tolist(), near, strict=True))
        if count < _TIMES_MORE * own or is_word(word.spelling):
            return None
        return meant if is_word(self.lexicon.vocabulary.spelling(self.txn, meant)) else None

    def _candidates(self, word: Word) -> list[tuple[float, str]]:
        """Return the words that may have been meant, likeliest first, each after its chance."""
        chances: dict[str, float] = {}
        # German's normal form drops the e of "oe", which may be just what was swapped.
        for form in {self.analyzer.singular(word.text), text.folded(word.spelling)} - {word.text}:
            chances |= {each: _OTHER_FORM * chance for each, chance in self._near(form).items()}
        chances |= self._near(word.text)
        return sorted(((n, each) for each, n in chances.items()), reverse=True)[:_MOST_TRIED]

    def _near(self, typed: str) -> dict[str, float]:
        """Return the nearest of the catalog's words, each with the chance of this slip.

        Either the word starts as it was typed, or there is just one edit, and it is in that start.
        """
        if len(typed) < SHORTEST:
            return {}
        edits = 1 if len(typed) < _TWO_EDITS else 2
        near = self._alike(typed, _START + 1 - edits, edits)
        near += self.lexicon.vocabulary.among(self.txn, _edited_at_the_start(typed))
        found = extract(typed, near, scorer=OSA.distance, score_cutoff=edits, limit=None)
        fewest = min((distance for _, distance, _ in found), default=0)
        return {each: _chance(each, typed) ** n for each, n, _ in found if n == fewest > 0}

    def _alike(self, typed: str, right: int, edits: int) -> list[str]:
        """Return the words that have the first `right` letters, and a length within the edits."""
        lengths = len(typed) - edits, len(typed) + edits
        return word_list.starting(self.vocabulary, typed[:right], _MOST_READ, *lengths)


def _edited_at_the_start(typed: str) -> list[str]:
    letters, found = _alphabet(ord(max(typed)) // 128), list[str]()
    for at in range(_START):
        before, letter, after = typed[:at], typed[at], typed[at + 1 :]
        found += before + after, before + after[0] + letter + after[1:]
        found += [before + each + rest for rest in (after, letter + after) for each in letters]
    return found


@cache
def _alphabet(block: int) -> list[str]:
    """Return the folded letters among 128 code points, which is where a script has most of its."""
    folded = (text.folded(chr(code).lower()) for code in range(128 * block, 128 * (block + 1)))
    return sorted({letter for letter in folded if len(letter) == 1 and letter.isalpha()})


def _chance(meant: str, typed: str) -> float:
    """Leaving a letter out, doubling one or swapping two brings in no new letter."""
    doubled = {meant[:at] + meant[at] + meant[at:] for at in range(len(meant))}
    no_new_letter = len(typed) < len(meant) or sorted(typed) == sorted(meant) or typed in doubled
    return 1 / (len(meant) * (1 if no_new_letter else _LETTERS))
