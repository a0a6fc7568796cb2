"""Turns a query into the terms that the lexical kernels search for."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import quantities, terms, text
from solar_stream.analysis.analyzer import Analyzer, Word
from solar_stream.index import vocabulary
from solar_stream.index.lexicon import Lexicon
from solar_stream.kernels import clauses, match_set, postings, word_list
from solar_stream.kernels.bm25 import LexiconView
from solar_stream.kernels.btree import BTree
from solar_stream.search.reading import alternatives, completion, spelling
from solar_stream.search.reading.alternatives import Alternatives
from solar_stream.search.reading.synonyms import Thesaurus
from solar_stream.util import remembering
from solar_stream.util.database import Transaction

_REMEMBERED = 1 << 15
_UNFINISHED = 0.7  # The weight of a word that the last one is the start of.
_FEW_WORDS = 8  # A longer query has words to spare, so it is not worth correcting or joining.

_ByToken: TypeAlias = Sequence[tuple[Word, ...]]
_Tables: TypeAlias = tuple[LexiconView, NDArray[np.uint64], BTree]
"""The lexical index, each doc id's key and the vocabulary, as kernels take them."""


class Reading(NamedTuple):
    """A query as the catalog understands it. `kernels.clauses` explains the terms."""

    title: NDArray[np.uint64]
    text: NDArray[np.uint64]
    corrections: Mapping[Word, Word]
    """Each word that was corrected, with what it was taken for."""


