"""What else in the catalog a word may stand for. `kernels.clauses` explains alternatives.

Each kernel whose name starts with `add` appends the terms of some alternatives to `out`.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import codes
from solar_stream.index.codes import PAGE
from solar_stream.kernels import clauses, strings, word_list
from solar_stream.kernels.clauses import CODE, HINT, MOST_TERMS, SYNONYM, WORD, no_terms
from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.strings import SPACE, Text, added, same
from solar_stream.search.reading import hashes
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.hashes import text_word
from solar_stream.search.reading.language import LOWER, NUMERIC, PLUS, SHARP, UPPER, Word
from solar_stream.search.reading.tables import Tables, doc_freq

# The weight of each kind of alternative, where the word itself has 1.
PLURAL, FORM, JOINED, SPLIT, COMPOUND, PARTS = 0.9, 0.6, 0.9, 0.6, 0.3, 0.4
SYNONYMOUS, CODE_START, CODE_PART = 0.8, 0.8, 0.6

_MOST_COMPOUNDS, _MOST_CODES = 200, 1_000
_MOST_FORMS, _SHORTEST_PART, _LONGEST_ENDING = 4, 3, 4
_ROMAN = "ii iii iv v vi vii viii ix x xi xii".split()  # noqa: SIM905


def _table(*words: str) -> NDArray[np.uint32]:
    """Return a row for each word, which starts with its length."""
    return np.array([[len(word), *map(ord, word.ljust(8))] for word in words], np.uint32)


# In these, each even row is paired with the next.
_NUMERALS = _table(*[each for n, roman in enumerate(_ROMAN, 2) for each in (str(n), roman)])
_SIGNS = _table("+", "plus", "#", "sharp")
_LETTER_NUMERALS = _ROMAN.index("v"), _ROMAN.index("x")

Forms: TypeAlias = tuple[list[Text], list[float]]
"""Some words in order, and the weight of each."""


@kernel
def no_forms() -> Forms:
    return strings.no_texts(), [0.0 for _ in range(0)]


@kernel
def _put(found: Forms, form: Text, weight: float) -> None:
    (texts, weights), at = found, 0
    while at < len(texts) and strings.order(texts[at], form) < 0:
        at += 1
    if at < len(texts) and same(texts[at], form):
        weights[at] = weight
    else:
        texts.insert(at, form)
        weights.insert(at, weight)


@kernel
def _only(form: Text) -> Forms:
    return [form], [1.0]


@kernel
def forms(tables: Tables, word: Text, spelling: Text) -> Forms:
    """Return the word's forms that the catalog has, itself included, with their weights."""
    language, vocabulary = tables[:2]
    found = no_forms()
    if not lang.is_listed(language, word):
        return _only(word) if doc_freq(tables, text_word(word)) else found
    singular = lang.singular(language, word)
    for stem in lang.stems(language, word, spelling):
        for form in word_list.with_stem(vocabulary, stem):
            if same(form, word):
                _put(found, form, 1.0)
            else:
                _put(found, form, PLURAL if same(lang.singular(language, form), singular) else FORM)
    return found


@kernel
def add_forms(out: list[int], found: Forms, weight: float, kind: int) -> None:
    for at in range(len(found[0])):
        out.append(clauses.single(text_word(found[0][at]), weight * found[1][at], kind))


@kernel
def _add_phrase(out: list[int], first: list[Text], last: Forms, weight: float, kind: int) -> None:
    """Ask for some words together with any form of one more."""
    if not first:
        add_forms(out, last, weight, kind)
        return
    phrase, left = [text_word(word) for word in first[: MOST_TERMS - 1]], _MOST_FORMS
    for level in (1.0, PLURAL, FORM):
        for at in range(len(last[0])):
            if left and last[1][at] == level:
                phrase.append(text_word(last[0][at]))
                clauses.add_alternative(out, phrase, weight * level, kind)
                phrase.pop()
                left -= 1


@kernel
def add_compounds(out: list[int], tables: Tables, word: Word) -> None:
    """Find the compounds that have the word as a part, as "Kinderfahrrad" has "Fahrrad".

    If either part is short, or the language does not make compounds freely, the other part must
    be a word of the catalog too.
    """
    (language, vocabulary), (own, spelling, _) = tables[:2], word
    free = lang.makes_compounds(language)
    if len(own) < _SHORTEST_PART + (not free):
        return
    found = word_list.starting(vocabulary, own, _MOST_COMPOUNDS)
    rests = [each[len(own) :] for each in found]
    for stem in lang.stems(language, own, spelling):
        most = _MOST_COMPOUNDS * (len(stem) >= _SHORTEST_PART)
        for longer in word_list.stems_ending(vocabulary, stem, most):
            for each in word_list.with_stem(vocabulary, longer):
                found.append(each)
                rests.append(longer[: -len(stem)])
    kept = strings.no_texts()
    for at in range(len(found)):
        rest = rests[at]
        if len(rest) >= _SHORTEST_PART and strings.place(kept, found[at]) < 0:
            sure = free and min(len(rest), len(own)) > _SHORTEST_PART
            if sure or word_list.has(vocabulary, rest):
                kept.append(found[at])
                out.append(clauses.single(text_word(found[at]), COMPOUND, WORD))


@kernel
def add_splits(out: list[int], tables: Tables, whole: Text, weight: float) -> None:
    """Find the word as two, the second in any form."""
    for end in range(_SHORTEST_PART, len(whole) - _SHORTEST_PART + 1):
        if word_list.has(tables[1], whole[:end]):
            for link in lang.links(tables[0]):
                rest = whole[end + len(link) :]
                if len(rest) >= _SHORTEST_PART and same(whole[end : end + len(link)], link):
                    _add_phrase(out, [whole[:end]], forms(tables, rest, rest), weight, WORD)


