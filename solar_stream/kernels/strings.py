"""Text inside a kernel. It is an array of code points, so lengths and slices are as for a `str`."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.kernels.jit import kernel, leaf
from solar_stream.kernels.memory import u8

Text: TypeAlias = NDArray[np.uint32]
Bytes: TypeAlias = NDArray[np.uint8]
SPACE = np.uint32(ord(" "))
CODEC = "utf-32-le"
"""What Python calls that form."""


def of(text: str) -> Text:
    """Return a text for a kernel. It is writable, like all that kernels take."""
    return np.frombuffer(bytearray(text, CODEC), np.uint32)


@kernel
def empty() -> Text:
    return np.empty(0, np.uint32)


@kernel
def no_texts() -> list[Text]:
    """Return an empty list whose type numba knows."""
    return [empty() for _ in range(0)]


@kernel
def letter(code: np.uint32) -> Text:
    return np.full(1, code, np.uint32)


@kernel
def added(first: Text, second: Text) -> Text:
    out = np.empty(len(first) + len(second), np.uint32)
    for at in range(len(first)):
        out[at] = first[at]
    for at in range(len(second)):
        out[len(first) + at] = second[at]
    return out


@kernel
def joined(texts: list[Text], between: Text) -> Text:
    size = 0
    for text in texts:
        size += len(text) + len(between)
    out, at = np.empty(size, np.uint32), 0
    for text in texts:
        for part in (text, between):
            for code in part:
                out[at], at = code, at + 1
    return out[: max(0, size - len(between))]


@kernel
def items(text: Text, end: np.uint32) -> list[Text]:
    """Split a list in which every item is followed by `end`."""
    found, start = no_texts(), 0
    for at in range(len(text)):
        if text[at] == end:
            found.append(text[start:at])
            start = at + 1
    return found


@kernel
def backwards(text: Text) -> Text:
    out = np.empty(len(text), np.uint32)
    for at in range(len(text)):
        out[at] = text[len(text) - 1 - at]
    return out


@leaf
def order(first: Text, second: Text) -> int:
    """Return a number under, at or over 0, as the first text sorts before, with or after."""
    for at in range(min(len(first), len(second))):
        if first[at] != second[at]:
            return int(np.int64(first[at]) - np.int64(second[at]))
    return len(first) - len(second)


@leaf
def same(first: Text, second: Text) -> bool:
    return len(first) == len(second) and order(first, second) == 0


@kernel
def place(texts: list[Text], text: Text) -> int:
    """Return where a list has a text, or -1."""
    for at in range(len(texts)):
        if same(texts[at], text):
            return at
    return -1


@kernel
def encoded(text: Text) -> Bytes:
    """Return a text in UTF-8."""
    out = np.empty(4 * len(text), np.uint8)
    return out[: encode(text, out, 0)]


@leaf
def encode(text: Text, out: Bytes, size: int) -> int:
    """Write a text in UTF-8 after the first `size` bytes, and return where it ends."""
    for each in text:
        code = np.int64(each)
        more = int(code >= 0x80) + int(code >= 0x800) + int(code >= 0x10000)
        out[size] = 0xFF80 >> more | code >> 6 * more if more else code
        for n in range(1, more + 1):
            out[size + n] = 0x80 | code >> 6 * (more - n) & 0x3F
        size += more + 1
    return size


@leaf
def decode(address: int, size: int, out: Text) -> int:
    """Read the UTF-8 at an address into `out`, and return how many code points it has."""
    count = 0
    for at in range(address, address + size):
        byte = u8(at)
        if byte >> 6 == 0b10:  # It continues a letter.
            out[count - 1] = np.int64(out[count - 1]) << 6 | byte & 0x3F
        else:
            mask = 0x7F if byte < 0x80 else 0x1F if byte < 0xE0 else 0xF if byte < 0xF0 else 0x7
            out[count], count = byte & mask, count + 1
    return count


@kernel
def decoded(address: int, size: int) -> Text:
    out = np.empty(size, np.uint32)
    return out[: decode(address, size, out)]


@leaf
def edits(first: Text, second: Text, most: int, rows: NDArray[np.int64]) -> int:
    """Return the optimal string alignment distance, in which a swap of neighbours is one edit, or
    any greater number if it is over `most`. `rows` is scratch: three, longer than `second`."""
    for j in range(len(second) + 1):
        rows[0, j] = j
    earlier, last, row = 2, 0, 1
    for i in range(len(first)):
        least = rows[row, 0] = i + 1
        for j in range(len(second)):
            best = min(rows[last, j + 1], rows[row, j]) + 1
            best = min(best, rows[last, j] + int(first[i] != second[j]))
            if i and j and first[i] == second[j - 1] and first[i - 1] == second[j]:
                best = min(best, rows[earlier, j - 1] + 1)
            rows[row, j + 1], least = best, min(least, best)
        if least > most:
            return least
        earlier, last, row = last, row, earlier
    return int(rows[last, len(second)])
