"""Counts the items of a protobuf message without parsing it."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.jit import kernel

_FIXED64, _DELIMITED, _FIXED32 = 1, 2, 5  # Wire types.
_DEPTH = 128  # The parser refuses a message that is nested more deeply.


@kernel
def count_items(data: NDArray[np.uint8], nested: NDArray[np.int64]) -> tuple[int, int]:
    """Return how many items the message has at its top level, and how many at all levels.

    `nested[kind, field]` is the kind of message that a field holds, or -1. The outermost is kind 0.
    Any damage is left for the parser to report.
    """
    kinds, ends = np.zeros(_DEPTH, np.int64), np.full(_DEPTH, len(data), np.int64)
    at = depth = top = items = 0
    while at < len(data):
        while at >= ends[depth]:
            depth -= 1
        top, items = top + (depth == 0), items + 1
        tag, at = _varint(data, at)
        field, wire_type = tag >> 3, tag & 7
        if wire_type in (_FIXED64, _FIXED32):
            at += 8 if wire_type == _FIXED64 else 4
        elif wire_type <= _DELIMITED:
            value, at = _varint(data, at)
            if wire_type == _DELIMITED:
                kind = nested[kinds[depth], field] if field < nested.shape[1] else -1
                if kind < 0 or depth + 1 == _DEPTH:
                    at += value
                else:
                    depth += 1
                    kinds[depth], ends[depth] = kind, at + value
    return top, items


@kernel
def _varint(data: NDArray[np.uint8], at: int) -> tuple[int, int]:
    """Return the low 35 bits of a number, which are all that a tag or a size has, and its end."""
    value = 0
    for length in range(min(10, len(data) - at)):
        value |= int(data[at + length] & 127) << 7 * length if length < 5 else 0
        if data[at + length] < 128:
            return value, at + length + 1
    return 0, len(data)