@leaf
def _row(table: NDArray[np.uint32], word: Text) -> int:
    """Return the row of a `_table` that has a word, or -1."""
    for row in range(len(table)):
        if same(table[row, 1 : 1 + table[row, 0]], word):
            return row
    return -1


@kernel
def _word_at(table: NDArray[np.uint32], row: int) -> Text:
    return table[row, 1 : 1 + table[row, 0]].copy()


@kernel
def add_parts(out: list[int], tables: Tables, word: Word) -> None:
    """Find a word with digits or a sign by its pieces, as "ps 5" is found by "ps5"."""
    own, parts = word[0], strings.items(word[2], SPACE)
    if own[-1] in (PLUS, SHARP):  # "C" is no match for "C#", unless the catalog has no such sign.
        if same(own[:-1], parts[0]):
            name = _word_at(_SIGNS, _row(_SIGNS, own[-1:]) + 1)
            _add_phrase(out, parts[:1], _only(name), PLURAL, WORD)
        kind = HINT if doc_freq(tables, text_word(own)) else WORD
        out.append(clauses.single(text_word(parts[0]), PARTS / 2, kind))
    else:
        weight = PARTS if lang.kind(tables[0], own[0]) & lang.DIGIT else FORM
        _add_phrase(out, parts[:-1], _only(parts[-1]), weight, WORD)


@kernel
def add_numeral(out: list[int], word: Text) -> None:
    """Find "Mark III" by "mark 3", and back. A lone V or X is mostly a letter."""
    row = _row(_NUMERALS, word)
    if row >= 0:
        other, letter = text_word(_word_at(_NUMERALS, row ^ 1)), row // 2 in _LETTER_NUMERALS
        out.append(clauses.single(other, PARTS if letter else PLURAL, HINT if letter else WORD))


@kernel
def add_joined(out: list[int], tables: Tables, words: list[Word]) -> None:
    """Find some words that the catalog writes as one."""
    first = strings.joined([word[0] for word in words[:-1]], strings.empty())
    last, found = words[-1][0], no_forms()
    row = _row(_SIGNS, last)
    if row > 0 and row % 2:
        signed = text_word(added(first, _word_at(_SIGNS, row - 1)))
        if doc_freq(tables, signed):
            out.append(clauses.single(signed, JOINED, SYNONYM))
            return
    for link in lang.links(tables[0]):
        whole = added(first, added(link, last))
        start = whole[: max(len(first) + 1, len(whole) - _LONGEST_ENDING)]
        if not lang.is_listed(tables[0], whole) or word_list.starting(tables[1], start, 1):
            texts, weights = forms(tables, whole, whole)
            for at in range(len(texts)):
                _put(found, texts[at], weights[at])
    add_forms(out, found, JOINED, WORD)


@kernel
def add_synonym(out: list[int], tables: Tables, words: list[Word]) -> None:
    """Find a synonym's words, whatever their order. The last may be in any form."""
    language = tables[0]
    needed = [word for word in words if not lang.role(language, word[0]) & lang.STOP]
    needed = needed if needed else words
    leading, (last, spelling, _) = [word[0] for word in needed[:-1]], needed[-1]
    if lang.is_unspaced(language, last):
        grams = hashes.short_grams(language, last)
        for gram in grams[:-1]:
            leading.append(gram)
        _add_phrase(out, leading, _only(grams[-1] if grams else last), SYNONYMOUS, SYNONYM)
        return
    _add_phrase(out, leading, forms(tables, last, spelling), SYNONYMOUS, SYNONYM)
    if len(words) > 1:
        whole = strings.joined([word[0] for word in words], strings.empty())
        add_forms(out, forms(tables, whole, whole), SYNONYMOUS, SYNONYM)


@kernel
def add_codes(out: list[int], tables: Tables, typed: Text, words: list[Word], alone: bool) -> None:
    """Find the codes that some text is, starts, or is a part of.

    Looking for a part reads every code. So it is done only for text that is `alone` in its
    query, or that has a word which no product has.
    """
    language, _, listed, lexicon, _ = tables
    some = lang.kinds(language, typed)[0]
    digits = some & NUMERIC != 0
    if not (digits or some & (UPPER | LOWER) == UPPER):
        return
    code = lang.squashed(language, typed)
    bare, distinctive = hashes.without_zeros(code), lang.is_distinctive(language, code)
    if not (len(bare) and (distinctive or alone)):
        return
    if doc_freq(tables, hashes.code(code)):
        out.append(clauses.single(hashes.code(code), 1.0, CODE))
        return
    known = True
    for word in words:
        known = known and doc_freq(tables, text_word(word[0])) > 0
    if len(code) < codes.SHORTEST or (known and not (alone and distinctive and digits)):
        return
    pages, seen = -(-lexicon[2] // PAGE), no_terms()
    for each in word_list.codes_containing(listed, pages, strings.encoded(bare), _MOST_CODES):
        starts, term = same(hashes.without_zeros(each)[: len(bare)], bare), hashes.code(each)
        if (starts or _contains(each, code)) and term not in seen:
            seen.append(term)
            out.append(clauses.single(term, CODE_START if starts else CODE_PART, CODE))


@leaf
def _contains(whole: Text, part: Text) -> bool:
    found = False
    for at in range(len(whole) - len(part) + 1):
        found = found or same(whole[at : at + len(part)], part)
    return found
