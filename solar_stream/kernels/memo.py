"""Remembers short answers to short questions, inside a kernel.

A *memo* has one slot for each hash of a question. Threads share it without a lock, as a slot that
is half written fails its checksum.
"""

import numpy as np
from numba import carray
from numpy.typing import NDArray

from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.memory import copy, pointer
from solar_stream.kernels.strings import Text, same

_SLOT_BITS, _SLOT = 15, 64
_HIGH, _LOW, _ASKED, _SIZE, _TEXT = range(
    5
)  # In a slot. The text is the question, then the answer.
_MIX, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def new() -> NDArray[np.uint32]:
    """Return an empty memo, which kernels take by its address."""
    return np.zeros(_SLOT << _SLOT_BITS, np.uint32)


@kernel
def get(memo: int, question: Text) -> tuple[Text, bool]:
    """Return the answer, and whether there is one."""
    own = np.empty(_SLOT, np.uint32)
    size = _read(memo, question, own)
    return own[_TEXT + len(question) : size], size > 0


@leaf
def _read(memo: int, question: Text, own: Text) -> int:
    """Copy a question's slot. Return how much of it is used, or 0 if it lacks the answer."""
    copy(np.int64(own.ctypes.data), _slot(memo, question), 4 * _SLOT)
    if own[_ASKED] != len(question) or not same(own[_TEXT : _TEXT + len(question)], question):
        return 0
    checksum = np.uint64(own[_HIGH]) << _HALF | np.uint64(own[_LOW])
    return int(np.int64(own[_SIZE])) if _hashed(own[_ASKED : own[_SIZE]]) == checksum else 0


@kernel
def put(memo: int, question: Text, answer: Text) -> None:
    """Keep an answer, unless it and its question are too long for a slot."""
    own = np.empty(_TEXT + len(question) + len(answer), np.uint32)
    if len(own) <= _SLOT:
        own[_ASKED], own[_SIZE] = len(question), len(own)
        for at in range(len(question)):
            own[_TEXT + at] = question[at]
        for at in range(len(answer)):
            own[_TEXT + len(question) + at] = answer[at]
        checksum = _hashed(own[_ASKED:])
        own[_HIGH], own[_LOW] = checksum >> _HALF, checksum << _HALF >> _HALF
        slot = carray(pointer(_slot(memo, question)), _SLOT, np.uint32)
        for at in range(len(own)):
            slot[at] = own[at]


@leaf
def _slot(memo: int, question: Text) -> int:
    return memo + 4 * _SLOT * int(np.int64(_hashed(question) >> np.uint64(64 - _SLOT_BITS)))


@leaf
def _hashed(text: Text) -> np.uint64:
    state = _MIX
    for code in text:
        state = (state ^ state >> _HALF ^ np.uint64(code)) * _MIX
    return state
