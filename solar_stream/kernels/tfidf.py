"""Turns a query into a TF-IDF vector over a build's vocabulary (XR-Linear, section 3.4)."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from solar_stream.analysis.vectors import with_repeats
from solar_stream.kernels.arrays import Floats
from solar_stream.kernels.jit import kernel
from solar_stream.records import Query

Row: TypeAlias = tuple[NDArray[np.uint32], Floats]
"""A sparse vector of unit length: its distinct columns, and their values."""


class Vocabulary(NamedTuple):
    """The features that a build knows. Each array has an item for each column of a `Row`."""

    features: NDArray[np.uint32]
    """The hashed features, in ascending order."""
    idf: Floats
    grams: NDArray[np.uint8]
    """1 for a character n-gram, or else 0. N-grams outnumber words, so the two kinds are normalised
    separately."""


def row_of(vocabulary: Vocabulary, query: Query) -> Row:
    """Return the query's TF-IDF vector, without the features that the vocabulary lacks."""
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
    squares = np.zeros(2)  # Of the words, and of the n-grams.
    for i in range(count):
        squares[grams[columns[i]]] += values[i] ** 2
    kinds = np.count_nonzero(squares)
    for i in range(count if kinds else 0):
        values[i] /= np.sqrt(kinds * squares[grams[columns[i]]])
    return columns[:count], values[:count]


@kernel
def nearest(known: NDArray[np.uint32], features: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Return each feature's column in `known`. An unknown feature gets a neighbour's column, so the
    caller must check for a match.

    The binary searches advance together, 64 at a time, so that their cache misses overlap.
    """
    at = np.zeros(len(features), np.uint32)
    for start in range(0, len(features), 64):
        left = len(known)
        while left > 1:
            half = left >> 1
            for i in range(start, min(start + 64, len(features))):
                at[i] += half * (known[at[i] + half] <= features[i])
            left -= half
    return at