class Reader:
    """Reads queries against one version of the catalog's terms and synonyms, and remembers what it
    has looked up. It is safe to share between threads."""

    def __init__(self, lexicon: Lexicon, analyzer: Analyzer, thesaurus: Thesaurus) -> None:
        self._lexicon, self.analyzer, self._thesaurus = lexicon, analyzer, thesaurus
        self._words: dict[Word, tuple[bytes, bool]] = {}
        self._joined: dict[Sequence[Word], bytes] = {}
        self._hedges = analyzer.asides | analyzer.fittings
        self._read: dict[tuple[str, bool], Reading] = {}
        self._completed: dict[str, bytes] = {}
        self.packed: dict[object, Any] = {}
        """Queries as `search.fused` has packed them. They last as long as their readings."""
        self._title_terms = lru_cache(_REMEMBERED)(terms.of_title)

    def read(self, query: str, txn: Transaction, tables: _Tables, prefix: bool = False) -> Reading:
        """With `prefix`, the last word may be unfinished, unless a space follows it."""
        prefix = prefix and query[-1:].isalpha()
        if (found := self._read.get((query, prefix))) is None:
            if len(self._read) >= remembering.QUERIES:
                self._read = {}
            reader, longest = self, remembering.LONGEST_TOKEN
            if len(query) > longest and max(map(len, query.split()), default=0) > longest:
                reader = Reader(self._lexicon, self.analyzer, self._thesaurus)  # To be forgotten.
            found = reader._read_anew(query, txn, tables, prefix)
            if len(query) <= remembering.LONGEST:
                self._read[query, prefix] = found
        return found

    def _read_anew(self, query: str, txn: Transaction, tables: _Tables, prefix: bool) -> Reading:
        lexicon, keys, _ = tables
        if len(self._words) + len(self._joined) + len(self._completed) > _REMEMBERED:
            self._words, self._joined, self._completed = {}, {}, {}
        lookup = Alternatives(self._lexicon, txn, self.analyzer, len(keys))
        speller = spelling.Speller(self._lexicon, txn, self.analyzer, *tables)
        tokens, by_token, words = self.analyzer.split(query)
        found, unknown = self._clauses(lookup, speller, tokens, by_token, words)
        completed = self._complete(words[-1].text, txn, lexicon) if prefix and words else b""
        unknown = [at for at in unknown if not (completed and at == len(words) - 1)]
        corrections, guesses = dict[Word, Word](), dict[int, Word]()
        for at in unknown if len(words) <= _FEW_WORDS else ():
            meant = (
                None if words[at] in corrections.values() else speller.correct(words[at], found, at)
            )
            if meant and meant.sure:
                corrections[words[at]] = meant.word
                by_token = [tuple([corrections.get(w, w) for w in own]) for own in by_token]
                words = list(chain.from_iterable(by_token))
                found, _ = self._clauses(lookup, speller, tokens, by_token, words)
            elif meant:
                guesses[at] = meant.word
        for at in unknown if corrections or guesses else ():
            if at in guesses:
                found[at] += terms.packed(lookup.guess(guesses[at]))
            elif words[at] in corrections.values():
                found[at] = clauses.corrected(found[at])
        found.append(completed)
        title = terms.joined(map(self._title_terms, by_token))
        return Reading(title, terms.joined(found), corrections)

    def warm_up(self, tables: _Tables) -> None:
        """Load the dictionary, and compile the kernels that only a typo or a prefix needs."""
        lexicon, keys, listed = tables
        self.analyzer.stemming.is_word("warm")
        word_list.starting(listed, "warm", 0, 0, 0)
        match_set.support(lexicon, keys, terms.joined([clauses.head(0)]), 0, 0)
        postings.heads(lexicon[0], np.empty(0, np.uint64), 0, 0)

    def _complete(self, start: str, txn: Transaction, lexicon: LexiconView) -> bytes:
        """Return more alternatives for the last clause: the commonest words that start so."""
        if (found := self._completed.get(start)) is None:
            words = completion.commonest(self._lexicon, txn, lexicon, start)
            found = terms.packed(
                [clauses.alternative([terms.text_word(w)], _UNFINISHED)[0] for w in words]
            )
            self._completed[start] = found
        return found

    def _clauses(
        self,
        lookup: Alternatives,
        speller: spelling.Speller,
        tokens: Sequence[str],
        by_token: _ByToken,
        words: list[Word],
    ) -> tuple[list[bytes], list[int]]:
        """Return the packed clauses of each word, and the places of those that may be typos."""
        entries = [self._words.get(word) or self._look_up(lookup, speller, word) for word in words]
        found, unknown = [e[0] for e in entries], [n for n, e in enumerate(entries) if not e[1]]
        for at, word in enumerate(words):
            if not self._hedges.isdisjoint((word.text, words[at - 1].text)):
                self._relax(lookup, words, found, at)
        for start, end, packed in self._of_several(lookup, tokens, by_token, words):
            # An alternative goes under the first clause that it stands for.
            spanning = clauses.spanning(packed, sum(map(clauses.count, found[start:end])))
            found[start] = found[start][:8] + spanning + found[start][8:]
            unknown = [at for at in unknown if not start <= at < end]
        return found, unknown

    def _relax(self, lookup: Alternatives, words: list[Word], found: list[bytes], at: int) -> None:
        """Let "cheap tent" match tents, and "boots size 42" boots if no product has 42."""
        word, asides = words[at], self.analyzer.asides
        amount = at > 0 and words[at - 1].text in asides and word.text[0].isdigit()
        fitting = amount or word.text in self.analyzer.fittings
        if word.text in asides or (fitting and not lookup.forms(word)):
            found[at] = clauses.optional(found[at])

    def _look_up(
        self, lookup: Alternatives, speller: spelling.Speller, word: Word
    ) -> tuple[bytes, bool]:
        """Return a word's clauses, and False if the catalog has no form of it."""
        own, others, known = word.text, lookup.numeral(word), True
        if text.is_unspaced(own):
            return _gram_clauses(own), True
        stop = own in self.analyzer.stop_words
        if word.parts:
            others += lookup.parts(word)
        elif not stop and vocabulary.is_listed(own):
            known = bool(forms := lookup.forms(word)) or len(word.spelling) < spelling.SHORTEST
            known |= own in self._hedges
            if own in forms and (meant := speller.commoner(word, forms)):
                others += lookup.mended(meant)
            forms.pop(own, None)
            others += lookup.phrase((), forms, 1) if forms else ()
            others += lookup.splits(word, alternatives.SPLIT if known else alternatives.PLURAL)
            if self.analyzer.language.links or not known:
                others += lookup.compounds(word)
        packed = clauses.head(terms.text_word(own), optional=stop) + terms.packed(others)
        self._words[word] = packed, known
        return packed, known

    def _of_several(
        self, lookup: Alternatives, tokens: Sequence[str], by_token: _ByToken, words: list[Word]
    ) -> Iterator[tuple[int, int, bytes]]:
        """Yield the alternatives that may stand for several words, after where those start and end:
        synonyms, joined words and codes."""
        for start, end, phrase in self._thesaurus.within(words):
            if found := lookup.synonym(phrase):
                yield start, end, terms.packed(found)
        if len(words) > _FEW_WORDS:
            return
        for start, pair in enumerate(pairwise(words)):
            if packed := self._join(lookup, pair):
                yield start, start + 2, packed
        if (
            len(tokens) == len(words)
            and all(map(str.islower, tokens))
            and "".join(tokens).isalpha()
        ):
            return
        spans = list(pairwise(accumulate(map(len, by_token), initial=0)))
        for token, own, (start, end) in zip(tokens, by_token, spans, strict=True):
            if len(own) > 2 and (packed := self._join(lookup, own)):
                yield start, end, packed
            if own and (found := lookup.codes(token, own, alone=len(tokens) == 1)):
                yield start, end, terms.packed(found)
        spaced_code = len(words) > 1 < len(tokens) and all(map(quantities.HAS_DIGIT, tokens[1:]))
        if spaced_code and (found := lookup.codes("".join(tokens), words, alone=False)):
            yield 0, len(words), terms.packed(found)

    def _join(self, lookup: Alternatives, words: Sequence[Word]) -> bytes:
        if (found := self._joined.get(words)) is None:
            found = self._joined[words] = terms.packed(lookup.joined(words))
        return found


def _gram_clauses(run: str) -> bytes:
    """In a script without spaces, a product must have the pairs of letters. Single ideographs and
    the whole run only add to its score."""
    required, grams = min(len(run), 2), dict.fromkeys([*terms.short_grams(run), run])
    return b"".join([clauses.head(terms.text_word(g), optional=len(g) != required) for g in grams])
