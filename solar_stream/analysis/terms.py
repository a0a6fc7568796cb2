"""The terms of the lexical index, as 38-bit hashes.

There are two fields. *Title* terms are the title's words and character n-grams, which forgive
typos. *Text* terms are the words of the title and of every searched field. A term's lowest bit
names its field.
"""

import re
import struct
from functools import lru_cache

import mmh3

from solar_stream.analysis import text

TITLE, TEXT = 0, 1
TERM = "<u8"

_HASH_MASK = 2**38 - 2  # It leaves the lowest bit free.
_TITLE_WORD_SEED, _GRAM_SEED, _TEXT_WORD_SEED = 1, 2, 3
_PIECES = re.compile(r"[a-z]+|\d+|[^a-z\d]+")


def _hash(term: str, seed: int, field: int) -> int:
    return mmh3.mmh3_x64_128_utupledigest(term.encode(), seed)[0] & _HASH_MASK | field


def _packed(hashes: list[int]) -> bytes:
    return struct.pack(f"<{len(hashes)}Q", *hashes)


def title_word(word: str) -> int:
    """Return the term for a whole word in the title field."""
    return _hash(word, _TITLE_WORD_SEED, TITLE)


def text_word(word: str) -> int:
    """Return the term for a whole word in the text field."""
    return _hash(word, _TEXT_WORD_SEED, TEXT)


@lru_cache(maxsize=1 << 16)
def _gram(gram: str) -> int:
    return _hash(gram, _GRAM_SEED, TITLE)


def _forms(words: list[str]) -> list[str]:
    """Return a token's words, also joined together and split between letters and digits.

    So 54-OR3230 also gives "54or3230", "or" and "3230".
    """
    forms = [*words, "".join(words)] if len(words) > 1 else [*words]
    for word in words:
        if len(pieces := _PIECES.findall(word)) > 1:
            forms += pieces
    return forms


@lru_cache(maxsize=1 << 16)
def _title_token(token: str) -> bytes:
    words = text.words(token)
    grams = [_gram(gram) for word in words for gram in text.grams(word)]
    return _packed([*map(title_word, _forms(words)), *grams])


@lru_cache(maxsize=1 << 16)
def _text_token(token: str) -> bytes:
    if token.startswith(("http://", "https://")):
        return b""
    words = text.words(token)
    if len(words) == 1 and words[0].isalpha() and token.isascii():  # Most are, and this is quicker.
        return text_word(words[0]).to_bytes(8, "little")
    forms = _forms(words)
    if not token.isascii():  # In scripts without spaces, short n-grams stand in for words.
        forms += [gram for word in words for gram in text.grams(word) if len(gram) < 3]
    return _packed([*map(text_word, forms)])


def clear_caches() -> None:
    """Empty the token caches.

    Entries that outlived a batch would keep its memory from being freed.
    """
    for cache in (_gram, _title_token, _text_token):
        cache.cache_clear()


def of_title(title: str) -> bytes:
    """Return a title's terms for the title field, as little-endian uint64, with repeats."""
    return b"".join(map(_title_token, title.split()))


def of_text(words: str) -> bytes:
    """Return a text's terms for the text field, as little-endian uint64, with repeats."""
    return b"".join(map(_text_token, words.split()))
