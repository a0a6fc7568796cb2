"""The hashed features of a text that an `Analyzer` has normalised. Networks depend on them."""

import struct
from collections.abc import Iterable
from itertools import chain, pairwise

import mmh3

from solar_stream.analysis import text
from solar_stream.util.remembering import ByToken

SEEDS = _WORD_SEED, _PAIR_SEED, _GRAM_SEED = 1, 2, 3


def _hashed(word: str) -> bytes:
    hashed = [mmh3.hash(gram, _GRAM_SEED, False) for gram in text.grams(word)]
    return struct.pack(f"<{1 + len(hashed)}I", mmh3.hash(word, _WORD_SEED, False), *hashed)


_word_features = ByToken(_hashed, 1 << 15).__getitem__


def of_word(word: str) -> bytes:
    """Return the one feature of a whole word."""
    return _word_features(word)[:4]


def of_grams(found: Iterable[str]) -> bytes:
    """Return the words' distinct character n-grams, hashed and packed as in `of`."""
    distinct = set(chain.from_iterable(map(text.grams, found)))
    return b"".join(mmh3.mmh3_32_digest(gram.encode(), _GRAM_SEED) for gram in distinct)


def of(normalised: str) -> bytes:
    """Hash a text's words, word pairs and character n-grams.

    The result is little-endian uint32, with repeats.
    """
    found = normalised.split()
    pairs = [mmh3.mmh3_32_digest(f"{a} {b}".encode(), _PAIR_SEED) for a, b in pairwise(found)]
    return b"".join([*map(_word_features, found), *pairs])
