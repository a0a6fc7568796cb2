"""Hashes: products to buckets, features to embedding rows, and names to keys.

They depend at most on a chunk's seed, so trainers, indexers and servers agree without talking.
"""

from collections.abc import Iterable
from typing import TypeVar

import mmh3
import numpy as np
from numpy.typing import NDArray

# These functions take one number in the compiled kernels and an array in the trainer.
Bits = TypeVar("Bits", np.uint64, NDArray[np.uint64])


def buckets(ids: Iterable[str], seed: int, count: int) -> list[int]:
    """Return each product's bucket in the chunk with this seed (SOLAR, section 3.1)."""
    return [mmh3.hash(id_, seed, False) % count for id_ in ids]


def key(name: str | bytes) -> int:
    """Hash an id or a query to 64 bits, which are the same in every chunk and on every host."""
    return mmh3.mmh3_x64_128_utupledigest(name.encode() if isinstance(name, str) else name)[0]


def mix(feature: Bits, seed: np.uint64) -> Bits:
    """Mix a feature and a chunk's seed into 64 bits, with SplitMix64's finaliser."""
    bits: Bits = feature | (seed << np.uint64(32))
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return bits


def row(mixed: Bits, inputs: np.uint64) -> Bits:
    """Return the embedding row of a mixed feature, chosen by its upper 32 bits."""
    return ((mixed >> np.uint64(32)) * inputs) >> np.uint64(32)


def signature(mixed: Bits) -> Bits:
    """Return a 64-bit mask with up to four bits set, chosen by a mixed feature's lower half.

    Each row keeps the OR of the signatures that it was trained on: a Bloom filter that tells a
    known feature from an unknown one that merely hashes to the same row.
    """
    one, mask = np.uint64(1), np.uint64(63)
    bits: Bits = one << (mixed & mask)
    for shift in (6, 12, 18):
        bits |= one << ((mixed >> np.uint64(shift)) & mask)
    return bits
