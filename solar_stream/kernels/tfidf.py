"""A query as a TF-IDF vector over a build's vocabulary (XR-Linear, section 3.4)."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.vectors import with_repeats
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.records import Query

Row: TypeAlias = tuple[NDArray[np.uint32], Floats]
"""Distinct columns, and values of unit length."""


class Vocabulary(NamedTuple):
    """A row for each column."""

    features: NDArray[np.uint32]
    """Rising."""
    idf: Floats
    grams: NDArray[np.uint8]
    """1 for a character n-gram. They outnumber the words, so each kind is scaled on its own."""


def row_of(vocabulary: Vocabulary, query: Query) -> Row:
    return _weigh(vocabulary, *with_repeats(query).arrays())


@kernel
def _weigh(vocabulary: Vocabulary, features: NDArray[np.uint32], given: Floats) -> Row:
    known, idf, grams = vocabulary
    at = nearest(known, features)
    columns, values = np.empty(len(features), np.uint32), np.zeros(len(features), np.float32)
    count = 0
    for i in range(len(features)):
        if known[at[i]] == features[i]:
            columns[count], place = at[i], count if len(given) else 0  # Only text has repeats.
            while columns[place] != at[i]:
                place += 1
            values[place] += idf[at[i]] * (given[i] if len(given) else np.float32(1))
            count += place == count
    squares = np.zeros(2)
    for i in range(count):
        squares[grams[columns[i]]] += values[i] ** 2
    kinds = int(squares[0] > 0) + int(squares[1] > 0)
    for i in range(count if kinds else 0):
        values[i] /= np.sqrt(kinds * squares[grams[columns[i]]])
    return columns[:count], values[:count]


@kernel
def nearest(known: NDArray[np.uint32], features: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Each feature's column, if it is known. The binary searches advance in step, a few at a time,
    so that their cache misses overlap."""
    at = np.zeros(len(features), np.uint32)
    for start in range(0, len(features), 64):
        left = len(known)
        while left > 1:
            half = left >> 1
            for i in range(start, min(start + 64, len(features))):
                at[i] += half * (known[at[i] + half] <= features[i])
            left -= half
    return at
