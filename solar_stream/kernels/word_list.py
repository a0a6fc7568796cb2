"""Reads `index.vocabulary` and `index.codes` inside a kernel. Those modules define the tables."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.index import vocabulary
from solar_stream.kernels import btree, strings
from solar_stream.kernels.btree import BTree
from solar_stream.kernels.jit import external, kernel, leaf
from solar_stream.kernels.memory import u8
from solar_stream.kernels.strings import SPACE, Bytes, Text

_WORD, _STEM = np.uint32(ord(vocabulary.WORD)), np.uint32(ord(vocabulary.STEM))
_memmem = external("memmem", 4)


@kernel
def has(tree: BTree, word: Text) -> bool:
    return value(tree, _key(_WORD, word))[0] != 0


@kernel
def add_with_each(out: list[Text], tree: BTree, word: Text, at: int, letters: Text) -> None:
    """Append the words that the catalog has, of those that have one of some letters at a place."""
    own, key, n = word.copy(), np.full(1 + 4 * len(word), _WORD, np.uint8), 0
    while n < len(letters):
        n = _next_with(tree, own, at, letters, n, key) + 1
        if n <= len(letters):
            out.append(own.copy())


@leaf
def _next_with(tree: BTree, word: Text, at: int, letters: Text, n: int, key: Bytes) -> int:
    """Put each letter from the nth on into a word, until the catalog has that. Return which."""
    while n < len(letters):
        word[at] = letters[n]
        if value(tree, key[: strings.encode(word, key, 1)])[0]:
            break
        n += 1
    return n


@kernel
def spelling(tree: BTree, word: Text) -> Text:
    """Return a word as the catalog writes it, with its accents if it ever has them."""
    spellings = _listed(tree, _WORD, word)
    best = spellings[0] if spellings else word
    for each in spellings:
        best = each if strings.order(each, best) > 0 else best
    return best


@kernel
def with_stem(tree: BTree, stem: Text) -> list[Text]:
    return _listed(tree, _STEM, strings.backwards(stem))


@kernel
def starting(tree: BTree, start: Text, most: int) -> list[Text]:
    """Return the first words that start so."""
    return _keys(tree, _WORD, start, most)


@kernel
def stems_ending(tree: BTree, end: Text, most: int) -> list[Text]:
    """Return the first stems that end so."""
    return [strings.backwards(key) for key in _keys(tree, _STEM, strings.backwards(end), most)]


@kernel
def near(tree: BTree, word: Text, right: int, edits: int, most: int) -> list[Text]:
    """Read the first `most` words that start with the same `right` letters as a word, and return
    those that are within some edits of it."""
    addresses, sizes = btree.starting(tree, _key(_WORD, word[:right]), most)
    found, rows = strings.no_texts(), np.empty((3, len(word) + 1), np.int64)
    own = np.empty(vocabulary.LONGEST, np.uint32)
    for i in range(len(sizes)):
        if _is_near(addresses[i] + 1, sizes[i] - 1, word, edits, own, rows):
            found.append(strings.decoded(addresses[i] + 1, sizes[i] - 1))
    return found


@leaf
def _is_near(
    at: int, size: int, word: Text, edits: int, own: Text, rows: NDArray[np.int64]
) -> bool:
    count = strings.decode(at, size, own)
    return (
        abs(count - len(word)) <= edits and strings.edits(own[:count], word, edits, rows) <= edits
    )


@kernel
def codes_containing(tree: BTree, pages: int, part: Bytes, most: int) -> list[Text]:
    """Return the first codes that have this part, from a table of so many pages."""
    found, key, wanted = strings.no_texts(), np.empty(4, np.uint8), np.int64(part.ctypes.data)
    for page in range(pages):
        for byte in range(4):
            key[3 - byte] = page >> 8 * byte & 0xFF
        at, size = value(tree, key)
        last = at + size
        while len(found) < most:
            at = start = _memmem(at, last - at, wanted, len(part))
            if not at:
                break
            while u8(at) != SPACE:
                at += 1
            while u8(start - 1) != SPACE:
                start -= 1
            found.append(strings.decoded(start, at - start))
    return found


@leaf
def value(tree: BTree, key: NDArray[np.uint8]) -> tuple[int, int]:
    """Return the address and the size of a key's value. A missing key has the address 0."""
    return btree.find_text(tree, int(np.int64(key.ctypes.data)), len(key))


@kernel
def _key(kind: np.uint32, name: Text) -> Bytes:
    out = np.empty(1 + 4 * len(name), np.uint8)
    out[0] = kind
    return out[: strings.encode(name, out, 1)]


@kernel
def _listed(tree: BTree, kind: np.uint32, name: Text) -> list[Text]:
    at, size = value(tree, _key(kind, name))
    found, start = strings.no_texts(), at
    for end in range(at, at + size + 1):
        if end == at + size or u8(end) == SPACE:
            if end > start:
                found.append(strings.decoded(start, end - start))
            start = end + 1
    return found


@kernel
def _keys(tree: BTree, kind: np.uint32, start: Text, most: int) -> list[Text]:
    addresses, sizes = btree.starting(tree, _key(kind, start), most)
    return [strings.decoded(addresses[i] + 1, sizes[i] - 1) for i in range(len(sizes))]
