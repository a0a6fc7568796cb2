"""Picks out the few tokens of a long text that a highlighter needs to look at."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import terms
from solar_stream.kernels.jit import kernel

_SPACE, _LETTERS, _A = ord(" "), 26, ord("a")
_AROUND = np.isin(np.arange(256), list(terms.AROUND.encode()))
_C1, _C2 = np.uint64(0x87C37B91114253D5), np.uint64(0x4CF5AD432745937F)
_F1, _F2 = np.uint64(0xFF51AFD7ED558CCD), np.uint64(0xC4CEB9FE1A85EC53)
_HASH_MASK = np.uint64(terms.HASH_MASK)
_BLOCK = 16  # Bytes. Shorter words need only the last step of the hash.


def suspects(text: str, wanted: NDArray[np.uint64]) -> list[str]:
    """Return the tokens between a text's spaces that may have one of these sorted text terms.

    It leaves out only plain words of ASCII letters, so those must be their own normal form.
    """
    return _suspects(np.frombuffer(text.encode(), np.uint8), wanted).tobytes().decode().split(" ")


@kernel
def _suspects(text: NDArray[np.uint8], wanted: NDArray[np.uint64]) -> NDArray[np.uint8]:
    found, size, start = np.empty(len(text) + 1, np.uint8), 0, 0
    for end in range(len(text) + 1):
        if end == len(text) or text[end] == _SPACE:
            if _may_have(text, start, end, wanted):
                for at in range(start, end):
                    found[size + at - start] = text[at]
                size += end - start + 1
                found[size - 1] = _SPACE
            start = end + 1
    return found[:size]


@kernel
def _may_have(text: NDArray[np.uint8], start: int, end: int, wanted: NDArray[np.uint64]) -> bool:
    """Do what `terms.of_token` does for a plain word. Any other token may have any term."""
    while start < end and _AROUND[text[start]]:
        start += 1
    while start < end and _AROUND[text[end - 1]]:
        end -= 1
    if end - start >= _BLOCK:
        return True
    low, high, capitals = np.uint64(0), np.uint64(0), 0
    for at in range(end - start):
        letter = np.int64(text[start + at]) | 32
        if not 0 <= letter - _A < _LETTERS:
            return True
        capitals += int(letter != text[start + at])
        shifted = np.uint64(letter) << np.uint64(8 * (at % 8))
        low, high = (low | shifted, high) if at < 8 else (low, high | shifted)
    if capitals == end - start:  # It may be a code.
        return True
    term = _murmur(low, high, np.uint64(end - start)) & _HASH_MASK | np.uint64(terms.TEXT)
    first, last = 0, len(wanted)
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if wanted[middle] < term else (first, middle)
    return bool(first < len(wanted) and wanted[first] == term)


@kernel
def _murmur(low: np.uint64, high: np.uint64, size: np.uint64) -> np.uint64:
    """Return the first half of MurmurHash3 x64 128 (Appleby, 2011) of under 16 bytes."""
    first = np.uint64(terms.WORD_SEED) ^ _rotated(low * _C1, 31) * _C2 ^ size
    second = np.uint64(terms.WORD_SEED) ^ _rotated(high * _C2, 33) * _C1 ^ size
    return _finished(first + second) + _finished(first + second + second)


@kernel
def _rotated(word: np.uint64, bits: int) -> np.uint64:
    return word << np.uint64(bits) | word >> np.uint64(64 - bits)


@kernel
def _finished(word: np.uint64) -> np.uint64:
    word = (word ^ word >> np.uint64(33)) * _F1
    word = (word ^ word >> np.uint64(33)) * _F2
    return word ^ word >> np.uint64(33)
