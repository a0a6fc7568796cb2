"""Text analysis: from what a shopper typed to words and hashed features.

Trained networks depend on every detail here. Golden vectors in the tests pin it, and any change
needs a new `config.ANALYSIS_VERSION`, which is part of the model id.
"""

import struct
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, pairwise

import mmh3

_WORD_SEED, _PAIR_SEED, _GRAM_SEED = 1, 2, 3

# Marks that people leave out when they type: Latin, Greek and Cyrillic accents, Hebrew points,
# Arabic vowel signs and variation selectors. Other marks (Hindi, Thai) are part of the spelling.
_OPTIONAL_MARKS = ((0x300, 0x36F), (0x591, 0x5C7), (0x64B, 0x65F), (0xFE00, 0xFE0F))
# Thai and Lao, Myanmar, Khmer, kana, and the ideographs.
_UNSPACED = (
    (0xE00, 0xEFF),
    (0x1000, 0x109F),
    (0x1780, 0x17FF),
    (0x3005, 0x30FF),
    (0x3400, 0x9FFF),
    (0x20000, 0x323AF),
)
_FIRST_IDEOGRAPH = "\u3400"
# Letters that Unicode does not decompose, and apostrophes, which join: "men's" is "mens".
_FOLDED_AS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
_FOLDED_AS |= dict.fromkeys("'\u2019\u02bc", "")


def _within(char: str, ranges: tuple[tuple[int, int], ...]) -> bool:
    return any(low <= ord(char) <= high for low, high in ranges)


class _Folding(dict[int, str]):
    """A `str.translate` table that works out each character the first time it is seen."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        if char in _FOLDED_AS:
            folded = _FOLDED_AS[char]
        elif category == "Mn" and _within(char, _OPTIONAL_MARKS):
            folded = ""
        elif category[0] in "LNM":
            folded = char
        elif category == "So":  # An emoji is a word of its own.
            folded = f" {char} "
        elif category == "Cf" and char != "\u200b":  # Soft hyphens and joiners are invisible.
            folded = ""
        else:
            folded = " "
        self[code] = folded
        return folded


_FOLDING = _Folding()
_ASCII = bytes(ord(_FOLDING[code].lower() or " ") if code < 128 else code for code in range(256))


def words(text: str) -> list[str]:
    """Split a text into words, without letter case, accents or punctuation."""
    if text.isascii():
        return text.encode().translate(_ASCII, b"'").decode().split()
    # These would decompose into letters, and "Acme™" into the one word "acmetm".
    text = text.replace("™", " ").replace("®", " ")
    folded = unicodedata.normalize("NFKD", text).casefold().translate(_FOLDING)
    return unicodedata.normalize("NFC", folded).split()


def grams(word: str) -> list[str]:
    """Return the character trigrams of a word, with its ends marked by spaces.

    In scripts written without spaces a "word" is a whole phrase and real words are short, so those
    also give their bigrams and single ideographs.
    """
    padded = f" {word} "
    found = [padded[i : i + 3] for i in range(len(word))]
    if not word.isascii():
        unspaced = [_within(char, _UNSPACED) for char in word]
        found += [word[i : i + 2] for i in range(len(word) - 1) if unspaced[i] and unspaced[i + 1]]
        found += [c for c, u in zip(word, unspaced, strict=True) if u and c >= _FIRST_IDEOGRAPH]
    return found


@lru_cache(maxsize=1 << 15)
def _word_features(word: str) -> bytes:
    hashed = [mmh3.hash(gram, _GRAM_SEED, False) for gram in grams(word)]
    return struct.pack(f"<{1 + len(hashed)}I", mmh3.hash(word, _WORD_SEED, False), *hashed)


def gram_features(found: Iterable[str]) -> bytes:
    """Return the words' distinct character n-grams, hashed and packed as in `features`."""
    distinct = set(chain.from_iterable(map(grams, found)))
    return b"".join(mmh3.mmh3_32_digest(gram.encode(), _GRAM_SEED) for gram in distinct)


def features(text: str) -> bytes:
    """Hash a text's words, word pairs and character n-grams.

    The result is little-endian uint32, with repeats.
    """
    found = words(text)
    pairs = [mmh3.mmh3_32_digest(f"{a} {b}".encode(), _PAIR_SEED) for a, b in pairwise(found)]
    return b"".join([*map(_word_features, found), *pairs])
