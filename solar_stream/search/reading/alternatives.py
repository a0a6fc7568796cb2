"""What else in the catalog a word may stand for. `kernels.clauses` explains alternatives."""

from collections.abc import Sequence
from itertools import islice, permutations

from solar_stream.analysis import codes, quantities, terms, text
from solar_stream.analysis.analyzer import Analyzer, Word
from solar_stream.analysis.terms import text_word
from solar_stream.index import vocabulary
from solar_stream.index.lexicon import Lexicon
from solar_stream.kernels.clauses import CODE, HINT, MOST_TERMS, SYNONYM, TYPO, WORD, alternative
from solar_stream.util.database import Transaction

# The weight of each kind of alternative, where the word itself has 1.
PLURAL, FORM, JOINED, SPLIT, COMPOUND, PARTS = 0.9, 0.6, 0.9, 0.6, 0.3, 0.4
SYNONYMOUS, CODE_START, CODE_PART = 0.8, 0.8, 0.6

_MOST_COMPOUNDS, _MOST_CODES, _MOST_FORMS = 200, 1_000, 4
_SHORTEST_PART, _LONGEST_ENDING = 3, 4
_ROMAN = "ii iii iv v vi vii viii ix x xi xii".split()  # noqa: SIM905
_NUMERALS = {a: b for n, roman in enumerate(_ROMAN, 2) for a, b in permutations((str(n), roman))}
_SIGNS = {"plus": "+", "sharp": "#"}


