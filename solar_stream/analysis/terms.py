"""The terms of the lexical index, as 38-bit hashes.

There are two fields. *Title* terms are the title's words and character n-grams, which find near
misses. *Text* terms are the words of the title and of every searched field, and the product's
codes. A term's lowest bit names its field.
"""

import struct
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache

import mmh3
import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import codes, text
from solar_stream.analysis.analyzer import Analyzer, Word
from solar_stream.util.remembering import ByToken

TITLE, TEXT = 0, 1
TERM, BITS = "<u8", 38

HASH_MASK = (1 << BITS) - 2  # It leaves the lowest bit free.
WORD_SEED, GRAM_SEED, CODE_SEED = 1, 2, 3
AROUND = ".,;:!?()[]\"'"
_digest = mmh3.mmh3_x64_128_utupledigest


def text_word(word: str) -> int:
    """Return the term for a whole word in the text field."""
    return _digest(word.encode(), WORD_SEED)[0] & HASH_MASK | TEXT


def title_word(word: str) -> int:
    """Return the term for a whole word in the title field."""
    return _digest(word.encode(), WORD_SEED)[0] & HASH_MASK


def code(squashed: str) -> int:
    """Return the term for a code, which is the same with and without leading zeros."""
    return _digest(squashed.lstrip("0").encode(), CODE_SEED)[0] & HASH_MASK | TEXT


def packed_code(squashed: str) -> bytes:
    return code(squashed).to_bytes(8, "little")


@lru_cache(maxsize=1 << 16)
def _gram(gram: str) -> int:
    return _digest(gram.encode(), GRAM_SEED)[0] & HASH_MASK


def packed(terms: Sequence[int]) -> bytes:
    """Return terms as little-endian uint64."""
    return struct.pack(f"<{len(terms)}Q", *terms)


def joined(parts: Iterable[bytes]) -> NDArray[np.uint64]:
    """Return packed terms as one array. It is writable, like all that kernels take."""
    return np.frombuffer(bytearray().join(parts), TERM)


def _forms(words: Sequence[Word]) -> list[str]:
    """Return a token's words, their parts, and all the words joined.

    So 54-OR3230 also gives "or", "3230" and "54or3230".
    """
    forms = [word.text for word in words]
    if len(forms) > 1:
        forms.append("".join(forms))
    for word in words:
        forms += word.parts
    return forms


_GRAMS = ByToken(lambda word: packed([*map(_gram, text.grams(word))]), 1 << 16)


def of_title(words: Sequence[Word]) -> bytes:
    """Return the title terms of one token's words, with repeats."""
    return b"".join([*map(_in_title, _forms(words)), *[_GRAMS[word.text] for word in words]])


def _in_title(form: str) -> bytes:
    return title_word(form).to_bytes(8, "little")


def short_grams(word: str) -> list[str]:
    """Return the n-grams that stand in for words, in a script that is written without spaces."""
    return [gram for gram in text.grams(word) if len(gram) < 3]


def _grams_of(words: Sequence[Word]) -> list[str]:
    return [gram for word in words for gram in short_grams(word.text)]


def of_token(analyzer: Analyzer, token: str) -> tuple[int, ...]:
    """Return the text terms by which one token can be found, as words or as a code."""
    if (bare := token.strip(AROUND)).isalpha() and bare.isascii() and not bare.isupper():
        return (text_word(analyzer.undouble(bare.lower())),)
    words = analyzer.words_of(token)
    forms = _forms(words) if token.isascii() else _forms(words) + _grams_of(words)
    return *map(text_word, forms), code(codes.squashed(token))


def clear_caches() -> None:
    """Empty the caches. Entries that outlived a batch would keep its memory from being freed."""
    _gram.cache_clear()
    _GRAMS.clear()


class Terms:
    """Turns the tokens of a batch into packed terms, and notes the words that it meets."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._undouble, self._words_of = analyzer.undouble, cache(analyzer.words_of)
        self.words: dict[str, str] = {}
        """Maps each word's spelling to its normal form."""
        self.of_title = cache(self._of_title)
        self.of_text = cache(self._of_text)

    def _of_title(self, token: str) -> bytes:
        return of_title(self._words_of(token))

    def _of_text(self, token: str) -> bytes:
        if (bare := token.strip(AROUND).lower()).isalpha() and bare.isascii():  # Most are.
            word = self.words[bare] = self._undouble(bare)
            return (_digest(word.encode(), WORD_SEED)[0] & HASH_MASK | TEXT).to_bytes(8, "little")
        words = () if token.startswith(("http://", "https://")) else self._words_of(token)
        forms, spelt = _forms(words), {word.text: word.spelling for word in words}
        for form in forms:
            self.words[spelt.get(form, form)] = form
        return packed([*map(text_word, forms if token.isascii() else forms + _grams_of(words))])
