"""Picks out the few tokens of a long text that a highlighter needs to look at."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import terms
from solar_stream.kernels import murmur
from solar_stream.kernels.jit import kernel

_SPACE, _LETTERS, _A = ord(" "), 26, ord("a")
_AROUND = np.isin(np.arange(256), list(terms.AROUND.encode()))
_HASH_MASK, _SEED = np.uint64(terms.HASH_MASK), np.uint64(terms.WORD_SEED)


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
    if end - start >= murmur.BLOCK:  # Shorter words need only the last step of the hash.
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
    hashed = murmur.ended(_SEED, _SEED, low, high, np.uint64(end - start))
    term = hashed & _HASH_MASK | np.uint64(terms.TEXT)
    first, last = 0, len(wanted)
    while first < last:
        middle = (first + last) // 2
        first, last = (middle + 1, last) if wanted[middle] < term else (first, middle)
    return bool(first < len(wanted) and wanted[first] == term)
