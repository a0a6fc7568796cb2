"""What holds in every language: which characters make a word, and which are the same letter.

Trained networks depend on every detail here. Golden vectors in the tests pin it, and any change
needs a new `config.ANALYSIS_VERSION`, which is part of the model id.
"""

import re
import unicodedata
from collections.abc import Callable
from itertools import groupby

# Marks that people leave out when they type: Latin, Greek and Cyrillic accents, Hebrew points,
# Arabic vowel signs and variation selectors. Other marks (Hindi, Thai) are part of the spelling.
_OPTIONAL_MARKS = re.compile(r"[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f]")
# Thai and Lao, Myanmar, Khmer, kana, and the ideographs.
_UNSPACED = re.compile(
    r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005-\u30ff\u3400-\u9fff\U00020000-\U000323af]"
)
FIRST_IDEOGRAPH = "\u3400"
# Letters that Unicode does not decompose.
_FOLDED_AS = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "\u0131": "i", "æ": "ae", "œ": "oe"}
_APOSTROPHES = "'\u2019\u02bc"  # They join: "men's" is "mens".
_SIGNS = {"™": " ", "®": " ", "×": "x", "⁄": "/", "٫": ".", "’": "'", "′": "'", "″": '"', "”": '"'}
# Hiragana as katakana. Persian and Urdu letters as their Arabic twins, without stretching. Hebrew's
# final letters as their usual forms.
_VARIANTS = {code: chr(code + 0x60) for code in range(0x3041, 0x3097)}
_VARIANTS |= dict(zip(map(ord, "یىےکةۀہٱךםןףץ"), "يييكهههاכמנפצ", strict=True)) | {0x640: ""}


class _Table(dict[int, str]):
    """A `str.translate` table that works out each character the first time it is seen."""

    def __init__(self, translate: Callable[[str], str]) -> None:
        self._translate = translate

    def __missing__(self, code: int) -> str:
        self[code] = found = self._translate(chr(code))
        return found


def _separated(char: str) -> str:
    category = unicodedata.category(char)
    if char in _APOSTROPHES or (category == "Cf" and char != "\u200b"):
        return ""  # Soft hyphens and joiners are invisible.
    if category == "So":  # An emoji is a word of its own.
        return f" {char} "
    return char if category[0] in "LNM" else " "


def _unaccented(char: str) -> str:
    optional = unicodedata.category(char) == "Mn" and _OPTIONAL_MARKS.match(char)
    return "" if optional else _FOLDED_AS.get(char) or _separated(char)


def _tidy(char: str) -> str:
    return str(unicodedata.decimal(char, _SIGNS.get(char, char)))


_SEPARATING, _FOLDING, _TIDYING = map(_Table, (_separated, _unaccented, _tidy))
_ASCII = bytes(ord(_FOLDING[code].lower() or " ") if code < 128 else code for code in range(256))


def tidied(text: str) -> str:
    """Return a text in lower case, with one form of each digit, quotation mark and wide letter."""
    if text.isascii():
        return text.lower()
    # Twice, as normalising turns "™" into letters, and "½" into digits and a slash of its own.
    return unicodedata.normalize("NFKC", text.translate(_TIDYING)).translate(_TIDYING).lower()


def spellings(text: str) -> list[str]:
    """Split a tidied text at its punctuation, and where a script without spaces starts or ends."""
    found = text.translate(_SEPARATING).split()
    if not is_unspaced(text):
        return found
    return ["".join(run) for word in found for _, run in groupby(word, is_unspaced)]


def folded(spelling: str) -> str:
    """Return a word without its accents, and with one of each script's variants of a letter."""
    word = "".join(words(spelling)).translate(_VARIANTS)
    return word.removesuffix("ー") if len(word) > 3 else word  # A last long vowel is optional.


def is_unspaced(word: str) -> bool:
    """Whether any of the word is in a script that is written without spaces."""
    return not word.isascii() and _UNSPACED.search(word) is not None


def words(text: str) -> list[str]:
    """Split a text into words in any language, without letter case, accents or punctuation."""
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
    if is_unspaced(word):
        unspaced = [*map(is_unspaced, word)]
        found += [word[i : i + 2] for i in range(len(word) - 1) if unspaced[i] and unspaced[i + 1]]
        found += [c for c, u in zip(word, unspaced, strict=True) if u and c >= FIRST_IDEOGRAPH]
    return found