class Alternatives:
    """Looks words up in one state of the lexicon. Each method returns terms of alternatives."""

    def __init__(self, lexicon: Lexicon, txn: Transaction, analyzer: Analyzer, count: int) -> None:
        self._lexicon, self._txn, self._analyzer, self._count = lexicon, txn, analyzer, count
        self._words, self._links = lexicon.vocabulary, analyzer.language.links

    def holds(self, term: int) -> bool:
        return self._lexicon.holds(self._txn, term, self._count)

    def forms(self, word: Word) -> dict[str, float]:
        """Return the word's forms that the catalog has, itself included, with their weights."""
        if not vocabulary.is_listed(word.text):
            return {word.text: 1.0} if self.holds(text_word(word.text)) else {}
        own, singular, found = word.text, self._analyzer.singular, {}
        for stem in self._analyzer.stemming.stems(own, word.spelling):
            for form in self._words.with_stem(self._txn, stem):
                found[form] = (
                    1 if form == own else PLURAL if singular(form) == singular(own) else FORM
                )
        return found

    def compounds(self, word: Word) -> list[int]:
        """Find the compounds that have the word as a part, as "Kinderfahrrad" has "Fahrrad".

        If either part is short, or the language does not make compounds freely, the other part must
        be a word of the catalog too.
        """
        words, txn, own = self._words, self._txn, word.text
        if len(own) < _SHORTEST_PART + (not self._links):
            return []
        found = [(each[len(own) :], each) for each in words.starting(txn, own, _MOST_COMPOUNDS)]
        for stem in self._analyzer.stemming.stems(own, word.spelling):
            for longer in words.stems_ending(
                txn, stem, _MOST_COMPOUNDS * (len(stem) >= _SHORTEST_PART)
            ):
                found += [(longer[: -len(stem)], each) for each in words.with_stem(txn, longer)]
        found = [(rest, each) for rest, each in found if len(rest) >= _SHORTEST_PART]
        doubtful = {r for r, _ in found if not self._links or _SHORTEST_PART in (len(r), len(own))}
        doubtful -= words.among(txn, doubtful)
        kept = dict.fromkeys(each for rest, each in found if rest not in doubtful)
        return [term for each in kept for term in alternative([text_word(each)], COMPOUND)]

    def splits(self, word: Word, weight: float) -> list[int]:
        """Find the word as two, the second in any form."""
        whole, found = word.text, []
        starts = [whole[:end] for end in range(_SHORTEST_PART, len(whole) - _SHORTEST_PART + 1)]
        for start in sorted(self._words.among(self._txn, starts)) if starts else ():
            for link in self._links or ("",):
                rest = whole[len(start + link) :]
                linked = whole.startswith(link, len(start)) and len(rest) >= _SHORTEST_PART
                if linked and (forms := self.forms(Word(rest, rest))):
                    found += self.phrase([start], forms, weight)
        return found

    def phrase(
        self, first: Sequence[str], last: dict[str, float], weight: float, kind: int = WORD
    ) -> list[int]:
        """Ask for some words together with any form of one more."""
        if not first:
            return [
                t
                for form in sorted(last)
                for t in alternative([text_word(form)], weight * last[form], kind)
            ]
        leading = [*map(text_word, first[: MOST_TERMS - 1])]
        forms = sorted(last, key=lambda form: (-last[form], form))[:_MOST_FORMS]
        return [
            term
            for form in forms
            for term in alternative([*leading, text_word(form)], weight * last[form], kind)
        ]

    def parts(self, word: Word) -> list[int]:
        """Find a word with digits or a sign by its pieces, as "ps 5" is found by "ps5"."""
        *first, last = word.parts
        if word.text[-1] in "+#":  # "C" is no match for "C#", unless the catalog has no such sign.
            kind = HINT if self.holds(text_word(word.text)) else WORD
            spelt = [name for name, sign in _SIGNS.items() if word.text == word.parts[0] + sign]
            found = self.phrase(word.parts[:1], dict.fromkeys(spelt, 1.0), PLURAL)
            return found + alternative([text_word(word.parts[0])], PARTS / 2, kind)
        return self.phrase(first, {last: 1.0}, PARTS if word.text[0].isdigit() else FORM)

    def guess(self, word: Word) -> list[int]:
        """Raise the products that have a word which may have been meant, but match none by it."""
        return self.phrase((), self.forms(word), FORM, HINT)

    def mended(self, meant: str) -> list[int]:
        """Find the right spelling of a word that the catalog also misspells."""
        return self.phrase((), self.forms(Word(meant, meant)), FORM, TYPO)

    def numeral(self, word: Word) -> list[int]:
        """Find "Mark III" by "mark 3", and back. A lone V or X is mostly a letter."""
        if (other := _NUMERALS.get(word.text)) is None:
            return []
        letter = "v" in (word.text, other) or "x" in (word.text, other)
        return alternative(
            [text_word(other)], PARTS if letter else PLURAL, HINT if letter else WORD
        )

    def joined(self, words: Sequence[Word]) -> list[int]:
        """Find some words that the catalog writes as one."""
        first, last = "".join([each.text for each in words[:-1]]), words[-1].text
        if last in _SIGNS and self.holds(signed := text_word(first + _SIGNS[last])):
            return alternative([signed], JOINED, SYNONYM)
        forms: dict[str, float] = {}
        for ending in [link + last for link in self._links or ("",)]:
            whole, start = first + ending, first + ending[: max(1, len(ending) - _LONGEST_ENDING)]
            if not vocabulary.is_listed(whole) or self._words.has_start(self._txn, start):
                forms |= self.forms(Word(whole, whole))
        return self.phrase((), forms, JOINED) if forms else []

    def synonym(self, words: Sequence[Word]) -> list[int]:
        """Find a synonym's words, whatever their order. The last may be in any form."""
        *first, last = [w for w in words if w.text not in self._analyzer.stop_words] or words
        leading = [word.text for word in first]
        if text.is_unspaced(last.text):
            *leading, gram = *leading, *(terms.short_grams(last.text) or [last.text])
            return self.phrase(leading, {gram: 1.0}, SYNONYMOUS, SYNONYM)
        joined = "".join([word.text for word in words])
        forms = self.forms(Word(joined, joined)) if len(words) > 1 else {}
        found = self.phrase(leading, self.forms(last), SYNONYMOUS, SYNONYM)
        return found + self.phrase((), forms, SYNONYMOUS, SYNONYM)

    def codes(self, typed: str, words: Sequence[Word], *, alone: bool) -> list[int]:
        """Find the codes that some text is, starts, or is a part of.

        Looking for a part reads every code. So it is done only for text that is `alone` in its
        query, or that has a word which no product has.
        """
        code, digits = codes.squashed(typed), quantities.HAS_DIGIT(typed)
        bare, distinctive = code.lstrip("0"), codes.is_distinctive(code)
        if not (bare and (distinctive or alone) and (digits or typed.isupper())):
            return []
        if self.holds(terms.code(code)):
            return alternative([terms.code(code)], 1, CODE)
        known = all(self.holds(text_word(word.text)) for word in words)
        if len(code) < codes.SHORTEST or (known and not (alone and distinctive and digits)):
            return []
        found = {}
        for each in islice(self._lexicon.codes.containing(self._txn, bare), _MOST_CODES):
            if (starts := each.lstrip("0").startswith(bare)) or code in each:
                found[terms.code(each)] = CODE_START if starts else CODE_PART
        return [term for each in found for term in alternative([each], found[each], CODE)]
