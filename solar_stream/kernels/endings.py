"""Changes a word's ending inside a kernel, by a language's rules or by its Snowball stemmer."""

import ctypes
import re
import string

import numpy as np
import Stemmer
from llvmlite import binding
from numpy.typing import NDArray

from solar_stream.analysis.languages import Rules
from solar_stream.kernels import strings
from solar_stream.kernels.jit import external, kernel, leaf
from solar_stream.kernels.memory import u32
from solar_stream.kernels.strings import Bytes, Text

# A pattern's row: its rule's turn, counted from 1, whether it is an exception, the length of the
# ending, the replacement, and a mask of what each place may have, from the last. Both end in 0.
_TURN, _EXCEPTION, _CUT, _NEW, _MASKS, _WIDTH = (4 * column for column in (0, 1, 2, 3, 12, 32))
_LETTERS = string.ascii_lowercase + "-"  # Rules name only a to z, so the last stands for any other.
_OTHER, _START, _A = len(_LETTERS) - 1, len(_LETTERS), ord("a")
_UNLESS = re.compile(r"\(\?<!(.*?)\)")

_NAMES = [f"sb_stemmer_{name}" for name in ("new", "stem", "length", "delete")]
_LIBRARY = ctypes.CDLL(Stemmer.__file__)
HAS_SNOWBALL = all(hasattr(_LIBRARY, name) for name in _NAMES)
"""Whether this build of PyStemmer lets others call the C library in it."""
for _name in _NAMES:
    _address = ctypes.cast(getattr(_LIBRARY, _name, 0), ctypes.c_void_p).value
    binding.add_symbol(_name, _address or 1)  # A kernel cannot be loaded with a symbol missing.
_new, _stem, _length, _delete = map(external, _NAMES, (2, 3, 1, 1))


def table(rules: Rules) -> NDArray[np.uint32]:
    """Return rules as `applied` takes them."""
    rows = []
    for turn, (before, ending, new) in enumerate(rules, 1):
        exceptions, usual = _UNLESS.findall(before), _UNLESS.sub("", before).split("|")
        for n, pattern in enumerate(exceptions + usual):
            head = [turn, n < len(exceptions), len(ending), *map(ord, new.ljust(9, "\0"))]
            places = re.findall(r"\[.*?\]|.", pattern + ending)
            rows.append([*head, *map(_mask, reversed(places))])
    return np.array([row + [0] * (_WIDTH // 4 - len(row)) for row in [*rows, []]], np.uint32)


def _mask(place: str) -> int:
    if place == "^":
        return 1 << _START
    return sum(1 << _LETTERS.index(letter) for letter in re.findall(place, _LETTERS))


@kernel
def applied(rules: int, word: Text) -> Text:
    """Apply the rules in the `table` at an address, each in its turn."""
    row = _first_that_fits(rules, 0, word)
    while u32(row + _TURN):
        if not u32(row + _EXCEPTION):
            word, at = word[: len(word) - u32(row + _CUT)], row + _NEW
            while u32(at):
                word, at = strings.added(word, strings.letter(np.uint32(u32(at)))), at + 4
        row = _first_that_fits(row, u32(row + _TURN), word)
    return word


@leaf
def _first_that_fits(row: int, done: int, word: Text) -> int:
    """Look from a row on, among the turns after `done`. The table's last row has no turn."""
    while u32(row + _TURN) and not (u32(row + _TURN) > done and _fits(row + _MASKS, word)):
        row += _WIDTH
    return row


@leaf
def _fits(masks: int, word: Text) -> bool:
    at = len(word) - 1
    while u32(masks):
        letter = np.int64(word[at]) - _A if at >= 0 else _START
        bit = letter if at < 0 or 0 <= letter < _OTHER else _OTHER
        if not u32(masks) >> bit & 1:
            return False
        masks, at = masks + 4, at - 1
    return True


@kernel
def stemmed(algorithm: int, word: Bytes) -> Text:
    """Stem a word in UTF-8, by the algorithm whose name is at an address."""
    stemmer = _new(algorithm, 0)  # It has state, so threads cannot share one.
    stem = _stem(stemmer, np.int64(word.ctypes.data), len(word)) if stemmer else 0
    if not stem:
        raise MemoryError
    found = strings.decoded(stem, _length(stemmer) & 0xFFFFFFFF)
    _delete(stemmer)
    return found
