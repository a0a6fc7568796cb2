"""Hashes a query's words inside a kernel, as `analysis` hashes those of products and events."""

import numpy as np

from solar_stream.analysis import features, terms, text
from solar_stream.index.clicks import products
from solar_stream.kernels import murmur, strings
from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.strings import SPACE, Bytes, Text, added, encoded, letter
from solar_stream.search.reading import language as lang
from solar_stream.search.reading.language import UNSPACED, LanguageView, Word

_WORD, _GRAM, _CODE = map(np.uint64, (terms.WORD_SEED, terms.GRAM_SEED, terms.CODE_SEED))
_WORD_FEATURE, _PAIR_FEATURE, _GRAM_FEATURE = map(np.uint64, features.SEEDS)
_FIRST_IDEOGRAPH, _ZERO = ord(text.FIRST_IDEOGRAPH), ord("0")


@kernel
def title_word(word: Text) -> int:
    return _term(encoded(word), _WORD)


@kernel
def text_word(word: Text) -> int:
    return title_word(word) | terms.TEXT


@kernel
def without_zeros(code: Text) -> Text:
    while len(code) and code[0] == _ZERO:
        code = code[1:]
    return code


@kernel
def code(squashed: Text) -> int:
    return _term(encoded(without_zeros(squashed)), _CODE) | terms.TEXT


@leaf
def _term(data: Bytes, seed: np.uint64) -> int:
    return int(np.int64(murmur.wide(data, seed))) & terms.HASH_MASK


@kernel
def short_grams(language: LanguageView, word: Text) -> list[Text]:
    """As `terms.short_grams`."""
    found = strings.no_texts()
    for at in range(len(word) - 1):
        if lang.kind(language, word[at]) & lang.kind(language, word[at + 1]) & UNSPACED:
            found.append(word[at : at + 2])
    for at in range(len(word)):
        if word[at] >= _FIRST_IDEOGRAPH and lang.kind(language, word[at]) & UNSPACED:
            found.append(word[at : at + 1])
    return found


@kernel
def _add_grams(out: list[int], language: LanguageView, word: Text, as_terms: bool) -> None:
    """Hash what `text.grams` gives, as terms or as features."""
    padded, scratch = np.full(len(word) + 2, SPACE, np.uint32), np.empty(12, np.uint8)
    for at in range(len(word)):
        padded[at + 1] = word[at]
    for at in range(len(word)):
        out.append(_gram(padded, at, at + 3, scratch, as_terms))
    if lang.is_unspaced(language, word):
        for gram in short_grams(language, word):
            out.append(_gram(gram, 0, len(gram), scratch, as_terms))


@leaf
def _gram(word: Text, start: int, end: int, scratch: Bytes, as_term: bool) -> int:
    gram = scratch[: strings.encode(word[start:end], scratch, 0)]
    return _term(gram, _GRAM) if as_term else murmur.narrow(gram, _GRAM_FEATURE)


@kernel
def add_title_terms(out: list[int], language: LanguageView, words: list[Word]) -> None:
    """As `terms.of_title`."""
    forms = [word[0] for word in words]
    if len(forms) > 1:
        forms.append(strings.joined(forms, strings.empty()))
    for form in forms:
        out.append(title_word(form))
    for word in words:
        for part in strings.items(word[2], SPACE):
            out.append(title_word(part))
    for word in words:
        _add_grams(out, language, word[0], True)


@kernel
def word_feature(word: Text) -> int:
    """As `features.of_word`."""
    return murmur.narrow(encoded(word), _WORD_FEATURE)


@kernel
def add_features(out: list[int], language: LanguageView, words: list[Text]) -> None:
    """As `features.of`."""
    for word in words:
        out.append(word_feature(word))
        _add_grams(out, language, word, False)
    for at in range(1, len(words)):
        pair = added(added(words[at - 1], letter(SPACE)), words[at])
        out.append(murmur.narrow(encoded(pair), _PAIR_FEATURE))


@kernel
def add_word_bits(out: list[int], language: LanguageView, query: Text) -> None:
    """As `products.word_bits`."""
    for token in lang.split(language, query):
        for word in lang.plain_words(language, token):
            hashed = int(np.int64(murmur.wide(encoded(word[: products.STEM]), np.uint64(0))))
            out.append(min(len(word), products.LONGEST))
            out.append(hashed >> 56 & 0xFF)
            out.append(hashed >> 48 & 0xFF)
