"""Gives each of a query's words its clause, with every alternative that the catalog has for it."""

from typing import TypeAlias

import numpy as np

from solar_stream.kernels import clauses, memo, strings
from solar_stream.kernels.clauses import TYPO, WORD, no_terms
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.strings import SPACE, Text
from solar_stream.search.reading import alternatives, hashes, spelling, synonyms
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.alternatives import FORM, PLURAL, SPLIT
from solar_stream.search.reading.language import ASIDE, DIGIT, FITTING, NUMERIC, STOP, Word
from solar_stream.search.reading.synonyms import Thesaurus
from solar_stream.search.reading.tables import Tables

FEW_WORDS = 8
"""A longer query has words to spare, so it is not worth correcting or joining."""

Split: TypeAlias = tuple[list[Text], list[int], list[Word]]
"""A query's tokens, where the words of each start and the last end, and all of its words."""
Listed: TypeAlias = tuple[list[list[int]], list[bool]]
"""Each word's clauses, and whether it may be a typo."""


@kernel
def split(language: lang.LanguageView, query: Text) -> Split:
    tokens, starts, words = lang.tokens(language, query), [0], lang.parsed(strings.empty())
    for token in tokens:
        for word in lang.words_of(language, token):
            words.append(word)
        starts.append(len(words))
    return tokens, starts, words


@kernel
def listed(tables: Tables, thesaurus: Thesaurus, query: Split) -> Listed:
    (tokens, starts, words), language = query, tables[0]
    found, unknown = [no_terms() for _ in words], [False for _ in words]
    for at in range(len(words)):
        unknown[at] = not _add_remembered(found[at], tables, words[at])
        if _is_optional(tables, words, at):
            found[at][0] |= clauses.OPTIONAL
    both, out = (found, unknown), no_terms()
    for start, end, phrase in synonyms.within(thesaurus, language, words):
        alternatives.add_synonym(out, tables, lang.parsed(phrase))
        _stand_for(both, start, end, out)
    if len(words) > FEW_WORDS:
        return both
    for start in range(len(words) - 1):
        alternatives.add_joined(out, tables, words[start : start + 2])
        _stand_for(both, start, start + 2, out)
    spaced_code = len(words) > 1 < len(tokens)
    for n in range(len(tokens)):
        own = words[starts[n] : starts[n + 1]]
        if len(own) > 2:
            alternatives.add_joined(out, tables, own)
            _stand_for(both, starts[n], starts[n + 1], out)
        if own:
            alternatives.add_codes(out, tables, tokens[n], own, len(tokens) == 1)
            _stand_for(both, starts[n], starts[n + 1], out)
        spaced_code = spaced_code and (not n or lang.kinds(language, tokens[n])[0] & NUMERIC != 0)
    if spaced_code:
        whole = strings.joined(tokens, strings.empty())
        alternatives.add_codes(out, tables, whole, words, len(tokens) == 1)
        _stand_for(both, starts[0], len(words), out)
    return both


@kernel
def _stand_for(both: Listed, start: int, end: int, terms: list[int]) -> None:
    """Move alternatives for several words to the first clause that they stand for."""
    if terms:
        (found, unknown), count = both, 0
        for at in range(start, end):
            count, unknown[at] = count + clauses.count(found[at]), False
        while terms:
            found[start].insert(1, clauses.spanning(terms.pop(), count))


@kernel
def _is_optional(tables: Tables, words: list[Word], at: int) -> bool:
    """Let "cheap tent" match tents, and "boots size 42" boots if no product has 42."""
    language, (word, spelt, _) = tables[0], words[at]
    role = lang.role(language, word)
    amount = at > 0 and lang.kind(language, word[0]) & DIGIT != 0
    fitting = role & FITTING != 0 or (amount and lang.role(language, words[at - 1][0]) & ASIDE != 0)
    return role & ASIDE != 0 or (fitting and not len(alternatives.forms(tables, word, spelt)[0]))


@kernel
def _add_remembered(out: list[int], tables: Tables, word: Word) -> bool:
    """Do what `_add_own` does for an empty `out`, but look a word up once for each `Reader`."""
    (address, serial), (own, spelt, parts) = tables[4], word
    asked = strings.joined(
        [strings.letter(np.uint32(serial)), own, spelt, parts], strings.letter(SPACE)
    )
    kept, is_kept = memo.get(address, asked)
    if is_kept:
        for at in range(1, len(kept), 2):
            out.append(int(np.int64(kept[at]) << 32 | np.int64(kept[at + 1])))
        return bool(kept[0])
    known = _add_own(out, tables, word)
    kept = np.full(1 + 2 * len(out), known, np.uint32)
    for at in range(len(out)):
        kept[2 * at + 1], kept[2 * at + 2] = out[at] >> 32, out[at] & 0xFFFFFFFF
    memo.put(address, asked, kept)
    return known


@kernel
def _add_own(out: list[int], tables: Tables, word: Word) -> bool:
    """Add a word's clauses. Return False if the catalog has no form of it."""
    language, (own, spelt, parts) = tables[0], word
    if lang.is_unspaced(language, own):
        _add_grams(out, language, own)
        return True
    role = lang.role(language, own)
    out.append(clauses.head(hashes.text_word(own)) | (clauses.OPTIONAL if role & STOP else 0))
    alternatives.add_numeral(out, own)
    if len(parts):
        alternatives.add_parts(out, tables, word)
    if len(parts) or role & STOP or not lang.is_listed(language, own):
        return True
    forms = texts, weights = alternatives.forms(tables, own, spelt)
    known = len(texts) > 0 or len(spelt) < spelling.SHORTEST or role != 0
    at = strings.place(texts, own)
    if at >= 0:
        meant = spelling.commoner(tables, word, texts)
        if len(meant):
            alternatives.add_forms(out, alternatives.forms(tables, meant, meant), FORM, TYPO)
        texts.pop(at)
        weights.pop(at)
    alternatives.add_forms(out, forms, 1.0, WORD)
    alternatives.add_splits(out, tables, own, SPLIT if known else PLURAL)
    if not known or lang.makes_compounds(language):
        alternatives.add_compounds(out, tables, word)
    return known


@kernel
def _add_grams(out: list[int], language: lang.LanguageView, run: Text) -> None:
    """In a script without spaces, a product must have the pairs of letters. Single ideographs and
    the whole run only add to its score."""
    grams, seen = hashes.short_grams(language, run), no_terms()
    grams.append(run)
    for gram in grams:
        term = hashes.text_word(gram)
        if term not in seen:
            seen.append(term)
            required = len(gram) == min(len(run), 2)
            out.append(clauses.head(term) | (0 if required else clauses.OPTIONAL))
