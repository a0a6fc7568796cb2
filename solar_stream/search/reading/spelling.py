"""Corrects a word that the catalog does not have, or has only by a slip of its own.

It chooses the likeliest word that was meant, as in Kernighan, Church and Gale (1990). That weighs
the chance of the slip, and how many products have the word. A product counts for more if its title
has the word, and for far more if it has the query's other words too.
"""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels import clauses, match_set, strings, word_list
from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.strings import Text, added, same
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.alternatives import Forms, no_forms
from solar_stream.search.reading.hashes import text_word, title_word
from solar_stream.search.reading.language import Word
from solar_stream.search.reading.tables import Tables, doc_freq

SHORTEST, _TWO_EDITS = 4, 8  # The letters that a word needs for one edit, and for two.
_START = 3
_MOST_READ, _MOST_TRIED, _AT_ONCE = 20_000, 32, 8
_LETTERS = 25  # A wrong or extra letter is one of about this many, so any one is less likely.
_OTHER_FORM = 0.1  # The chance that the catalog lacks the very form that was meant.
_AS_TYPED = 0.1  # The chance that the word is two joined together, or a part of a compound.
# A catalog's own typo is a long word in a few products, where many times more have the right one.
_LONG, _FEW, _TIMES_MORE = 7, 5, 30


@kernel
def correct(
    tables: Tables, keys: NDArray[np.uint64], word: Word, query: list[int], clause: int
) -> tuple[Word, bool]:
    """Return the word that was meant, which is empty unless one is likelier than the one that was
    typed. `query` has the terms of every word, and `clause` is this word's among them.

    Also return whether that is sure. It is not if what was typed is a real word, and nothing else
    in the query speaks for the other. A shop that has soda and no sofa has no match for "sofa".
    """
    language, vocabulary, _, lexicon, _ = tables
    (near, chances), best, meant, backed = _candidates(tables, word), 0.0, strings.empty(), False
    for start in range(0, len(near), _AT_ONCE):
        tried, terms = near[start : start + _AT_ONCE], clauses.no_terms()
        for each in tried:
            terms.append(clauses.head(text_word(each)))
            terms.append(clauses.head(title_word(each)))
        for term in query:
            terms.append(term)
        support = match_set.support(lexicon, keys, clauses.array(terms), len(tried), clause)
        best = max(best, _AS_TYPED * support[0, -1])
        for n in range(len(tried)):
            if chances[start + n] * support[0, n] > best:
                best, meant = chances[start + n] * support[0, n], tried[n]
                backed = support[1, n] > 0
    if not len(meant):
        return (meant, meant, meant), False
    sure = backed or not lang.is_word(language, word[1])
    return (meant, word_list.spelling(vocabulary, meant), strings.empty()), sure


@kernel
def commoner(tables: Tables, word: Word, forms: list[Text]) -> Text:
    """If a word that the catalog has looks like a typo there too, return the right one, and else an
    empty one. `forms` are the word's own, such as its plural."""
    (language, vocabulary), (typed, spelling, _) = tables[:2], word
    count, meant = 0, strings.empty()
    own = doc_freq(tables, text_word(typed)) if len(typed) >= _LONG else 0
    if not 0 < own <= _FEW:
        return meant
    for each in word_list.near(vocabulary, typed, SHORTEST, 1, _MOST_READ):
        its = doc_freq(tables, text_word(each))
        if its >= count and strings.place(forms, each) < 0:
            count, meant = its, each
    if count < _TIMES_MORE * own or lang.is_word(language, spelling):
        return strings.empty()
    return meant if lang.is_word(language, word_list.spelling(vocabulary, meant)) else meant[:0]


@kernel
def _candidates(tables: Tables, word: Word) -> Forms:
    """Return the words that may have been meant, likeliest first, and the chance of each."""
    (typed, spelling, _), found = word, no_forms()
    # German's normal form drops the e of "oe", which may be just what was swapped.
    singular, unaccented = lang.singular(tables[0], typed), lang.unaccented(tables[0], spelling)
    if not same(singular, typed):
        _add_near(found, tables, singular, _OTHER_FORM)
    if not (same(unaccented, typed) or same(unaccented, singular)):
        _add_near(found, tables, unaccented, _OTHER_FORM)
    _add_near(found, tables, typed, 1.0)
    return found[0][:_MOST_TRIED], found[1][:_MOST_TRIED]


@kernel
def _add_near(found: Forms, tables: Tables, typed: Text, share: float) -> None:
    """Add the nearest of the catalog's words, each with a share of the chance of this slip.

    Either the word starts as it was typed, or there is just one edit, and it is in that start.
    """
    if len(typed) < SHORTEST:
        return
    most = 1 if len(typed) < _TWO_EDITS else 2
    near = word_list.near(tables[1], typed, _START + 1 - most, most, _MOST_READ)
    _add_edited_at_the_start(near, tables, typed)
    rows = np.empty((3, len(typed) + 1), np.int64)
    edits, fewest = [strings.edits(each, typed, most, rows) for each in near], most
    for count in edits:
        fewest = min(fewest, count)
    for at in range(len(near)):
        if edits[at] == fewest > 0:
            _rank(found, near[at], share * _chance(near[at], typed) ** fewest)


@kernel
def _rank(found: Forms, word: Text, chance: float) -> None:
    """Put a word in its place: by its chance, and then the last in the alphabet first."""
    (words, chances), at = found, strings.place(found[0], word)
    if at >= 0:
        words.pop(at)
        chances.pop(at)
    at = len(words)
    while at and (
        chances[at - 1] < chance
        or (chances[at - 1] == chance and strings.order(words[at - 1], word) < 0)
    ):
        at -= 1
    words.insert(at, word)
    chances.insert(at, chance)


@kernel
def _add_edited_at_the_start(out: list[Text], tables: Tables, typed: Text) -> None:
    (language, vocabulary), highest = tables[:2], typed[0]
    for code in typed:
        highest = max(highest, code)
    letters = lang.alphabet(language, highest)
    for at in range(_START):
        before, after, swapped = typed[:at], typed[at + 1 :], typed.copy()
        swapped[at], swapped[at + 1] = typed[at + 1], typed[at]
        for each in (added(before, after), swapped):
            if word_list.has(vocabulary, each):
                out.append(each)
        for each in (typed, added(typed[: at + 1], typed[at:])):
            word_list.add_with_each(out, vocabulary, each, at, letters)


@leaf
def _chance(meant: Text, typed: Text) -> float:
    """Leaving a letter out, doubling one or swapping two brings in no new letter."""
    reordered, doubled = len(typed) == len(meant), False
    for at in range(len(meant)):
        reordered = reordered and _count(meant, meant[at]) == _count(typed, meant[at])
        doubled = doubled or (
            same(meant[: at + 1], typed[: at + 1]) and same(meant[at:], typed[at + 1 :])
        )
    no_new_letter = len(typed) < len(meant) or reordered or doubled
    return 1 / (len(meant) * (1 if no_new_letter else _LETTERS))


@leaf
def _count(word: Text, code: np.uint32) -> int:
    count = 0
    for each in word:
        count += int(each == code)
    return count
