"""Turns a query of any kind into the networks' input: a unit vector of hashed features.

A text must have been normalised by the model's `Analyzer`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis import features as text_features
from solar_stream.records import Query, SparseVector

# Keeps entry i of a dense vector apart from index i of a sparse one.
_DENSE = np.uint32(0x9E3779B9)


class Vector(NamedTuple):
    """A sparse vector packed as bytes, which are compact, hashable and quick to join in a batch."""

    features: bytes
    """Little-endian uint32."""
    values: bytes
    """Little-endian float32, or empty where all values are equal, as they are for text."""

    def arrays(self) -> tuple[NDArray[np.uint32], NDArray[np.float32]]:
        """They are writable, as numba would compile a kernel again for arrays that are not."""
        features, values = map(bytearray, self)
        return np.frombuffer(features, "<u4"), np.frombuffer(values, "<f4")


def with_repeats(query: Query) -> Vector:
    """Vectorise a query, but leave a text's features unsorted and with their repeats."""
    return Vector(text_features.of(query), b"") if isinstance(query, str) else vectorise(query)


def vectorise(query: Query) -> Vector:
    """Return a query's distinct features in sorted order.

    A vector query also gets its non-zero values, scaled to unit length.
    """
    if isinstance(query, str):
        found = np.frombuffer(bytearray(text_features.of(query)), "<u4")
        found.sort()
        return Vector(found[:1].tobytes() + found[1:][found[1:] != found[:-1]].tobytes(), b"")
    values = np.array(query.values, np.float32).astype(np.float64)
    if isinstance(query, SparseVector):
        features = np.array(query.indices, np.uint32)
    else:
        features = np.arange(len(values), dtype=np.uint32) ^ _DENSE
    kept = np.flatnonzero(values)
    kept = kept[np.argsort(features[kept])]
    values = values[kept] / np.linalg.norm(values)
    return Vector(features[kept].astype("<u4").tobytes(), values.astype("<f4").tobytes())
