"""Reads the words of `index.vocabulary` inside a kernel. One typo can need thousands of them."""

import numpy as np
from numpy.typing import NDArray

from solar_stream.index.vocabulary import WORD
from solar_stream.kernels import btree
from solar_stream.kernels.btree import BTree
from solar_stream.kernels.jit import kernel
from solar_stream.kernels.memory import u8

_SPACE = ord(" ")


def starting(tree: BTree, start: str, most: int, shortest: int, longest: int) -> list[str]:
    """Read the first `most` words that start so, and return those with this many letters."""
    prefix = np.frombuffer(bytearray((WORD + start).encode()), np.uint8)
    return _spaced(tree, prefix, most, shortest, longest).tobytes().decode().split()


@kernel
def _spaced(
    tree: BTree, prefix: NDArray[np.uint8], most: int, shortest: int, longest: int
) -> NDArray[np.uint8]:
    addresses, lengths = btree.starting(tree, prefix, most)
    text, size = np.empty(lengths.sum(), np.uint8), 0
    for i in range(len(lengths)):
        letters, text[size] = 0, _SPACE  # In place of the letter that marks the key as a word's.
        for at in range(1, lengths[i]):
            byte = text[np.uint64(size + at)] = u8(addresses[i] + at)
            letters += byte >> 6 != 0b10  # In UTF-8, such a byte continues a letter.
        size += lengths[i] * (shortest <= letters <= longest)
    return text[:size]
