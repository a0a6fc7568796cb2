"""MurmurHash3 (Appleby, 2011) inside a kernel. A test holds it to the mmh3 package."""

import numpy as np

from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.strings import Bytes

BLOCK = 16
_C1, _C2 = np.uint64(0x87C37B91114253D5), np.uint64(0x4CF5AD432745937F)
_F1, _F2 = np.uint64(0xFF51AFD7ED558CCD), np.uint64(0xC4CEB9FE1A85EC53)
_N1, _N2, _FIVE = np.uint64(0x52DCE729), np.uint64(0x38495AB5), np.uint64(5)
_LOW = 2**32 - 1


@leaf
def wide(data: Bytes, seed: np.uint64) -> np.uint64:
    """Return the first half of the x64 128-bit hash."""
    first, second, tail = seed, seed, len(data) - len(data) % BLOCK
    for at in range(0, tail, BLOCK):
        first ^= _rotated(_word(data, at, at + 8) * _C1, np.uint64(31)) * _C2
        first = (_rotated(first, np.uint64(27)) + second) * _FIVE + _N1
        second ^= _rotated(_word(data, at + 8, at + BLOCK) * _C2, np.uint64(33)) * _C1
        second = (_rotated(second, np.uint64(31)) + first) * _FIVE + _N2
    low, high = _word(data, tail, tail + 8), _word(data, tail + 8, tail + BLOCK)
    return ended(first, second, low, high, np.uint64(len(data)))


@kernel
def ended(
    first: np.uint64, second: np.uint64, low: np.uint64, high: np.uint64, size: np.uint64
) -> np.uint64:
    """Do the last step of `wide`, on the bytes after the last whole block. If there is no such
    block, `first` and `second` are the seed."""
    first ^= _rotated(low * _C1, np.uint64(31)) * _C2 ^ size
    second ^= _rotated(high * _C2, np.uint64(33)) * _C1 ^ size
    return _finished(first + second) + _finished(first + second + second)


@leaf
def narrow(data: Bytes, seed: np.uint64) -> int:
    """Return the x86 32-bit hash."""
    state = int(np.int64(seed))
    for at in range(0, len(data), 4):
        word = int(np.int64(_word(data, at, at + 4))) * 0xCC9E2D51 & _LOW
        state ^= (word << 15 | word >> 17) * 0x1B873593 & _LOW
        if at + 4 <= len(data):
            state = (state << 13 | state >> 19) * 5 + 0xE6546B64 & _LOW
    state ^= len(data)
    state = (state ^ state >> 16) * 0x85EBCA6B & _LOW
    state = (state ^ state >> 13) * 0xC2B2AE35 & _LOW
    return state ^ state >> 16


@leaf
def _word(data: Bytes, start: int, end: int) -> np.uint64:
    word = np.uint64(0)
    for at in range(start, min(end, len(data))):
        word |= np.uint64(data[at]) << np.uint64(8 * (at - start))
    return word


@kernel
def _rotated(word: np.uint64, bits: np.uint64) -> np.uint64:
    return word << bits | word >> np.uint64(64) - bits


@kernel
def _finished(word: np.uint64) -> np.uint64:
    word = (word ^ word >> np.uint64(33)) * _F1
    word = (word ^ word >> np.uint64(33)) * _F2
    return word ^ word >> np.uint64(33)
