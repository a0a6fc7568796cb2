"""Reads msgpack in place, inside a kernel. Each function also returns where its value ends."""

import numpy as np

from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import u8

_FIXMAP, _FIXSTR, _NIL, _FLOAT64, _UINT8, _UINT64 = 0x80, 0xA0, 0xC0, 0xCB, 0xCC, 0xCF
_BIN8, _STR8, _ARRAY16 = 0xC4, 0xD9, 0xDC


@kernel
def head(at: int) -> tuple[int, int]:
    """Read the length of a text, of bytes, of an array or of a map. That of nil is 0."""
    kind = u8(at)
    if kind <= _NIL:
        return kind & (31 if kind >= _FIXSTR else 15), at + 1
    shortest = _STR8 if kind >= _STR8 else _BIN8
    size = 2 << (kind & 1) if kind >= _ARRAY16 else 1 << kind - shortest
    return _unsigned(at + 1, size), at + 1 + size


@kernel
def number(at: int) -> tuple[float, int]:
    """Read a double, or a whole number that is not negative."""
    kind = u8(at)
    if kind < _FIXMAP:
        return float(kind), at + 1
    if kind == _FLOAT64:
        return float(np.int64(_unsigned(at + 1, 8)).view(np.float64)), at + 9
    if not _UINT8 <= kind <= _UINT64:
        raise ValueError("a row of the index is damaged")
    size = 1 << kind - _UINT8
    return float(_unsigned(at + 1, size)), at + 1 + size


@kernel
def _unsigned(at: int, size: int) -> int:
    value = 0
    for i in range(size):
        value = value << 8 | u8(at + i)
    return value
